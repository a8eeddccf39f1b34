"""Clips for the world model, aligned by physical time."""

import json

import numpy as np

from rollyard.platform.core.case import Case, outside_trouble
from rollyard.platform.core.episode import Episode, Origin
from rollyard.platform.core.geometry.resample import nearest_index
from rollyard.platform.core.observation import CONTROL_PERIOD
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.records.moment import group_of, provenance_of
from rollyard.platform.records.record import Clip
from rollyard.platform.tasks.pick.records.lifted import raised_in

_FOCUS_SPREAD = 2.0  # s


def aligned_frames(times: np.ndarray, start: int, steps: np.ndarray, period: float) -> np.ndarray:
    """The source frames at `steps` periods from frame `start`. Those before the first clamp."""
    return nearest_index(times, times[start] + steps * period)


def clip_starts(frames: int, config: RecordConfig) -> range:
    """In control periods. The last clips run past the end, where the last frame stands in."""
    return range(0, frames - INTERVAL, INTERVAL)


def clip_text(case: Case, origin: Origin) -> str:
    """Nothing here tells a replay from its source, since that would give the outcome away."""
    scene = case.scene
    metadata = {
        "data": scene.engine,
        "robot": "panda" if scene.engine == "robosuite" else "rizon4",
        "hz": round(1 / CONTROL_PERIOD),
        "domain": "real" if origin in ("real", "imported") else "sim",
        "cameras": sorted(camera.name for camera in scene.rig.cameras),
    }
    if robot := scene.robot:
        metadata |= {"data": robot.data, "robot": robot.body.name, "domain": robot.domain}
    return f"{case.goals[0].instruction} {json.dumps(metadata, separators=(',', ':'))}"


def make_clips(
    episode: Episode, config: RecordConfig, limit: int, random: np.random.Generator
) -> list[Clip]:
    """At most `limit` clips, whose frames are still the episode's own."""
    info, case = episode.info, episode.info.case
    times, raised = episode.times, raised_in(episode)
    verifier = "physics" if episode.truth else "verdict" if info.success or info.failed else "none"

    periods = round((times[-1] - times[0]) / CONTROL_PERIOD)
    starts = aligned_frames(times, 0, np.array(clip_starts(periods + 1, config)), CONTROL_PERIOD)
    steps = np.arange(1 - config.clip_context, config.clip_future + 1)
    spans = [aligned_frames(times, start, steps, CONTROL_PERIOD) for start in starts]
    pairs = [(span[: config.clip_context], span[config.clip_context :]) for span in spans]

    # Someone's hand moving an object, or a lost view, is nothing that the actions explain.
    jumps = info.frames_of("trouble") if outside_trouble(case) else []
    returns = [each.time + each.duration for each in case.troubles if each.kind == "view_drops"]
    jumps += nearest_index(times, np.array(returns)).tolist()
    pairs = [(c, f) for c, f in pairs if not any(c[-1] <= jump <= f[-1] for jump in jumps)]

    # Where few clips are wanted, those around the first closing show how the grasp went.
    focus = times[next(iter(info.frames_of("close")), len(episode) // 2)]
    distances = [abs(times[future[INTERVAL - 1]] - focus) for _, future in pairs]
    order = np.argsort(distances + random.uniform(0, _FOCUS_SPREAD, len(pairs)))

    return [
        Clip(
            group=group_of(episode),
            provenance=provenance_of(episode, "recording", verifier),
            text=clip_text(case, info.made_in),
            objects=raised.objects,
            target=raised.target,
            failure=info.failed,
            first=0,
            context=context.tolist(),
            future=future.tolist(),
            raised=tuple(raised.names[frame] for frame in future),
            known=None if raised.known is None else raised.known[future].tolist(),
            body=case.scene.body or None,
        )
        for context, future in (pairs[index] for index in sorted(order[:limit]))
    ]
