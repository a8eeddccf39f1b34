"""Clips for the world model, aligned by physical time."""

import json

import numpy as np

from rollyard.platform.core.case import Case, Domain
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.resample import nearest_index
from rollyard.platform.core.task import task_of
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.records.moment import group_of, provenance_of
from rollyard.platform.records.record import Clip

_FOCUS_SPREAD = 2.0  # s


def aligned_frames(times: np.ndarray, start: int, steps: np.ndarray, period: float) -> np.ndarray:
    """The source frames at `steps` periods from frame `start`. Those before the first clamp."""
    return nearest_index(times, times[start] + steps * period)


def clip_starts(frames: int, config: RecordConfig) -> range:
    """In steps. The last clips run past the end, where the last frame stands in."""
    return range(0, frames - INTERVAL, INTERVAL)


def clip_text(case: Case, domain: Domain | None) -> str:
    """Nothing here tells a replay from its source, since that would give the outcome away."""
    metadata = {
        "data": case.source,
        "robot": case.embodiment.name,
        "hz": round(1 / case.period),
        "domain": domain,
        "cameras": sorted(case.embodiment.views),
    }
    return f"{case.goals[0].instruction} {json.dumps(metadata, separators=(',', ':'))}"


def make_clips(
    episode: Episode, config: RecordConfig, limit: int, random: np.random.Generator
) -> list[Clip]:
    """At most `limit` clips, whose frames are still the episode's own."""
    info, case = episode.info, episode.info.case
    times, marks = episode.times, task_of(case).marks(episode)
    verifier = "physics" if episode.truth else "verdict" if info.success or info.failed else "none"

    periods = round((times[-1] - times[0]) / case.period)
    starts = aligned_frames(times, 0, np.array(clip_starts(periods + 1, config)), case.period)
    steps = np.arange(1 - config.clip_context, config.clip_future + 1)
    spans = [aligned_frames(times, start, steps, case.period) for start in starts]
    pairs = [(span[: config.clip_context], span[config.clip_context :]) for span in spans]

    # Someone's hand moving an object, or a lost view, is nothing that the actions explain.
    jumps = info.frames_of("trouble") if case.disturbed_from_outside else []
    returns = [each.time + each.duration for each in case.disturbances if each.kind == "view_drops"]
    jumps += nearest_index(times, np.array(returns)).tolist()
    pairs = [(c, f) for c, f in pairs if not any(c[-1] <= jump <= f[-1] for jump in jumps)]

    # Where few clips are wanted, those around the first closing show how the grasp went.
    focus = times[next(iter(info.frames_of("close")), len(episode) // 2)]
    distances = [abs(times[future[INTERVAL - 1]] - focus) for _, future in pairs]
    order = np.argsort(distances + random.uniform(0, _FOCUS_SPREAD, len(pairs)))

    text, target = clip_text(case, info.domain), case.subject_words
    return [
        Clip(
            group=group_of(episode),
            provenance=provenance_of(episode, "recording", verifier),
            text=text,
            objects=marks.subjects,
            target=target,
            failure=info.failed,
            first=0,
            context=context.tolist(),
            future=future.tolist(),
            raised=tuple(marks.done[frame] for frame in future),
            known=None if marks.known is None else marks.known[future].tolist(),
            body=case.embodiment.key or None,
        )
        for context, future in (pairs[index] for index in sorted(order[:limit]))
    ]
