"""Gives a world model the commands of recorded episodes, and measures what it makes of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rollyard.models.judge.verdict import judged_outcome
from rollyard.models.vision import stacked_views, views_on
from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.models.world.likeness import Comparer
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import CUT_SHORT, Episode, Outcome
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.core.task import task_of
from rollyard.platform.evaluation.trust.replay_row import Glimpse, ReplayRow
from rollyard.platform.records.clips import clip_text
from rollyard.platform.records.controls import INTERVAL

type Film = Sequence[Observation]

_MOVE = 0.002  # m in a chunk: less has no direction
_GRIPPER_TOLERANCE = 0.005  # m
_AROUND_CLOSING = np.arange(-12, 9, 2)  # frames


class Replays:
    def __init__(self, imagination: Imagination, comparer: Comparer) -> None:
        self._imagination, self._comparer = imagination, comparer

    def measure(self, episodes: Sequence[Episode]) -> list[tuple[ReplayRow, np.ndarray]]:
        """With each row, the true video above the generated one `[T, 2 × H, V × W, 3]`."""
        trues = [[*map(each.observation, range(len(each)))] for each in episodes]

        def continued(given: Sequence[int], most: int | None = None) -> list[list[Observation]]:
            rollouts = [
                Rollout(each.info.case, clip_text(each.info.case, each.info.domain), true[:count])
                for each, true, count in zip(episodes, trues, given, strict=True)
            ]
            rests = (true[count:][:most] for true, count in zip(trues, given, strict=True))
            self._imagination.advance(rollouts, [[x.commanded for x in rest] for rest in rests])
            return [each.seen for each in rollouts]

        wholes = continued([1] * len(episodes))
        holds = continued([max(len(each) - each.info.case.hold_steps, 1) for each in episodes])
        steps = continued([*map(_some_moment, episodes)], INTERVAL)
        return [
            (self._row(episode, true, whole, hold, step), _side_by_side(true, whole))
            for episode, true, whole, hold, step in zip(
                episodes, trues, wholes, holds, steps, strict=True
            )
        ]

    def _row(self, episode: Episode, true: Film, whole: Film, hold: Film, step: Film) -> ReplayRow:
        info, change, ends = (
            episode.info,
            episode.info.perturbation,
            slice(INTERVAL, None, INTERVAL),
        )
        real, made, held = (
            _is_success(judged_outcome(self._imagination.judge, info.case, film))
            for film in (true, whole, hold)
        )
        if _done_in_vain(episode):
            # It fails by a rule that holds in the model too, whatever the video shows.
            real = made = held = False
        offset = change.offset if change and change.family in ("offset", "boundary") else None
        return ReplayRow(
            id=info.id,
            source=info.source,
            origin=info.origin,
            instruction=info.case.goals[-1].instruction,
            family=change.family if change else info.outcome if info.outcome in CUT_SHORT else "",
            margin=np.linalg.norm(offset).item() if offset else None,
            actions=_actions(episode).tolist(),
            success=_is_success(info.outcome),
            success_in_model=made,
            judged_on_real=real,
            judged_on_generated=held,
            horizon=self._glimpses(whole[ends], true[ends], true[0]),
            next_chunk=self._glimpses(step[-1:], [true[len(step) - 1]], step[-1 - INTERVAL])[0],
            **(self._of_the_hand(true, whole) if episode.measured.tcp.size else {}),
        )

    def _of_the_hand(self, true: Film, whole: Film) -> dict[str, Any]:
        ours, theirs = (np.array([x.state.gripper for x in film[1:]]) for film in (whole, true))
        return {
            "direction_cosine": _direction_cosine(_moves(whole), _moves(true)),
            "gripper_accuracy": np.mean(np.abs(ours - theirs) < _GRIPPER_TOLERANCE).item(),
            "read_error_real": self._read_error(true),
            "read_error_generated": self._read_error(whole),
        }

    def _glimpses(self, found: Film, true: Film, given: Observation) -> tuple[Glimpse, ...]:
        made, wanted, copied = (
            torch.from_numpy(stacked_views(film)) for film in (found, true, [given] * len(true))
        )
        likenesses = (self._comparer.compare(each, wanted, copied) for each in (made, copied))
        errors = np.linalg.norm(_places(found) - _places(true), axis=1)
        return tuple(
            Glimpse(model=model, copied=copy, tcp_error=error if given.state.tcp.size else None)
            for model, copy, error in zip(*likenesses, errors, strict=True)
        )

    @torch.inference_mode()
    def _read_error(self, film: Film) -> float:
        reader = self._imagination.judge.inverse_dynamics
        frames = views_on(reader.stem.weight.device, film[::INTERVAL])
        read = reader(torch.stack([frames[:-1], frames[1:]], dim=1)).cpu().numpy()
        return np.linalg.norm(read - _moves(film), axis=1).mean().item()


def _is_success(outcome: str) -> bool | None:
    return None if outcome == Outcome.UNJUDGED else outcome == Outcome.SUCCESS


def _done_in_vain(episode: Episode) -> bool:
    """Whether it was cut short with the task truly done, as by never saying `complete`."""
    case, truth = episode.info.case, episode.truth
    if episode.info.outcome not in CUT_SHORT:
        return False
    if episode.progress is not None:
        return bool((episode.progress[-case.hold_steps - 1 :] >= 1).all())
    if not (truth and isinstance(case, SceneCase) and task_of(case).marks_every_frame):
        return False
    return task_of(case).score(case, episode.measured, truth) == Outcome.SUCCESS


def _some_moment(episode: Episode) -> int:
    """How many frames are given. The final hold is left out, since nothing moves in it."""
    chunks = (len(episode) - 1 - episode.info.case.hold_steps) // INTERVAL
    return 1 + INTERVAL * int(random_stream("moment", episode.info.id).integers(max(chunks, 1)))


def _places(film: Film) -> np.ndarray:
    return np.array([each.state.arms[0].tcp[:3] for each in film])


def _moves(film: Film) -> np.ndarray:
    return np.diff(_places(film[::INTERVAL]), axis=0)


def _direction_cosine(found: np.ndarray, true: np.ndarray) -> float | None:
    ours, theirs = (np.linalg.norm(each, axis=1) for each in (found, true))
    cosines = ((found * true).sum(axis=1) / (ours * theirs + 1e-12))[theirs > _MOVE]
    return cosines.mean().item() if len(cosines) else None


def _actions(episode: Episode) -> np.ndarray:
    closing = next(iter(episode.info.frames_of("close")), len(episode) - 1)
    track = episode.executed.taken((closing + _AROUND_CLOSING).clip(0, len(episode) - 1))
    own = [] if track.vector is None else [track.vector]
    commands = np.column_stack([*track.tcp.swapaxes(0, 1), track.gripper, *own])
    return np.concatenate([commands, np.diff(commands, axis=0)]).ravel()


def _side_by_side(*films: Film) -> np.ndarray:
    strips = (np.concatenate(stacked_views(film).swapaxes(0, 1), axis=2) for film in films)
    return np.concatenate([*strips], axis=1)
