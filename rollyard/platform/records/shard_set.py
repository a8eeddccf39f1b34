"""A finished `build`, as training reads it."""

from pydantic import Field

from rollyard.platform.config import Config
from rollyard.platform.contracts.imported import Body
from rollyard.platform.store.location import Location
from rollyard.platform.store.part import Part
from rollyard.platform.store.store import Store

DESCRIPTION = "shards.json"


class ShardsInfo(Config):
    views: tuple[str, ...]
    image_size: int
    clip_context: int
    clip_future: int
    data_tag: str
    """`S-sim` for simulated and general data alone; `S-mix` with real data added."""
    bodies: tuple[Body, ...] = Field((), exclude_if=lambda bodies: not bodies)
    """Of imported robots."""
    judged: tuple[str, ...] = Field((), exclude_if=lambda keys: not keys)
    """The keys of those whose episodes include successes and failures."""


class ShardSet:
    def __init__(self, root: Location) -> None:
        self.store = Store(root, "shards")
        self.store.require_finished()
        self.info = ShardsInfo.model_validate_json(self.store.read(DESCRIPTION))

    def parts_of(self, split: str) -> tuple[list[Part], list[Part]]:
        """Those with anything of the split: parts of episodes, and of general questions."""
        parts = [part for part in self.store.parts() if part.commit.counts.get(f"splits.{split}")]
        general = [part for part in parts if "records.G" in part.commit.counts]
        return [part for part in parts if part not in general], general

    def size_in_memory(self, part: Part) -> int:
        frames = sum(entry.frames for entry in part.commit.entries)
        return frames * len(self.info.views) * self.info.image_size**2 * 3
