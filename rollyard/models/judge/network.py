"""What is learned to check video: whether a task is done, how far it is, how a hand moved."""

from dataclasses import dataclass

import torch
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.judge.grounding import NamedColours, WordedBlock, shifted
from rollyard.models.text import TextEncoder
from rollyard.models.training.learner import Learner, Term, masked_term
from rollyard.models.vision import ImageEncoder, to_unit_range

MOVE_UNIT = 0.03  # m: about a chunk's move


class InverseDynamics(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.stem = nn.Conv2d(6, channels, 4, stride=4)
        self.body = nn.Sequential(
            nn.GELU(),
            nn.Conv2d(channels, wide, 5, stride=2, padding=2),
            nn.GroupNorm(1, wide),
            nn.GELU(),
            nn.Conv2d(wide, wide, 3, stride=2, padding=1),
            nn.GELU(),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(4 * wide, 2 * wide),
            nn.GELU(),
        )
        self.head = nn.Sequential(nn.Linear(2 * wide, wide), nn.GELU(), nn.Linear(wide, 3))

    def forward(self, frames: Tensor) -> Tensor:
        """Frames a chunk apart, uint8 `[B, 2, V, H, W, 3]`, to a move in the base frame (m)."""
        pairs = rearrange(to_unit_range(frames, self.stem.weight), "b f v h w c -> (b v) (f c) h w")
        views = self.body(self.stem(pairs)).unflatten(0, (len(frames), -1))
        return MOVE_UNIT * self.head(views.mean(dim=1)).float()


_WEIGHT = 0.2  # beside the world model's loss
_BLOCKS = 2


@dataclass(frozen=True)
class JudgeBatch:
    frames: Tensor  # uint8 [B, 2, V, H, W, 3]: one chunk earlier, and the frame to judge
    target: Tensor  # [B, L] words
    up: Tensor  # bool [B, 2]: the object so named, and any other
    move: Tensor  # [B, 3], of the TCP between the two frames (m)
    known: Tensor  # bool [B, 1]: whether `up` is
    has_move: Tensor  # bool [B, 1]
    progress: Tensor  # [B, 1], from 0 to 1
    has_progress: Tensor  # bool [B, 1]


@dataclass(frozen=True)
class Verdicts:
    """What is true at the ends of T chunks, of each example's own target."""

    target: Tensor  # [B, L] words
    up: Tensor  # bool [B, T, 2]
    known: Tensor  # bool [B, T, 1]

    @property
    def count(self) -> int:
        return int(self.known.expand_as(self.up).sum())


class JudgeNetwork(Learner):
    recordable = True

    def __init__(self, card: Card) -> None:
        super().__init__()
        config, width = card.models.judge, card.models.judge.width
        self.judged = card.judged
        self.text = TextEncoder(width)
        self.images = ImageEncoder(config.channels, width)
        self.colours = NamedColours(config.channels) if config.grounded else None
        self.blocks = nn.ModuleList(WordedBlock(width) for _ in range(_BLOCKS * config.grounded))
        self.view = nn.Sequential(nn.Linear(2 * width, width), nn.GELU())
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 2))
        self.inverse_dynamics = InverseDynamics(config.channels)
        self.progress_head = None
        if card.reads_progress:
            layers = nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 1)
            self.progress_head = nn.Sequential(*layers)

    def logits(self, views: Tensor, target: Tensor) -> Tensor:
        """From `[B, V, H, W, 3]`, whether the task is done as the words ask, and with another
        object."""
        return self.head(self._features(views, target)).float()

    def progress(self, views: Tensor, target: Tensor) -> Tensor:
        """Likewise, how far the task has come `[B]`."""
        assert self.progress_head
        return self.progress_head(self._features(views, target)).float().sigmoid()[:, 0]

    def _features(self, views: Tensor, target: Tensor) -> Tensor:
        wanted = repeat(self.text(target), "b d -> (b v) d", v=views.shape[1])
        pictures = rearrange(to_unit_range(views, wanted), "b v h w c -> (b v) c h w")
        if self.training:
            pictures = _softened(shifted(pictures) if self.colours else pictures)

        hints = self.colours(pictures, target, self.text.words(target)) if self.colours else 0
        cells = self.images(pictures, wanted, hints)
        for block in self.blocks:
            cells = block(cells, wanted)
        cells = cells.flatten(2)
        each = self.view(torch.cat([cells.mean(2), cells.amax(2)], dim=1))
        each = each.unflatten(0, views.shape[:2])
        return torch.cat([each.mean(1), each.amax(1)], dim=1)

    def counts(self, batch: JudgeBatch) -> dict[str, int]:
        return {
            "judge": int(batch.known.expand_as(batch.up).sum()),
            "inverse_dynamics": int(batch.has_move.expand_as(batch.move).sum()),
        } | ({"progress": int(batch.has_progress.sum())} if self.progress_head else {})

    def recomputable(self) -> list[tuple[nn.Module, str]]:
        return [(self.images, "forward"), (self.inverse_dynamics, "forward")]

    def forward(self, batch: JudgeBatch) -> dict[str, Term]:
        features = self._features(batch.frames[:, 1], batch.target)
        wrong = _cross_entropy(self.head(features), batch.up)
        moves = self.inverse_dynamics(batch.frames) / MOVE_UNIT, batch.move / MOVE_UNIT
        astray = functional.smooth_l1_loss(*moves, reduction="none", beta=0.2)
        terms = {
            "judge": masked_term(wrong, batch.known, _WEIGHT),
            "inverse_dynamics": masked_term(astray, batch.has_move, _WEIGHT),
        }
        if self.progress_head:
            off = _cross_entropy(self.progress_head(features), batch.progress)
            terms["progress"] = masked_term(off, batch.has_progress, _WEIGHT)
        return terms

    def error_on(self, frames: Tensor, verdicts: Verdicts) -> Term:
        """Of levels `[B, T, V, H, W, 3]` that a world model drew in place of the true ones."""
        target = verdicts.target.repeat_interleave(frames.shape[1], dim=0)
        logits = self.logits(frames.flatten(0, 1), target).view_as(verdicts.up)
        return masked_term(_cross_entropy(logits, verdicts.up), verdicts.known, _WEIGHT)


def _cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits.float(), wanted.float(), reduction="none"
    )


def _softened(pictures: Tensor) -> Tensor:
    """Generated frames are blurred by varying amounts, so the judge learns on such frames too."""
    blurred = functional.avg_pool2d(pictures, 5, 1, 2, count_include_pad=False)
    return pictures.lerp(blurred, torch.rand_like(pictures[:, :1, :1, :1]) ** 2)
