"""A checkpoint's account of what it has learned from. Reading it loads no torch."""

from collections.abc import Sequence
from pathlib import Path

from rollyard.models.card import REFERENCE, WEIGHTS
from rollyard.models.config import ModelKind
from rollyard.platform.records.exposure import EXPOSURE, Exposure
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store

# Those of the first release's checkpoints, by digest. A file inside one would change its digest,
# and so void every calibration and run of it.
SHIPPED = Path(__file__).parent / REFERENCE / "exposure"


def read_exposure(checkpoint: Location) -> Exposure:
    store = Store(checkpoint, "checkpoint")
    if EXPOSURE in store.manifest.files:
        return Exposure.from_parquet(store.read(EXPOSURE))
    if (shipped := SHIPPED / f"{store.digest}.parquet").is_file():
        return Exposure.from_parquet(shipped.read_bytes())
    return Exposure(complete=WEIGHTS not in store.manifest.files)


def exposure_file(kind: ModelKind, shards: Sequence[Location], init: Location | None) -> bytes:
    own = Exposure.of_shards([*map(Store, shards)], "records" if kind == "sys1" else "clips")
    return Exposure.union([own, read_exposure(init)] if init else [own]).to_parquet()
