"""A demonstration's MJCF, made to read nothing but robosuite's own meshes and textures."""

import posixpath
from xml.etree import ElementTree

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.robots.panda import robosuite_assets

_ASSETS = "models/assets/"
_OUTSIDE = ("include", "extension", "plugin", "model", "attach")  # these load files or libraries


def confined(scene: str) -> str:
    try:
        root = ElementTree.fromstring(scene)
    except ElementTree.ParseError as error:
        raise RollyardError(f"its model_file is not valid XML ({error}). Restore it.") from None

    for element in root.iter():
        if (tag := element.tag.rpartition("}")[2]).lower() in _OUTSIDE:
            raise RollyardError(
                f"its model_file has <{tag}>, which could load other files. Take that out."
            )
        for name in ("meshdir", "texturedir", "assetdir", "strippath"):
            element.attrib.pop(name, None)
        for name in (each for each in element.attrib if each.startswith("file")):
            element.set(name, _asset(element.attrib[name]))
    return ElementTree.tostring(root, encoding="unicode")


def _asset(path: str) -> str:
    """The scene has the paths of the machine that it was recorded on."""
    _, found, name = posixpath.normpath(path.replace("\\", "/")).rpartition(_ASSETS)
    if not found or not (file := robosuite_assets() / name).is_file():
        raise RollyardError(
            f"its model_file needs {path}, which is none of robosuite 1.5's own files. Use "
            "demonstrations that were recorded with, or converted to, robosuite 1.5."
        )
    return str(file)
