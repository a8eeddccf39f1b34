"""The judge's training examples: frames of the clips."""

from collections.abc import Sequence

import numpy as np
import torch

from rollyard.models.card import Card
from rollyard.models.clip_pool import ClipPool, choose_pool, clip_pools
from rollyard.models.judge.network import JudgeBatch, Verdicts
from rollyard.models.text import tokenize_alike
from rollyard.platform.core.case import Split
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.records.record import Clip
from rollyard.platform.records.shard import Shard

_TARGET_SHARE = 0.6  # of the questions; the rest are about any subject of the clip
_STRANGE_SHARE = 0.3  # of the questions, whose noun is one that the judge has never met
_PROGRESS_SHARE = 0.3  # of the frames, where some tell only their progress
_ENDING_SHARE = 0.4  # of the frames, which come from an episode's end, where its verdict is read


class JudgeExamples:
    def __init__(
        self, shards: Sequence[Shard], card: Card, loaders: int = 0, split: Split = "train"
    ) -> None:
        self._pools = clip_pools(shards, split)

    def __len__(self) -> int:
        return sum(len(pool.clips) for pool in self._pools)

    def fitted(self, card: Card) -> Card:
        return with_progress(card, self._pools)

    def batch(self, card: Card, random: np.random.Generator, size: int, share: slice) -> JudgeBatch:
        return judge_batch(choose_pool(self._pools, random), random, size, share, _ENDING_SHARE)


def with_progress(card: Card, pools: Sequence[ClipPool]) -> Card:
    """The judge learns progress too, once some episode tells it."""
    is_told = card.reads_progress or any(np.isfinite(each.progress).any() for each in pools)
    return card.model_copy(update={"reads_progress": is_told})


def judge_batch(
    pool: ClipPool, random: np.random.Generator, size: int, share: slice, ending_share: float = 0
) -> JudgeBatch:
    rows, asked, worded, raised, known = [], [], [], [], []
    picks = pool.for_judge[random.integers(len(pool.for_judge), size=size)][share]
    draws = random.random((size, 4))[share]
    if ending_share and len(pool.endings):
        is_late = random.random(size)[share] < ending_share
        picks = np.where(is_late, random.choice(pool.endings, size)[share], picks)
    for_progress = np.zeros(len(picks), bool)
    if len(pool.for_progress):
        for_progress = random.random(size)[share] < _PROGRESS_SHARE
        picks = np.where(for_progress, random.choice(pool.for_progress, size)[share], picks)

    for index, is_free, (when, whether, which, how) in zip(picks, for_progress, draws, strict=True):
        clip = pool.clips[index]
        told = clip.known or [True] * len(clip.future)
        steps = [i for i, is_told in enumerate(told) if is_told or is_free] or range(len(told))
        step = steps[int(when * len(steps))]
        known.append([told[step]])
        earlier = (clip.context[-INTERVAL:] + clip.future)[step]
        rows.append(pool.offsets[index] + np.array([earlier, clip.future[step]]))
        asked.append(_subject(clip, whether, which))
        # A request begins as the instruction does, though it may name its objects more fully.
        is_of_a_thing = clip.known is None and not clip.text.startswith(clip.target.split(" ")[0])
        worded.append(_wording(asked[-1], clip.objects, how) if is_of_a_thing else asked[-1])
        raised.append(clip.raised[step])

    hands = pool.tracks[0].tcp[np.array(rows), :1, :3]
    places = hands.sum(axis=2)  # zeros for a robot without poses
    # An episode's progress is toward its own target, and says nothing of another object.
    is_own = [name == pool.clips[index].target for name, index in zip(asked, picks, strict=True)]
    progress = np.where(is_own, pool.progress[np.array(rows)[:, 1]], np.nan)[:, None]
    return JudgeBatch(
        frames=torch.from_numpy(pool.frames(np.array(rows))),
        target=tokenize_alike(worded),
        up=torch.tensor([*map(_answers, asked, raised)]),
        move=torch.from_numpy(places[:, 1] - places[:, 0]).float(),
        known=torch.tensor(known),
        has_move=torch.full((len(rows), 1), bool(hands.size)),
        progress=torch.from_numpy(np.nan_to_num(progress)).float(),
        has_progress=torch.from_numpy(np.isfinite(progress)),
    )


def verdicts_of(pool: ClipPool, picks: np.ndarray, chunks: int, draws: np.ndarray) -> Verdicts:
    """`draws` `[B, 2]` choose what each is asked about."""
    clips = [pool.clips[index] for index in picks]
    asked = [_subject(clip, *own) for clip, own in zip(clips, draws, strict=True)]
    ends = range(INTERVAL - 1, INTERVAL * chunks, INTERVAL)
    return Verdicts(
        target=tokenize_alike(asked),
        up=torch.tensor(
            [
                [_answers(name, clip.raised[at]) for at in ends]
                for name, clip in zip(asked, clips, strict=True)
            ]
        ),
        known=torch.tensor([[[not each.known or each.known[at]] for at in ends] for each in clips]),
    )


def _subject(clip: Clip, whether: float, which: float) -> str:
    return clip.target if whether < _TARGET_SHARE else clip.objects[int(which * len(clip.objects))]


def _answers(name: str, raised: Sequence[str]) -> list[bool]:
    return [name in raised, any(each != name for each in raised)]


def _wording(description: str, objects: Sequence[str], draw: float) -> str:
    """Where the colour alone tells the object, the noun may be any word."""
    colour, _, noun = description.partition(" ")
    alone = sum(each.partition(" ")[0] == colour for each in objects) == 1
    strange = noun and alone and draw < _STRANGE_SHARE
    return f"{colour} {int(draw * 1e6)}" if strange else description
