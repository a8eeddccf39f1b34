"""`rollyard inspect`"""

from pydantic import BaseModel

from rollyard.pipelines.configs.data import InspectConfig
from rollyard.platform.store.store import Store


class InspectResult(BaseModel):
    kind: str
    format_version: int
    finished: bool
    episodes: int
    frames: int
    parts: int
    digest: str
    state_digest: str
    counts: dict[str, int]


def inspect(config: InspectConfig) -> InspectResult:
    """Reads the commits alone, so it is quick at any size. `verify` reads the data."""
    store = Store(config.path)
    return InspectResult(
        kind=store.manifest.kind,
        format_version=store.manifest.format_version,
        finished=store.manifest.finished,
        episodes=sum(entry.frames > 0 for entry in store.entries),
        frames=sum(entry.frames for entry in store.entries),
        parts=len(store.commits),
        digest=store.digest,
        state_digest=store.state_digest,
        counts=dict(sorted(store.counts.items())),
    )
