"""`rollyard inspect` and `rollyard verify`"""

from pydantic import (
    BaseModel,
)

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import DamageError
from rollyard.platform.evaluation.rig_report import ATTEMPTS
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE
from rollyard.platform.storage.store import Store


class InspectConfig(Config):
    """Count and digest a store, shard set, checkpoint or run."""

    path: Location


class VerifyConfig(Config):
    """Read a store, shard set, checkpoint or run, and name any damage."""

    path: Location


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


class VerifyResult(BaseModel):
    ok: bool
    problems: list[str]


def verify(config: VerifyConfig) -> VerifyResult:
    problems = _problems(config.path)
    if (config.path / ATTEMPTS / FILE).is_file():
        problems += _problems(config.path / ATTEMPTS)
    return VerifyResult(ok=not problems, problems=problems)


def _problems(root: Location) -> list[str]:
    try:
        return Store(root).problems()
    except DamageError as error:
        return [str(error)]
