"""Which files of a folder are objects, and what each is called.

Downloads hold an object in several forms and pieces, often under names such as `model.obj`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from rollyard.platform.scenes.objects.files.mjcf import mjcf_parts
from rollyard.platform.scenes.objects.files.references import is_role, words_of
from rollyard.platform.scenes.objects.files.urdf import urdf_parts

_MODELS = ("mjcf", "urdf", "sdf")
# Of an object's several forms, the earliest here is used.
_READ = (*_MODELS, "obj", "glb", "gltf", "dae", "ply", "stl", "off")
_NOT_READ = (
    *("3ds", "3mf", "abc", "blend", "fbx", "iges", "igs", "kinbody", "max", "msh", "pcd", "sldprt"),
    *("step", "stp", "usd", "usda", "usdc", "usdz", "vtk", "wrl", "x3d", "xacro", "xyz"),
)
_ARCHIVES = ("7z", "bz2", "gz", "rar", "tar", "tgz", "xz", "zip")
_FORMATS = (*_READ, *_NOT_READ, *_ARCHIVES)
_XML_ROOTS = {"mujoco": "mjcf", "robot": "urdf", "sdf": "sdf", "kinbody": "kinbody"}
_PIECE = re.compile(r"(^|[_.-])(coacd|vhacd|collisions?)([_-]?\d+)?$", re.IGNORECASE)
_FORM = re.compile(r"[_.-](visual|(non|un)?textured)$", re.IGNORECASE)

FORMATS = "MJCF, URDF, SDF, OBJ, STL, PLY, GLB, glTF or DAE"


def format_of(file: Path) -> str:
    """By its suffix, or for XML by its first tag."""
    suffix = file.suffix[1:].lower()
    if suffix != "xml" or not file.is_file():
        return suffix
    text = re.sub(r"(?s)<!--.*?-->", "", file.read_text("utf-8-sig", "replace"))
    tag = re.search(r"<(\w+)", text)
    return _XML_ROOTS.get(tag[1].lower(), "xml") if tag else "mjcf"


def find_objects(root: Path, warn: Callable[[Path, str], None]) -> list[tuple[str, Path]]:
    """(name, file) pairs. Any other model is a part or a form of these, or gets a warning."""
    formats = {file: kind for file in _files(root) if (kind := format_of(file)) in _FORMATS}
    parts, owners = set[Path](), dict[Path, Path]()
    for file, kind in formats.items():
        if kind == "mjcf":
            own = mjcf_parts(file)
            parts.update(own)
            owners |= {each.parent: file for each in (file, *own) if each.parent != root}
        elif kind in ("urdf", "sdf"):
            parts.update(urdf_parts(file, root))

    groups = defaultdict[tuple[Path, str], list[Path]](list)
    for file in formats:
        groups[_home(file, root), _name(_label(file, root))].append(file)

    found = []
    for group in groups.values():
        if not (free := [each for each in group if each not in parts]):
            continue
        best = min(free, key=lambda x: (_is_piece(x, root), _FORMATS.index(formats[x]), _rank(x)))
        kind, owner = formats[best], next((owners[x] for x in best.parents if x in owners), None)
        if kind not in _MODELS and len(free) < len(group):
            _name_copies(free, next(each for each in group if each in parts), root, warn)
        elif kind in _ARCHIVES:
            warn(best, "it is an archive, and is left out. Unpack it.")
        elif kind in _NOT_READ:
            warn(best, f"its format is not read, so it is left out. Export it as {FORMATS}.")
        elif _is_piece(best, root):
            warn(best, "it seems to be a collision mesh, and is left out. Rename it if it is not.")
        elif owner and kind not in _MODELS:
            warn(best, f"it lies among the parts of {owner.name}, and is left out. Move it away.")
        else:
            found.append(best)
            _name_copies(free, best, root, warn)

    # A folder that holds one object has its name, as in `Lemon/scan_07.obj`.
    tops = Counter(file.relative_to(root).parts[0] for file in found)
    named = []
    for file in sorted(found):
        top, label = file.relative_to(root).parts[0], _label(file, root)
        by_top = file.parent != root and tops[top] == 1 and not is_role(top)
        named.append((_name(top if by_top and not is_role(_stem(file)) else label), file))
    return named


def _files(root: Path) -> Iterator[Path]:
    for folder, inner, files in root.walk(follow_symlinks=True):
        above = {each.resolve() for each in (folder, *folder.parents)}  # a link to one is a loop
        inner[:] = sorted(x for x in inner if x[0] != "." and (folder / x).resolve() not in above)
        yield from (folder / name for name in sorted(files) if name[0] != ".")


def _home(file: Path, root: Path) -> Path:
    """The nearest folder whose name could be an object's."""
    return next(each for each in file.parents if each == root or not is_role(each.name))


def _stem(file: Path) -> str:
    return _FORM.sub("", _PIECE.sub("", file.stem))


def _label(file: Path, root: Path) -> str:
    home, stem = _home(file, root), _stem(file)
    in_collision_folder = file.parent != root and _PIECE.search(file.parent.name)
    by_home = is_role(stem) or (in_collision_folder and re.search(r"\d$", stem))
    return home.name if by_home else stem


def _name(label: str) -> str:
    return re.sub(r"^\d+_(?=\D)", "", "_".join(words_of(label))) or "object"


def _is_piece(file: Path, root: Path) -> bool:
    *folders, _ = file.relative_to(root).parts
    return any(_PIECE.search(name) for name in (file.stem, *folders[-1:]))


def _rank(file: Path) -> tuple[bool, Path]:
    """Among files of one format, a textured one comes first."""
    return "textured" not in words_of(file.stem), file


def _name_copies(
    files: list[Path], used: Path, root: Path, warn: Callable[[Path, str], None]
) -> None:
    """Those whose own names do not show that they are forms of the file that is used."""
    for file in files:
        marked = re.search(r"textured|kinbody|visual|cloud", file.stem.lower())
        if not (marked or _stem(file) == _stem(used) or _is_piece(file, root)):
            warn(file, f"it is taken for a copy of {used.name}. Rename it if it is not.")
