"""The cameras and the robots of a shard set, and what keeps its episodes from giving records."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollyard.platform.core.case import Case
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.task import built_in_task
from rollyard.platform.formats.importing import advice
from rollyard.platform.records.resampling import Resampling
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store

_USUAL_SIZE, _LARGEST_KEPT = 96, 256  # px


def shared_cameras(
    stores: Sequence[Store], size: int | None, rate: float
) -> tuple[tuple[str, ...], int]:
    """Frames without a calibration are resized: to `size`, or else to that of the other stores."""
    cases = {
        (store.root, info.case.embodiment): info.case
        for store in stores
        for info in EpisodeStore(store.root).first_infos()
    }
    if not cases:
        raise RollyardError(f"{stores[0].root} holds no episodes. Collect some first.")
    fixed = [each.embodiment for each in cases.values() if each.calibration]
    if fixed and (size or fixed[0].side) != fixed[0].side:
        raise RollyardError(
            f"--image-size is for frames that have no calibration, and other episodes here have "
            f"{fixed[0].side} px. Leave it out."
        )
    if fixed and rate != fixed[0].rate:
        raise RollyardError(
            f"Episodes of {fixed[0]} keep their {fixed[0].rate:g} Hz. Leave --rate out."
        )
    size = size or (fixed[0].side if fixed else _kept_size([*cases.values()]))

    cameras = {}
    for (root, _), case in cases.items():
        if not (robot := Resampling(size, rate).case(case).embodiment).cameras:
            raise RollyardError(f"{root} has no camera's frames. Give episodes that have some.")
        cameras[robot.views, robot.side] = root
    if len(cameras) > 1:
        found = "; ".join(
            f"{root} has {len(v)} views of {px} px ({', '.join(v)})"
            for (v, px), root in cameras.items()
        )
        renaming = (
            ", or import with a --mapping that gives the cameras the same names:\n"
            "  cameras: {wrist: {key: COLUMN}, front: {key: COLUMN}}"
        )
        remedy = "Build them into separate sets" + (renaming if len(fixed) < len(cases) else ".")
        if len(stores) == 1:
            remedy = (
                "Take one policy's episodes with `rollyard select --policy NAME`, and build those."
            )
        raise RollyardError(f"The stores' cameras differ: {found}. {remedy}")
    return next(iter(cameras))


def _kept_size(cases: Sequence[Case]) -> int:
    own = min(each.embodiment.side for each in cases)
    return own if own % 16 == 0 and 32 <= own <= _LARGEST_KEPT else _USUAL_SIZE


@dataclass(frozen=True)
class Robots:
    embodiments: tuple[Embodiment, ...]
    # The keys of those with successes and failures to learn from. Under Sys0, the tasks' names.
    judged: tuple[str, ...]
    only_won: tuple[str, ...]
    only_lost: tuple[str, ...]
    notices: list[str]


def robots_of(chosen: Sequence[tuple[Location, int, Summary]], wants_records: bool) -> Robots:
    """`chosen` has each episode's store and index."""
    firsts: dict[tuple[str, Location], int] = {}
    for root, index, summary in (each for each in chosen if each[2].embodiment):
        firsts.setdefault((summary.embodiment, root), index)

    robots, notices = {}, []
    for (key, root), index in firsts.items():
        episode = EpisodeStore(root).load(index, images=False)
        columns = {name: each.shape[1:] for name, each in episode.channels.items()}
        if not episode.embodiment.action:
            raise RollyardError(
                f"{root} has no actions to learn from. {advice.for_actions(columns)}"
            )
        robots[key] = episode.embodiment
        if wants_records and (lack := _lack(episode.info)):
            notices.append(f"{root} {lack}")

    train = [summary for _, _, summary in chosen if summary.split == "train"]
    train = [x for x in train if x.embodiment or not built_in_task(x.task_kind).marks_every_frame]
    won = {_judged_as(x) for x in train if x.success}
    lost = {_judged_as(x) for x in train if x.failed}
    both, only_won, only_lost = (tuple(sorted(x)) for x in (won & lost, won - lost, lost - won))
    return Robots(tuple(robots.values()), both, only_won, only_lost, notices)


def _judged_as(summary: Summary) -> str:
    return summary.task_kind if summary.look or not summary.embodiment else summary.embodiment


def _lack(info: EpisodeInfo) -> str | None:
    robot = info.case.embodiment
    if info.perturbation or not robot.hands:
        return None
    if not info.case.goals[0].instruction:
        return f"gives no T records of poses, which need an instruction. {advice.INSTRUCTION}"
    if not info.case.delay_known:
        return f"has no known delay, so Sys1 will not learn its T records' paths. {advice.DELAY}"
    return None
