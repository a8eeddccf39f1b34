"""The world model's training examples: stretches of the shards' clips."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import Card, Scale, fit_scale, scale_name
from rollyard.models.clip_pool import ClipPool, choose_pool, clip_pools
from rollyard.models.judge.examples import judge_batch, verdicts_of, with_progress
from rollyard.models.text import tokenize_alike
from rollyard.models.world.backbones.rigid_parts import masks_of
from rollyard.models.world.chunks import SPAN, raw_numbers, without_video
from rollyard.models.world.config import Colour
from rollyard.models.world.loss import WorldBatch
from rollyard.platform.core.case import Split
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.controls import CONTROL_MEMORY, INTERVAL
from rollyard.platform.records.shard import Shard

_FLOORS = {"controls": 0.03, "setpoint": 0.02, "lag": 0.01}
_UNITLESS_FLOOR = 0.001  # for an imported robot's numbers
_FITTED_CLIPS = 4096
_JUDGED_FRAMES = 3  # for each clip of a batch


class WorldExamples:
    """Each batch has one set of cameras, so resolutions and view counts mix from step to step."""

    def __init__(
        self, shards: Sequence[Shard], card: Card, loaders: int = 0, split: Split = "train"
    ) -> None:
        pools = clip_pools(shards, split)
        self._pools = [each for each in pools if split == "train" or card.knows(each.body)]

    def __len__(self) -> int:
        return sum(len(pool.clips) for pool in self._pools)

    def fitted(self, card: Card) -> Card:
        if not card.scales:
            _require_parts(self._pools, card.models.world.rigid)
        scales = dict(card.scales)
        for body in sorted({pool.body for pool in self._pools if not card.knows(pool.body)}):
            scales |= _scales([pool for pool in self._pools if pool.body == body], card, body)
        return with_progress(card, self._pools).model_copy(update={"scales": scales})

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> WorldBatch:
        pool = choose_pool(self._pools, random)
        learning = card.models.world.learning
        picks = pool.draw(random, size, INTERVAL * learning.chunks, learning.failure_share)[share]
        rows, texts = _rows(pool, picks, card), tuple(pool.clips[index].text for index in picks)
        verdicts = None
        if learning.judges_drawn:
            verdicts = verdicts_of(pool, picks, learning.chunks, random.random((size, 2))[share])
        return WorldBatch(
            frames=torch.from_numpy(pool.frames(np.delete(rows, range(1, CONTROL_MEMORY), 1))),
            numbers=without_video(pool.tracks, _spans(rows), pool.cameras(picks), card, pool.body),
            texts=tokenize_alike(texts) if card.models.world.backbone == "compact" else texts,
            judge=judge_batch(pool, random, _JUDGED_FRAMES * size, share),
            earlier=_earlier(pool, picks, card) if card.models.world.memory else None,
            verdicts=verdicts,
        )


def _scales(pools: Sequence[ClipPool], card: Card, body: str) -> dict[str, Scale]:
    found = []
    for pool in pools:
        picks = np.linspace(0, len(pool.clips) - 1, _FITTED_CLIPS).astype(int)
        found.append(raw_numbers(*pool.tracks, _spans(_rows(pool, picks, card)), card, body))
    return {
        scale_name(body, name): fit_scale(
            np.concatenate([each[name] for each in found]), _UNITLESS_FLOOR if body else floor
        )
        for name, floor in _FLOORS.items()
    }


def _rows(pool: ClipPool, picks: np.ndarray, card: Card) -> np.ndarray:
    """For each clip, its episode's first frame and then the stretch that this model reads."""
    config = card.models.world
    before, after = CONTROL_MEMORY + INTERVAL * config.context, INTERVAL * config.learning.chunks
    clips = (pool.clips[index] for index in picks)
    rows = [[clip.first, *clip.context[-before:], *clip.future[:after]] for clip in clips]
    return np.array(rows) + pool.offsets[picks, None]


def _earlier(pool: ClipPool, picks: np.ndarray, card: Card) -> Tensor:
    reach = INTERVAL * card.models.world.memory_ages[-1]
    rows = [pool.clips[index].context[-1 - reach : -1 : INTERVAL] for index in picks]
    return torch.from_numpy(pool.frames(np.array(rows) + pool.offsets[picks, None]))


def _require_parts(pools: Sequence[ClipPool], colours: Sequence[Colour]) -> None:
    for colour in colours:
        if not any(_starts_with(pool, colour) for pool in pools):
            raise RollyardError(
                f"No episode begins with a thing of the colour {[*colour]} that is 3 px wide. In "
                "`rigid`, give its red, green and blue from 0 to 255, as a frame shows them."
            )


def _starts_with(pool: ClipPool, colour: Colour) -> bool:
    for row in {at + clip.first for clip, at in zip(pool.clips, pool.offsets, strict=True)}:
        views = torch.from_numpy(pool.frames(np.array(row))).movedim(-1, 1)
        if masks_of(views / 127.5 - 1, torch.tensor([colour])).any():
            return True
    return False


def _spans(rows: np.ndarray) -> np.ndarray:
    chunks = np.lib.stride_tricks.sliding_window_view(rows[:, 1:], SPAN, axis=1)[:, ::INTERVAL]
    return np.concatenate([np.repeat(rows[:, :1, None], SPAN, axis=2), chunks], axis=1)
