"""Sys1: a backbone, and one query decoder that serves the choice and trajectory readouts."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.learner import Term, masked_term
from rollyard.models.sys1.backbone import CompactBackbone
from rollyard.models.sys1.prompt import PromptBatch
from rollyard.platform.contracts.policy import HORIZON

CONTROL, BRIDGE, GENERAL = 1, 2, 3  # the loss term that a question belongs to

_HUBER_WIDTH = 0.05  # of the positions' spread
_ROTATION_WEIGHT, _GRIPPER_WEIGHT = 3.0, 0.3


@dataclass(frozen=True)
class Reply:
    choices: Tensor  # [B, Q, C] log-probabilities
    shift: Tensor  # [B, H, 3] from the present TCP, in units of the training spread
    turn: Tensor  # [B, H, 2] cosine and sine of the turn from the present yaw
    opening: Tensor  # [B, H] logit of an open gripper


@dataclass(frozen=True)
class Sys1Batch:
    prompts: PromptBatch
    valid: Tensor  # bool [B, Q, C]
    term: Tensor  # [B, Q]; 0 where there is nothing to learn
    shift: Tensor  # [B, H, 3]
    turn: Tensor  # [B, H], rad
    is_open: Tensor  # [B, H]
    has_path: Tensor  # [B]


class Sys1Network(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self._config = config = card.models.sys1
        width = config.width

        self.backbone = CompactBackbone(card)
        self.waypoints = nn.Parameter(torch.randn(HORIZON, width))
        layer = nn.TransformerDecoderLayer(
            width, config.heads, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.decoder = nn.TransformerDecoder(layer, config.decoder_layers, nn.LayerNorm(width))
        self.choice = nn.Linear(width, width)
        self.path = nn.Linear(width, 6)

        # An untrained model plans to stay where it is.
        nn.init.zeros_(self.path.weight)
        self.path.bias.data = torch.tensor([0.0, 0, 0, 1, 0, 0])

    def reply(self, batch: PromptBatch) -> Reply:
        context, padding = self.backbone(batch)
        phrases = self.backbone.text(batch.phrases)[1]
        queries = torch.cat(
            [self.waypoints + context[:, :1], functional.embedding(batch.questions, phrases)], dim=1
        )

        # Waypoints attend to each other; a question attends to no other query.
        group = (torch.arange(queries.shape[1], device=queries.device) - HORIZON + 1).clamp(min=0)
        apart = group[:, None] != group
        decoded = self.decoder(
            queries, context, tgt_mask=apart, memory_key_padding_mask=padding, tgt_is_causal=False
        )

        asked, offered = (
            self.choice(decoded[:, HORIZON:]),
            functional.embedding(batch.candidates, phrases),
        )
        scores = torch.einsum("bqd,bqcd->bqc", asked, offered).float() / asked.shape[-1] ** 0.5
        choices = scores.masked_fill(batch.candidates == 0, -1e9).log_softmax(dim=-1)

        path = self.path(decoded[:, :HORIZON]).float()
        return Reply(choices, path[..., :3], path[..., 3:5], path[..., 5])

    def forward(self, batch: Sys1Batch) -> dict[str, Term]:
        reply, config = self.reply(batch.prompts), self._config
        on_path = batch.has_path[:, None]

        position = functional.smooth_l1_loss(
            reply.shift, batch.shift, beta=_HUBER_WIDTH, reduction="none"
        )
        # Half a turn gives the same grasp, so the nearer of the two counts.
        heading = torch.stack([batch.turn.cos(), batch.turn.sin()], dim=-1)
        rotation = torch.minimum(*((reply.turn - s * heading).square().sum(-1) for s in (1, -1)))
        gripper = functional.binary_cross_entropy_with_logits(
            reply.opening, batch.is_open, reduction="none"
        )
        choice = -reply.choices.masked_fill(~batch.valid, -1e9).logsumexp(dim=-1)

        return {
            "position": masked_term(position.sum(dim=-1), on_path),
            "rotation": masked_term(rotation, on_path, _ROTATION_WEIGHT),
            "gripper": masked_term(gripper, on_path, _GRIPPER_WEIGHT),
            "control": masked_term(choice, batch.term == CONTROL, config.control_weight),
            "bridge": masked_term(choice, batch.term == BRIDGE, config.bridge_weight),
            "general": masked_term(choice, batch.term == GENERAL, config.general_weight),
        }
