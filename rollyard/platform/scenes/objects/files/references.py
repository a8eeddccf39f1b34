"""Finds the mesh, material or texture that a file names, wherever its publisher put it."""

import os
import re
from pathlib import Path

# Words that name a file's role or a scanner's output, and say nothing about the object.
_ROLE = re.compile(
    r"(assets?|base|clouds?|collisions?|convex|dae|glb|gltf|google|\d+k|images?|kinbody|materials?"
    r"|merged|mesh|meshes|mjcf|models?|nontextured|normali[sz]ed|obj|objects?|ply|poisson|raw|scan"
    r"|scene|sdf|simple|simplified|source|stl|textured?|textures|tsdf|untextured|urdf|visuals?)"
)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def is_role(name: str) -> bool:
    """As `meshes`, `google_16k` and `textured_simple` are, and `mug` is not."""
    return all(_ROLE.fullmatch(word) for word in words_of(name))


def find_file(reference: str, referrer: Path, root: Path) -> Path | None:
    """`reference` may be a `package://` or `model://` address, or a path on its author's machine.

    The search goes up to `root`, and from there down only into folders such as `textures`: another
    object's folder may hold a file of the same name.
    """
    path = Path(re.sub(r"^\w+://", "", reference.strip().strip('"')).replace("\\", "/"))
    if (exact := referrer.parent / path).is_file():
        return Path(os.path.normpath(exact))

    folders = [each for each in referrer.parents if each.is_relative_to(root)] or [referrer.parent]
    for start in range(path.is_absolute(), len(path.parts)):
        for folder in folders:
            if (found := folder.joinpath(*path.parts[start:])).is_file():
                return Path(os.path.normpath(found))
    return next(filter(None, (_below(each, path.name.lower()) for each in folders)), None)


def _below(top: Path, name: str) -> Path | None:
    for folder, inner, files in top.walk():
        inner[:] = sorted(filter(is_role, inner))
        for file in sorted(files):
            if file.lower() == name:
                return folder / file
    return None


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())
