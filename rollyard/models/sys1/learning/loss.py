"""What Sys1 is trained on: its network with every term of the loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.interface import AIMS, Spotting
from rollyard.models.sys1.batch import PromptBatch
from rollyard.models.sys1.layers.network import IMPOSSIBLE, Outputs, Sys1Network
from rollyard.models.sys1.layers.path_readout import path_errors
from rollyard.models.training.learner import Learner, Term, masked_term

CONTROL, BRIDGE, GENERAL = 1, 2, 3  # the loss term that a question belongs to

_PATH_WEIGHTS = {"position": 1.0, "rotation": 1.5, "gripper": 0.5}
_MODE_WEIGHT = 0.1
_POINT_WEIGHT, _GRASP_WEIGHT = 2.0, 2.0  # within the pointing loss
_CENTRE_WIDTH = 0.08  # of half a view

type _Losses = dict[str, tuple[Tensor, float]]  # each term's samples, and its weight


@dataclass(frozen=True)
class SpottingLabels:
    in_name: Tensor  # bool [B, L]
    circles: Tensor  # [B, V, SPOTS, 3], outside -1 .. 1 for what a view does not show
    is_known: Tensor  # [B]


@dataclass(frozen=True)
class MentionLabels:
    words: Tensor  # [B, M]: the last word of each of the latest names
    chosen: Tensor  # [B, AIMS]: 1 + the word that names each aim, or 0


@dataclass(frozen=True)
class Sys1Batch:
    """P counts the aims, then the objects that the prompts seek, then any M mentions."""

    prompts: PromptBatch
    valid: Tensor  # bool [B, Q, C]
    term: Tensor  # [B, Q]; 0 where there is nothing to learn
    path: Tensor  # [B, E, H, PATH_SIZE], with the shift in spreads
    has_path: Tensor  # [B]
    actions: Tensor  # [B, H, A]: a robot's own, scaled and padded
    has_action: Tensor  # [B]
    points: Tensor  # [B, P, V, 2], outside -1 .. 1 for what a view does not show
    grasps: Tensor  # [B, P, GRASP_SIZE]
    has_point: Tensor  # [B, P]
    spotting: SpottingLabels | None = None  # with a detector
    mentions: MentionLabels | None = None


class Sys1Learner(Learner):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self._learning = card.models.sys1.learning
        self.keeps_start = bool(self._learning.anchor_weight) and self._learning.anchor == "init"
        self.recordable = card.models.sys1.is_compact and not self._learning.anchor_weight
        self.network = Sys1Network(card)

    def counts(self, batch: Sys1Batch) -> dict[str, int]:
        return {name: int(mask.sum()) for name, mask in _valid_samples(batch).items()}

    def recomputable(self) -> list[tuple[nn.Module, str]]:
        return self.network.backbone.recomputable()  # type: ignore[operator]

    def forward(self, batch: Sys1Batch) -> dict[str, Term]:
        learning = self._learning
        anchor = self._anchor_choices(batch.prompts) if learning.anchor_weight else None
        outputs: Outputs = self.network(batch.prompts)

        choice = -outputs.choices.masked_fill(~batch.valid, IMPOSSIBLE).logsumexp(dim=-1)
        losses = _path_losses(outputs, batch, learning.action_weight) | {
            "control": (choice, learning.action_weight * learning.control_weight),
            "bridge": (choice, learning.bridge_weight),
            **_pointer_losses(outputs, batch, learning.pointing_weight),
            "general": (choice, learning.general_weight),
        }
        if outputs.summaries:
            losses["actions"] = self._action_errors(outputs, batch), learning.action_weight
        if outputs.spotting and batch.spotting:
            losses |= _spotting_losses(outputs.spotting, batch.spotting, outputs.centres)
        if outputs.mentioned and batch.mentions:
            chosen = outputs.mentioned.choices.take_along_dim(batch.mentions.chosen[..., None], -1)
            losses["mention"] = -chosen[..., 0], learning.pointing_weight * _POINT_WEIGHT
        if anchor is not None:
            apart = functional.kl_div(outputs.choices, anchor, reduction="none", log_target=True)
            losses["anchor"] = apart.sum(-1), learning.anchor_weight

        valid = _valid_samples(batch)
        return {name: masked_term(loss, valid[name], w) for name, (loss, w) in losses.items()}

    def _action_errors(self, outputs: Outputs, batch: Sys1Batch) -> Tensor:
        """Every readout runs on every example, so that all workers take the same steps."""
        pairs = zip(self.network.readouts, outputs.summaries, strict=True)
        errors = [
            readout.errors(summary, batch.actions) * (batch.prompts.port == index)
            for index, (readout, summary) in enumerate(pairs)
        ]
        return torch.stack(errors).sum(dim=0)

    @torch.no_grad()
    def _anchor_choices(self, prompts: PromptBatch) -> Tensor:
        if self._learning.anchor == "native":
            return self.network.backbone.native_choices(prompts)  # type: ignore[operator]

        start = self._start_of("network")
        choices = functional_call(self.network.eval(), start, (prompts,)).choices
        self.network.train(self.training)
        return choices


def _valid_samples(batch: Sys1Batch) -> dict[str, Tensor]:
    pointed = batch.has_point[:, None] & batch.prompts.has_view[..., None]
    shown = (pointed & _inside(batch)).any(dim=1)
    valid = dict.fromkeys([*_PATH_WEIGHTS, "mode"], batch.has_path)
    if labels := batch.spotting:
        views = labels.is_known[:, None] & batch.prompts.has_view
        valid |= {"names": labels.is_known, "objects": views, "circles": views}
    if batch.mentions:
        valid["mention"] = batch.has_point[:, :AIMS]
    return valid | {
        "actions": batch.has_action,
        "control": batch.term == CONTROL,
        "bridge": batch.term == BRIDGE,
        "general": batch.term == GENERAL,
        "anchor": batch.term > CONTROL,
        "aim": pointed[..., :AIMS],
        "point": pointed[..., AIMS:],
        "aim_grasp": shown[:, 0],
        "grasp": shown[:, AIMS:],
    }


def _inside(batch: Sys1Batch) -> Tensor:
    """`[B, V, P]`"""
    return (batch.points.transpose(1, 2).abs() < 1).all(dim=-1)


def _path_losses(outputs: Outputs, batch: Sys1Batch, weight: float) -> _Losses:
    """Only the mode whose whole path is nearest learns from it."""
    errors = path_errors(outputs.paths, batch.path)
    whole = sum(share * error for share, error in zip(_PATH_WEIGHTS.values(), errors, strict=True))
    best = torch.as_tensor(whole).argmin(dim=1, keepdim=True)

    losses = errors.take_along_dim(best[None], dim=2)[..., 0]
    terms = {
        name: (loss, weight * share)
        for (name, share), loss in zip(_PATH_WEIGHTS.items(), losses, strict=True)
    }
    mode = -outputs.paths.modes.take_along_dim(best, dim=1)[:, 0]
    return terms | {"mode": (mode, weight * _MODE_WEIGHT)}


def _spotting_losses(found: Spotting, labels: SpottingLabels, centres: Tensor) -> _Losses:
    """Each cell answers for the object that is nearest to it, and the more the nearer it is."""
    bce = functional.binary_cross_entropy_with_logits
    apart = (labels.circles[..., None, :, :2] - centres[:, None]).square().sum(dim=-1)
    least, nearest = apart.min(dim=-1)
    bells = (-least / (2 * _CENTRE_WIDTH**2)).exp()
    wanted = labels.circles.take_along_dim(nearest[..., None], dim=2)
    off = 4 * (found.circles[..., :2] - wanted[..., :2]).abs().sum(dim=-1)
    off = off + (found.circles[..., 2] / wanted[..., 2].clamp(0.01, 1)).log().abs()
    names = bce(found.in_name, labels.in_name.float(), reduction="none")
    return {
        "names": (names.sum(dim=-1), 0.1),
        "objects": (bce(found.chances, bells, reduction="none").sum(dim=-1), 0.03),
        "circles": ((bells * off).sum(dim=-1), 0.03),
    }


def _pointer_losses(outputs: Outputs, batch: Sys1Batch, weight: float) -> _Losses:
    pointing, points, inside = outputs.pointing, batch.points.transpose(1, 2), _inside(batch)
    heat, grasps = pointing.heat, pointing.grasps
    if outputs.mentioned and batch.mentions:
        words, at = outputs.mentioned.words, batch.mentions.words[..., None]
        heat = torch.cat([heat, words.heat.take_along_dim(at[:, None], dim=2)], dim=2)
        grasps = torch.cat([grasps, words.grasps.take_along_dim(at, dim=1)], dim=1)

    # The four cells around a point share it so that their mean is the point itself.
    side = round(len(outputs.centres) ** 0.5)
    grid = points - outputs.centres.mean(dim=0)
    cells = heat[..., :-1].reshape(-1, 1, side, side)
    there = functional.grid_sample(cells, grid.reshape(-1, 1, 1, 2), "bilinear", "border", False)
    missed = -torch.where(inside, there.view_as(inside), heat[..., -1])

    place = functional.smooth_l1_loss(
        grasps[..., :3], batch.grasps[..., :3], beta=0.03, reduction="none"
    )
    turn = (grasps[..., 3:5] - batch.grasps[..., 3:5]).square()
    held = functional.binary_cross_entropy_with_logits(
        grasps[..., 5], batch.grasps[..., 5], reduction="none"
    )
    grasp = 2 * place.sum(dim=-1) + 2 * turn.sum(dim=-1) + held / 2

    return {
        "aim": (missed[..., :AIMS], weight * _POINT_WEIGHT),
        "point": (missed[..., AIMS:], weight * _POINT_WEIGHT),
        "aim_grasp": (grasp[:, 0], weight * _GRASP_WEIGHT / 2),
        "grasp": (grasp[:, AIMS:], weight * _GRASP_WEIGHT / 2),
    }
