"""The one set of views that a shard set has."""

from collections.abc import Sequence

from rollyard.platform.core.case import Case
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.formats.control_rate import seen_at
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.store import Store

_USUAL_SIZE, _LARGEST_KEPT = 96, 256  # px


def shared_cameras(stores: Sequence[Store], size: int | None) -> tuple[tuple[str, ...], int]:
    """Imported frames are resized: to `size`, or else to that of the other stores."""
    firsts = ((store.root, next(EpisodeStore(store.root).infos(), None)) for store in stores)
    cases = {root: info.case for root, info in firsts if info}
    if not cases:
        raise RollyardError(f"{stores[0].root} holds no episodes. Collect some first.")
    fixed = [each.scene.rig.image_size for each in cases.values() if not each.scene.robot]
    if size and fixed and size != fixed[0]:
        raise RollyardError(
            f"--image-size is for imported frames, and other episodes here have {fixed[0]} px. "
            "Leave it out."
        )
    size = size or (fixed[0] if fixed else _kept_size([*cases.values()]))

    cameras = {}
    for root, case in cases.items():
        if not (rig := seen_at(case, size).scene.rig).cameras:
            raise RollyardError(f"{root} has no camera's frames. Import a data set that has some.")
        cameras[tuple(camera.name for camera in rig.cameras), rig.image_size] = root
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
        raise RollyardError(f"The stores' cameras differ: {found}. {remedy}")
    return next(iter(cameras))


def _kept_size(cases: Sequence[Case]) -> int:
    own = min(each.scene.rig.image_size for each in cases)
    return own if own % 16 == 0 and 32 <= own <= _LARGEST_KEPT else _USUAL_SIZE
