"""Finds or builds the Python that an environment runs in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.storage.files import writing_to


def named_python(python: str, source: str) -> str:
    """A program's path or name, or a virtual environment's folder."""
    path = Path(python).expanduser()
    path = path.absolute() if "/" in python else path
    found = shutil.which(path / "bin" / "python" if path.is_dir() else path)
    if not found:
        raise RollyardError(
            f"{source} names the Python '{python}', and this machine has no such program. "
            "Give the path of one that has the environment's packages."
        )
    return str(Path(found).absolute())  # to resolve a link would leave its virtual environment


def built_python(name: str, packages: tuple[str, ...], variable: str) -> str:
    """A virtual environment in the user's cache. Of several askers, the first one builds it."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rollyard", "pythons")
    folder = home / f"{name}-{stable_id(sys.version_info[:2], packages)[:8]}"
    python, ready = folder / "bin" / "python", folder / "ready"

    with writing_to(home):
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (ready.exists() and python.exists()):
                print(f"Installing {' '.join(packages)} in {folder}, once.", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                remedy = f"Install {' '.join(packages)} in any Python, and set {variable} to it."
                _uv(remedy, "venv", "--python", sys.executable, str(folder))
                _uv(remedy, "pip", "install", "--compile", "--python", str(python), *packages)
                ready.touch()
    return str(python)


def _uv(remedy: str, *arguments: str) -> None:
    from uv import find_uv_bin  # a host with no network brings its own Python, and may lack uv

    # It runs in "/", so that the settings of a project in the current folder do not apply.
    command = [find_uv_bin(), "--quiet", *arguments]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd="/"
    )
    if done.returncode:
        raise RollyardError(f"Cannot build a Python: {done.stderr.strip()[-600:]}\n{remedy}")
