"""What Sys1 is trained on: its network with every term of the loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.learner import Term, masked_term
from rollyard.models.sys1.backbones.interface import AIMS
from rollyard.models.sys1.batch import PromptBatch
from rollyard.models.sys1.network import IMPOSSIBLE, Outputs, Sys1Network
from rollyard.models.sys1.path_readout import path_errors

CONTROL, BRIDGE, GENERAL = 1, 2, 3  # the loss term that a question belongs to

_PATH_WEIGHTS = {"position": 1.0, "rotation": 1.5, "gripper": 0.5}
_MODE_WEIGHT = 0.1
_POINT_WEIGHT, _GRASP_WEIGHT = 2.0, 2.0  # within the bridge loss


@dataclass(frozen=True)
class Sys1Batch:
    """P counts the aims, then the objects that the prompts seek."""

    prompts: PromptBatch
    valid: Tensor  # bool [B, Q, C]
    term: Tensor  # [B, Q]; 0 where there is nothing to learn
    path: Tensor  # [B, E, H, 5]: the shift in spreads, the turn (rad), and 1 for an open gripper
    has_path: Tensor  # [B]
    points: Tensor  # [B, P, V, 2], outside -1 .. 1 for what a view does not show
    grasps: Tensor  # [B, P, GRASP_SIZE]
    has_point: Tensor  # [B, P]


class Sys1Learner(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self._learning = card.models.sys1.learning
        self._start: dict[str, Tensor] = {}
        self.network = Sys1Network(card)

    def forward(self, batch: Sys1Batch) -> dict[str, Term]:
        learning = self._learning
        anchor = self._anchor_choices(batch.prompts) if learning.anchor_weight else None
        outputs: Outputs = self.network(batch.prompts)

        choice = -outputs.choices.masked_fill(~batch.valid, IMPOSSIBLE).logsumexp(dim=-1)
        control = learning.action_weight * learning.control_weight
        terms = _path_terms(outputs, batch, learning.action_weight) | {
            "control": masked_term(choice, batch.term == CONTROL, control),
            "bridge": masked_term(choice, batch.term == BRIDGE, learning.bridge_weight),
            **_pointer_terms(outputs, batch, learning.bridge_weight),
            "general": masked_term(choice, batch.term == GENERAL, learning.general_weight),
        }
        if anchor is not None:
            apart = functional.kl_div(outputs.choices, anchor, reduction="none", log_target=True)
            terms["anchor"] = masked_term(
                apart.sum(-1), batch.term > CONTROL, learning.anchor_weight
            )
        return terms

    @torch.no_grad()
    def _anchor_choices(self, prompts: PromptBatch) -> Tensor:
        if self._learning.anchor == "native":
            return self.network.backbone.native_choices(prompts)  # type: ignore[operator]

        # The weights as they were before the first step.
        trained = (each for each in self.network.named_parameters() if each[1].requires_grad)
        self._start = self._start or {name: weights.clone() for name, weights in trained}
        choices = functional_call(self.network.eval(), self._start, (prompts,)).choices
        self.network.train(self.training)
        return choices


def _path_terms(outputs: Outputs, batch: Sys1Batch, weight: float) -> dict[str, Term]:
    """Only the mode whose whole path is nearest learns from it."""
    errors = path_errors(outputs.paths, batch.path[..., :3], batch.path[..., 3], batch.path[..., 4])
    whole = sum(share * error for share, error in zip(_PATH_WEIGHTS.values(), errors, strict=True))
    best = torch.as_tensor(whole).argmin(dim=1, keepdim=True)

    losses = errors.take_along_dim(best[None], dim=2)[..., 0]
    terms = {
        name: masked_term(loss, batch.has_path, weight * share)
        for (name, share), loss in zip(_PATH_WEIGHTS.items(), losses, strict=True)
    }
    mode = -outputs.paths.modes.take_along_dim(best, dim=1)[:, 0]
    return terms | {"mode": masked_term(mode, batch.has_path, weight * _MODE_WEIGHT)}


def _pointer_terms(outputs: Outputs, batch: Sys1Batch, weight: float) -> dict[str, Term]:
    pointing, points = outputs.pointing, batch.points.transpose(1, 2)
    inside = (points.abs() < 1).all(dim=-1)
    has_view = batch.prompts.has_view[..., None]

    # The four cells around a point share it so that their mean is the point itself.
    side = round(len(outputs.centres) ** 0.5)
    grid = points - outputs.centres.mean(dim=0)
    heat = pointing.heat[..., :-1].reshape(-1, 1, side, side)
    there = functional.grid_sample(heat, grid.reshape(-1, 1, 1, 2), "bilinear", "border", False)
    missed = -torch.where(inside, there.view_as(inside), pointing.heat[..., -1])
    pointed = batch.has_point[:, None] & has_view

    place = functional.smooth_l1_loss(
        pointing.grasps[..., :3], batch.grasps[..., :3], beta=0.03, reduction="none"
    )
    turn = (pointing.grasps[..., 3:5] - batch.grasps[..., 3:5]).square()
    held = functional.binary_cross_entropy_with_logits(
        pointing.grasps[..., 5], batch.grasps[..., 5], reduction="none"
    )
    grasp = 2 * place.sum(dim=-1) + 2 * turn.sum(dim=-1) + held / 2
    shown = (pointed & inside).any(dim=1)

    return {
        "aim": masked_term(missed[..., :AIMS], pointed[..., :AIMS], weight * _POINT_WEIGHT),
        "point": masked_term(missed[..., AIMS:], pointed[..., AIMS:], weight * _POINT_WEIGHT),
        "aim_grasp": masked_term(grasp[:, 0], shown[:, 0], weight * _GRASP_WEIGHT / 2),
        "grasp": masked_term(grasp[:, AIMS:], shown[:, AIMS:], weight * _GRASP_WEIGHT / 2),
    }
