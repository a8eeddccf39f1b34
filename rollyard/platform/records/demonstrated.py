"""T records of a demonstration: its own motion is the target."""

from collections import Counter

from rollyard.platform.core.episode import Episode, Round
from rollyard.platform.core.policy import Status
from rollyard.platform.records.labels import PATH_TIME, is_clean, measured_future
from rollyard.platform.records.moment import decision_frames, group_of, inputs_at, provenance_of
from rollyard.platform.records.record import Mask, Record, Targets


def demonstrated_records(episode: Episode, counts: Counter[str]) -> list[Record]:
    info = episode.info
    if reason := _unfit(episode):
        counts[f"filtered_records.{reason}"] += len(decision_frames(episode))
        return []

    if info.rounds:  # a teacher's own decisions
        clean = (each for each in info.rounds if is_clean(episode, each))
        labelled = [(each.frame, measured_future(episode, each)) for each in clean]
    else:
        labelled = _moments(episode)
    provenance = provenance_of(episode, "demonstration", "source" if info.success else "none")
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


def _unfit(episode: Episode) -> str | None:
    info = episode.info
    if not episode.measured.tcp.shape[1]:
        return "no_poses"
    if not all(goal.instruction for goal in info.case.goals):
        return "no_instruction"
    if info.failed or info.perturbation or info.policy not in ("teacher", "recorded"):
        return "no_demonstration"
    return None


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
