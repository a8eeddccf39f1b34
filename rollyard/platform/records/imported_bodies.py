"""The imported robots of a build, and what their mappings would have to add."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.imported import Body
from rollyard.platform.formats.importing import advice
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location


@dataclass(frozen=True)
class ImportedBodies:
    bodies: tuple[Body, ...]
    judged: tuple[str, ...]  # the keys of those with successes and failures to learn from
    notices: list[str]


def imported_bodies(
    chosen: Sequence[tuple[Location, int, Summary]], wants_records: bool
) -> ImportedBodies:
    """`chosen` has each episode's store and index."""
    firsts: dict[tuple[str, Location], int] = {}
    for root, index, summary in (each for each in chosen if each[2].body):
        firsts.setdefault((summary.body, root), index)

    bodies, notices = {}, []
    for (key, root), index in firsts.items():
        episode = EpisodeStore(root).load(index, images=False)
        columns = {name: each.shape[1:] for name, each in episode.channels.items()}
        robot = episode.info.case.scene.robot
        assert robot
        if not (robot.body.action or robot.body.poses):
            raise RollyardError(
                f"{root} has no actions to learn from. {advice.for_actions(columns)}"
            )

        bodies[key] = robot.body
        if wants_records and (lack := _lack(episode.info, robot.body, columns)):
            notices.append(f"{root} {lack}")

    train = [summary for _, _, summary in chosen if summary.split == "train"]
    judged = {x.body for x in train if x.success} & {x.body for x in train if x.failed}
    return ImportedBodies(tuple(bodies.values()), tuple(sorted(judged - {""})), notices)


def _lack(info: EpisodeInfo, body: Body, columns: advice.Shapes) -> str | None:
    if info.perturbation or not info.imported:
        return None
    if not body.poses:
        return f"gives no T records, which need end-effector poses. {advice.for_arm(columns)}"
    if not info.case.goals[0].instruction:
        return f"gives no T records, which need an instruction. {advice.INSTRUCTION}"
    if info.imported.mapping.delay is None:
        return f"has no known delay, so Sys1 will not learn its T records' paths. {advice.DELAY}"
    return None
