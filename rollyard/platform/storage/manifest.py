"""What a stored folder is, and how it was made."""

import json
from importlib.metadata import distributions
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import DamageError, RollyardError
from rollyard.platform.storage.files import FileSum, read_record
from rollyard.platform.storage.location import Location
from rollyard.platform.version import __version__

type Kind = Literal["episodes", "shards", "checkpoint", "run", "calibration", "weights"]

FORMAT_VERSION = 2
FILE = "manifest.json"

_PACKAGES = {"mujoco", "robosuite", "numpy", "scipy", "zarr", "ray", "torch", "deepspeed"}


class Manifest(Config):
    format_version: int = FORMAT_VERSION
    kind: Kind
    command: str
    seed: int
    config: dict[str, Any]
    """The command's resolved config."""
    identity: dict[str, Any]
    """The settings that decide the content. A command that differs in any is refused."""
    at_default: tuple[str, ...] = Field((), exclude=True)
    """Dotted names of settings. An output that is older than one of them is taken to agree."""
    inputs: dict[str, str] = {}
    """Digests of what it was made from."""
    policies: dict[str, Any] = Field({}, exclude_if=lambda policies: not policies)
    """The fingerprint of each class or server that made its rollouts."""
    packages: dict[str, str] = {}
    files: dict[str, FileSum] = {}
    """Files outside the parts: objects, weights, results."""
    parts: tuple[str, ...] = ()
    """The parts at the end of the last command that finished."""
    finished: bool = False


def package_versions() -> dict[str, str]:
    found = (each for name in sorted(_PACKAGES) for each in islice(distributions(name=name), 1))
    return {"rollyard": __version__} | {each.name.lower(): each.version for each in found}


def read_manifest(root: Location) -> Manifest:
    file = root / FILE
    if not file.is_file():
        if (root / "parts").is_dir():
            raise DamageError(f"{file} is missing")
        state = f"has no {FILE}" if root.exists() else "does not exist"
        raise RollyardError(f"{root} {state}. Give a folder that a rollyard command wrote.")

    try:
        version = json.loads(file.read_bytes())["format_version"]
    except (ValueError, KeyError, TypeError):
        raise DamageError(f"{file} is altered") from None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RollyardError(
            f"{root} has format version {version}, and this Rollyard reads up to "
            f"{FORMAT_VERSION}. Upgrade Rollyard."
        )
    return read_record(Manifest, file)
