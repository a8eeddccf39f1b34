"""T records of a demonstration: its own motion is the target."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rollyard.platform.core.episode import Episode, EpisodeInfo, Round
from rollyard.platform.core.policy import Status
from rollyard.platform.records.labels import PATH_TIME, is_clean, measured_future
from rollyard.platform.records.moment import decision_frames, group_of, inputs_at, provenance_of
from rollyard.platform.records.record import Mask, Record, Targets
from rollyard.platform.records.resampling import Resampling


def action_chunks(episode: Episode, resampling: Resampling, horizon: int) -> list[np.ndarray]:
    """For each frame that resampling keeps, the robot's own actions that followed it."""
    if not episode.embodiment.action_size or episode.info.case.step_rate:
        return []
    actions = episode.executed.vector
    assert actions is not None
    return [actions[row + 1 : row + 1 + horizon] for row in resampling.source_rows(episode)[1]]


def demonstrated_records(
    episode: Episode, chunks: Sequence[np.ndarray], counts: Counter[str]
) -> list[Record]:
    info = episode.info
    if info.correction:  # its beginning is the failure
        taught = episode.times >= info.correction.time - 1e-6
        chunks = [x if is_taught else x[:0] for x, is_taught in zip(chunks, taught, strict=False)]
    elif not _is_demonstration(info):
        counts["filtered_records.no_demonstration"] += len(chunks) or len(decision_frames(episode))
        return []
    labelled = [(frame, Targets(actions=x.tolist())) for frame, x in enumerate(chunks) if len(x)]
    if episode.embodiment.hands and all(goal.instruction for goal in info.case.goals):
        since = info.correction.time - 1e-6 if info.correction else -np.inf
        paths = _decisions(episode) if info.rounds else _moments(episode)
        labelled += [each for each in paths if episode.times[each[0]] >= since]
    elif not chunks:
        counts["filtered_records.no_instruction"] += len(decision_frames(episode))
    teacher = "correction" if info.correction else "demonstration"
    provenance = provenance_of(episode, teacher, "source" if info.success else "none")
    return [
        Record(
            kind="T",
            group=group_of(episode),
            inputs=inputs_at(episode, frame),
            targets=targets,
            provenance=provenance,
        )
        for frame, targets in labelled
    ]


def _is_demonstration(info: EpisodeInfo) -> bool:
    """Where Sys0 drives, a student's path is never one, since its task's teacher can relabel it."""
    if info.failed or info.perturbation or info.origin == "generated":
        return False
    return info.policy in ("teacher", "recorded") or not info.case.embodiment.has_servos


def _decisions(episode: Episode) -> list[tuple[int, Targets]]:
    clean = (each for each in episode.info.rounds if is_clean(episode, each))
    return [(each.frame, measured_future(episode, each)) for each in clean]


def _moments(episode: Episode) -> list[tuple[int, Targets]]:
    """A path that would run far past the end is left out. A success ends with `complete`."""
    info, times = episode.info, episode.times
    moments = []
    for frame in decision_frames(episode):
        start = times[frame] + info.case.delay
        if start + PATH_TIME * (0.5 if info.success else 1) <= times[-1] + 1e-6:
            told = {"phase": None, "rejection": None, "waypoints": 0}
            decision = Round(frame=frame, plan_start=start, status=Status.EXECUTE, **told)
            mask = Mask(path=True, timing=info.case.delay_known)
            moments.append(
                (frame, measured_future(episode, decision).model_copy(update={"mask": mask}))
            )
    return moments + [(len(times) - 1, Targets(status=Status.COMPLETE))] * info.success
