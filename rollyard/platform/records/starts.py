"""Stored episodes as the beginnings of new rollouts."""

from collections.abc import Callable, Mapping

from rollyard.platform.core.case import Case, Domain
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import Observation
from rollyard.platform.records.exposure import Exposure
from rollyard.platform.records.resampling import Resampling
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location


class Starts:
    """One for each case of a store, but for those with disturbances that come from outside."""

    def __init__(
        self,
        root: Location,
        resampling: Callable[[Case], Resampling],
        learned: Exposure | None = None,
    ) -> None:
        """The first `unlearned` of its cases are those whose scenes are not `learned`."""
        self._store, self._indexes = EpisodeStore(root), dict[str, int]()
        self._resampling = resampling
        self.cases: list[Case] = []
        self.domain: Domain | None = "sim"
        seen = set()
        for index, info in enumerate(self._store.infos()):
            if info.case.id not in self._indexes and not info.case.disturbed_from_outside:
                self._indexes[info.case.id], self.domain = index, info.domain
                self.cases.append(resampling(info.case).case(info.case))
                if learned and learned.has_seen(info):
                    seen.add(info.case.id)

        # Then the train split, which a model that keeps no account may have learned.
        self.cases.sort(key=lambda case: (case.id in seen, case.split == "train"))
        self.unlearned = len(self.cases) - len(seen)
        if not self.cases:
            raise RollyardError(
                f"{root} has no episode that a world model can begin from. Give one with episodes "
                "in which nothing moves an object or hides a view."
            )

    def first_frames(self, cases: Mapping[int, Case]) -> dict[int, Observation]:
        return {slot: self._episode(case).observation(0) for slot, case in cases.items()}

    def _episode(self, case: Case) -> Episode:
        return self._resampling(case).episode(self._store[self._indexes[case.id]])
