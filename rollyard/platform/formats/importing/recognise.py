"""Which format a path holds."""

from contextlib import suppress
from dataclasses import dataclass

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.formats.aloha.reader import AlohaReader
from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.formats.files.hdf5 import SIGNATURE, open_hdf5
from rollyard.platform.formats.files.tree import Folder, Tree, Zip
from rollyard.platform.formats.lerobot.layout import EXPORT, INFO
from rollyard.platform.formats.lerobot.reader import LeRobotReader
from rollyard.platform.formats.maniskill.reader import ManiSkillReader
from rollyard.platform.formats.reader import Reader
from rollyard.platform.formats.rlds import reader as rlds
from rollyard.platform.formats.robomimic.reader import RobomimicReader
from rollyard.platform.formats.zarr.reader import ENDS, ZarrReader
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE

_LICENCE_NAMES = {f"{x}{end}" for x in ("license", "licence") for end in ("", ".txt", ".md")}
_WRAPPERS = 2  # folders around the data set, as a zip or a download has them
_FORMATS = (
    "Give a LeRobot folder (with meta/info.json), an RLDS folder (with dataset_info.json), a "
    "robomimic, LIBERO, ALOHA or ManiSkill HDF5 file or a folder of them, or a diffusion_policy or "
    "UMI Zarr (with meta/episode_ends) as a folder or a zip. For any other layout, use "
    "rollyard.EpisodeWriter."
)


@dataclass(frozen=True)
class Recognised:
    reader: Reader
    licence_text: bytes = b""  # of a licence file within the path


def recognise(path: Location) -> Recognised:
    if path.is_dir():
        return _within(Folder(path), _WRAPPERS)
    if not path.is_file():
        raise RollyardError(f"{path} does not exist. {_FORMATS}")

    beside = Folder(path.parent)
    with beside.open(path.name) as stream:
        head = stream.read(len(SIGNATURE))
    if head.startswith(b"PK"):
        return _within(Zip(path), _WRAPPERS)
    if head == SIGNATURE or _is_hdf5(path.name):
        return Recognised(_hdf5_reader(beside, [path.name]))
    raise RollyardError(f"{path} is neither a zip nor an HDF5 file. {_FORMATS}")


def _within(tree: Tree, depth: int, licence: bytes = b"") -> Recognised:
    names = {k: stamp for k, stamp in tree.listing().items() if not k.startswith((".", "__MAC"))}
    if file := next((k for k in names if k.lower() in _LICENCE_NAMES and names[k]), None):
        licence = tree.read(file)

    if tree.has(INFO):
        return Recognised(LeRobotReader(tree), licence)
    if tree.has(rlds.INFO) and tree.has(rlds.FEATURES):
        return Recognised(rlds.RldsReader(tree), licence)
    if tree.listing(ENDS):
        return Recognised(ZarrReader(tree), licence)
    if files := [name for name, stamp in names.items() if stamp and _is_hdf5(name)]:
        return Recognised(_hdf5_reader(tree, files), licence)

    if tree.has(EXPORT):
        raise RollyardError(f"{tree.label()} is unfinished. Run its `rollyard export` again.")
    if tree.has(FILE):
        raise RollyardError(f"{tree.label()} is Rollyard's own, and needs no import.")
    folders = [name for name, stamp in names.items() if stamp is None]
    if depth and len(folders) == 1:
        return _within(tree.within(folders[0]), depth - 1, licence)
    held = f" It holds {', '.join([*names][:8])}." if names else " It is empty."
    raise RollyardError(f"{tree.label()} is no data set that Rollyard knows.{held} {_FORMATS}")


def _hdf5_reader(tree: Tree, files: list[str]) -> Reader:
    """By the first file that any reader knows. If there is none, robomimic's says what is wrong."""
    for name in files:
        with suppress(BadData), open_hdf5(tree, name) as file, reading(name):
            for kind in (RobomimicReader, AlohaReader, ManiSkillReader):
                if kind.knows(file):
                    return kind(tree, files)
    return RobomimicReader(tree, files)


def _is_hdf5(name: str) -> bool:
    return name.lower().endswith((".hdf5", ".h5"))
