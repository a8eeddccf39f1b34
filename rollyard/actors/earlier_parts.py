"""What a run already holds, when policies are added to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rollyard.platform.core.episode import Episode
from rollyard.platform.storage.episodes import episodes_in
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Commit, Part


@dataclass(frozen=True)
class Earlier:
    """The parts of a run that the job's policies are added to."""

    commits: Mapping[int, Commit]  # by their first unit
    order: Sequence[str]  # of all the policies

    def joined(
        self, store: Location, units: range, new: Mapping[str, list[Episode]]
    ) -> tuple[dict[str, list[Episode]], Counter[str]]:
        """Every policy's episodes, and the part's other counts."""
        commit = self.commits[units.start]
        old = episodes_in(Part(store, commit))
        made = {
            x: new.get(x) or [each for each in old if each.info.policy == x] for x in self.order
        }
        return made, Counter(
            {k: v for k, v in commit.counts.items() if not k.startswith("outcome.")}
        )
