"""Stored episodes as the beginnings of new rollouts."""

from collections.abc import Callable, Sequence

from rollyard.platform.core.case import Case, outside_trouble
from rollyard.platform.core.episode import Episode, Origin
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import Observation
from rollyard.platform.formats.control_rate import at_control_rate, seen_at
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location


class Starts:
    """One for each case of a store, but for those with troubles that come from outside."""

    def __init__(self, root: Location, size: Callable[[Case], int]) -> None:
        """`size` says how large the views of an imported robot are to be."""
        self._store, self._indexes = EpisodeStore(root), dict[str, int]()
        self.cases: list[Case] = []
        self.origin: Origin = "simulated"
        for index, info in enumerate(self._store.infos()):
            if info.case.id not in self._indexes and not outside_trouble(info.case):
                self._indexes[info.case.id], self.origin = index, info.made_in
                self.cases.append(seen_at(info.case, size(info.case)))

        # An imported store holds every split, and a model may have learned the train split's.
        self.cases.sort(key=lambda case: bool(case.scene.robot) and case.split == "train")
        if not self.cases:
            raise RollyardError(
                f"{root} has no episode that a world model can begin from. Give one with episodes "
                "in which nothing moves an object or hides a view."
            )

    def first_frames(self, cases: Sequence[Case]) -> list[Observation]:
        return [self._episode(case).observation(0) for case in cases]

    def _episode(self, case: Case) -> Episode:
        return at_control_rate(self._store[self._indexes[case.id]], case.scene.rig.image_size)
