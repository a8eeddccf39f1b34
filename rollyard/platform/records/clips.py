"""Clips for the world model, aligned by physical time."""

import numpy as np

from rollyard.platform.contracts.episode import Episode
from rollyard.platform.contracts.observation import CONTROL_PERIOD
from rollyard.platform.geometry.resample import nearest_index
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.controls import control_features
from rollyard.platform.records.moment import group_of, provenance_of
from rollyard.platform.records.record import Clip
from rollyard.platform.rollout.success import lifted


def aligned_frames(times: np.ndarray, start: int, steps: np.ndarray, period: float) -> np.ndarray:
    """The source frames at `steps` periods from frame `start`. Those before the first clamp."""
    return nearest_index(times, times[start] + steps * period)


def clip_starts(frames: int, config: RecordConfig) -> range:
    return range(0, frames - config.clip_future, config.clip_future)


def make_clips(
    episode: Episode, config: RecordConfig, limit: int, random: np.random.Generator
) -> list[Clip]:
    """At most `limit` clips, whose frames are still the episode's own."""
    info, case = episode.info, episode.info.case
    assert episode.truth is not None
    up = lifted(case, episode.truth)[:, case.target]

    # Someone's hand moving an object is nothing that the actions explain.
    moved = any(trouble.kind in ("empty_grasp", "object_moves") for trouble in case.troubles)
    jumps = info.frames_of("trouble") if moved else []
    starts = np.array(clip_starts(len(episode), config))
    starts = starts[[not any(0 <= j - s <= config.clip_future for j in jumps) for s in starts]]

    # Where few clips are wanted, those around the first closing show how the grasp went.
    focus = next(iter(info.frames_of("close")), len(episode) // 2)
    order = np.argsort(np.abs(starts - focus) + random.uniform(0, 20, len(starts)))

    steps = np.arange(1 - config.clip_context, config.clip_future + 1)
    clips = []
    for start in sorted(starts[order[:limit]]):
        frames = aligned_frames(episode.times, start, steps, CONTROL_PERIOD)
        commands = episode.executed.tcp[frames, 0], episode.executed.gripper[frames, 0]
        context, future = np.split(frames, [config.clip_context])
        clips.append(
            Clip(
                group=group_of(episode),
                provenance=provenance_of(episode, "recording", "physics"),
                instruction=case.goal_at(episode.times[start]).instruction,
                target=case.scene.objects[case.target].description,
                failure=not info.success,
                context=context.tolist(),
                future=future.tolist(),
                controls=control_features(*commands, CONTROL_PERIOD)[len(context) :].tolist(),
                lifted=up[future].tolist(),
            )
        )
    return clips
