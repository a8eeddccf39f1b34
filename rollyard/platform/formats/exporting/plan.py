"""What an export holds, from the store's index and its first episode."""

from dataclasses import dataclass
from urllib.parse import unquote

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.formats.exporting.flat import Naming, mapping_of
from rollyard.platform.formats.exporting.note import ExportNote
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import LICENCE_FILE, Store


@dataclass(frozen=True)
class ExportPlan:
    store: Location
    summaries: list[Summary]
    tasks: list[str]
    first: Episode  # without its frames
    note: ExportNote
    uneven: frozenset[str]  # channels that not every episode has in one shape
    licence_text: bytes


def plan_export(root: Location, naming: Naming, codec: str | None) -> ExportPlan:
    store, episodes = Store(root, "episodes", "run"), EpisodeStore(root)
    store.require_finished()
    if not len(episodes):
        raise RollyardError(f"{root} holds no episodes. Give a store that does.")

    summaries, first = episodes.summaries(), episodes.load(0, images=False)
    layouts = {frozenset(each.items()) for each in episodes.shapes()}
    differing = {name for name, _ in frozenset.union(*layouts) - frozenset.intersection(*layouts)}
    essential = [x for x in differing if x.startswith(("view.", "measured.", "executed.vector"))]
    if essential or len({each.rate for each in summaries}) > 1:
        raise RollyardError(
            f"The episodes of {root} differ in {min(essential, default='their rate')}, and an "
            "export has one layout. Import each kind into a store of its own."
        )

    tasks, sources, licences = dict[str, None](), set(), set()
    for info in episodes.infos():
        tasks |= dict.fromkeys(goal.instruction for goal in info.case.goals)
        sources.add(info.credit or "Rollyard")
        licences.add(info.licence)
    note = ExportNote(
        store=store.digest,
        codec=codec,
        sources=tuple(sorted(sources)),
        licence="; ".join(sorted(licences)),
        mapping=mapping_of(first, naming),
    )
    uneven = (unquote(x.removeprefix("channel.")) for x in differing if x.startswith("channel."))
    text = store.licence_files().get(LICENCE_FILE, b"")
    return ExportPlan(root, summaries, [*tasks], first, note, frozenset(uneven), text)
