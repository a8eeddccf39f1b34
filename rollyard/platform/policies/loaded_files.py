"""The files that the process of a user's class reads: its own modules, settings and weights."""

import os
import re
import sys
import time
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from stat import S_ISREG
from threading import Lock

from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.storage.digest import digest_file

UNSEEN = "this system does not let Rollyard see which files it reads"

_TOOLS = (
    f"{Path(__file__).parents[2]}/",
    *(f"{root}/{name}/" for root in (sys.prefix, sys.base_prefix) for name in ("bin", "lib")),
)
# What belongs to the machine, and what libraries keep for themselves.
_NOT_THE_POLICY = re.compile(
    r"^/(proc|sys|dev(?!/shm/)|etc|s?bin|lib\w*|run/(?!media)\w+|var/cache/fontconfig|opt/(cuda|rocm)[^/]*"
    r"|usr/(local/)?(s?bin|lib\w*|include|share/(fonts|locale|zoneinfo|glvnd|vulkan|drirc.d)"
    r"|cuda[^/]*|nvidia))/"
    r"|/(\.nv|\.triton|torchinductor_[^/]*|mesa_shader_cache\w*|__pycache__|[^/]*\.(egg|dist)-info"
    r"|\.(cache|config)/(matplotlib|fontconfig|torch/kernels))/"
    r"|/lib[^/]*\.so\.[\d.]+$|\.(lock|pem)$|/pyvenv\.cfg$|/huggingface/(stored_)?tokens?$"
)
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python3[.\d]*)/")
_WEIGHTS = (".safetensors", ".pt", ".ckpt", ".onnx", ".gguf", ".tflite", ".msgpack")

type _Stamp = tuple[int, int, int, int]  # inode, size, and the times of the last changes


class LoadedFiles:
    """An Observer of one process."""

    def __init__(self, module: str, folder: Path, began: float) -> None:
        """Paths within `folder` are given from there. `began` is when the policy was first made."""
        self.watching = True
        self._package = re.compile(rf"-packages/{re.escape(module.partition('.')[0])}[./]")
        self._folder, self._began = folder.resolve(), began
        self._lock = Lock()
        self._fresh: dict[Path, _Stamp] = {}  # opened since the last look
        self._stamps: dict[Path, _Stamp] = {}
        self._written: set[Path] = set()
        self._unknown = ""
        self._known: Fingerprint | None = None

    def opened(self, path: str, flags: int) -> None:
        if path.endswith(".pyc"):
            with suppress(ValueError):
                path = source_from_cache(path)
        if flags & (os.O_DIRECTORY | os.O_PATH) or not self._is_own(os.path.normpath(path)):
            return

        file = Path(path)
        stamp = _stamp(file)
        # `numpy.memmap` opens weights for writing too, and writes nothing.
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND) or (flags & os.O_CREAT and not stamp):
            with self._lock:
                self._written.add(file)
                if self._fresh.pop(file, None) or self._stamps.pop(file, None):
                    self._unknown = f"it rewrites {self._name(file)}, which it also reads"
        elif stamp and file not in self._written:
            with self._lock:
                self._fresh.setdefault(file, stamp)

    def connected(self) -> None:
        self._unknown = "it calls a server, whose answers Rollyard cannot see"

    def missed(self) -> None:
        self._unknown = UNSEEN

    def look(self, process: int) -> Fingerprint:
        """Call it once the class is made, and after each batch."""
        with self._lock:
            fresh, self._fresh = self._fresh, {}
            earlier = dict(self._stamps)
            self._stamps |= fresh
        # A file that has only been copied into memory may change, and the policy stays the same.
        altered = {file: now for file, then in earlier.items() if (now := _stamp(file)) != then}
        held = _held_by(process) if altered else set()
        fresh |= {file: now for file, now in altered.items() if now and file.resolve() in held}

        known = self._known or Fingerprint()
        files, doubt = {}, known.doubt
        for file, stamp in fresh.items():
            if stamp != earlier.get(file) and (digest := _digest(file, stamp)):
                files[self._name(file)], self._stamps[file] = digest, stamp
                if file not in earlier and self._is_late(file, stamp):
                    doubt = f"it loads {self._name(file)}, which is newer than this command"

        if files or not self._known or self._unknown != known.unknown:
            self._known = Fingerprint(
                files=known.files | files,
                at_start=known.at_start if self._known else tuple(sorted({*files.values()})),
                unknown=self._unknown,
                doubt=doubt,
            )
        return self._known

    def digests(self, names: list[str]) -> dict[str, str]:
        files = {name: self._folder / name for name in names}
        return {name: digest_file(file) for name, file in files.items() if file.is_file()}

    def _is_own(self, path: str) -> bool:
        if path.endswith(_WEIGHTS):
            return True
        if _INSTALLED.search(path):
            return bool(self._package.search(path)) and "/__pycache__/" not in path
        return not (path.startswith(_TOOLS) or _NOT_THE_POLICY.search(path))

    def _is_late(self, file: Path, stamp: _Stamp) -> bool:
        """A download of its own takes its final name by being renamed, which is not seen."""
        if not self._began < stamp[2] / 1e9 <= time.time():
            return False
        with self._lock:
            return file.resolve().parent not in {
                each.parent for each in self._written if not each.exists()
            }

    def _name(self, file: Path) -> str:
        return str(file.relative_to(self._folder) if file.is_relative_to(self._folder) else file)


def _stamp(file: Path) -> _Stamp | None:
    try:
        found = file.stat()
    except OSError:
        return None
    stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return stamp if S_ISREG(found.st_mode) else None


def _digest(file: Path, stamp: _Stamp) -> str | None:
    """One that matches no other, if the file is no longer as it was opened."""
    try:
        digest = digest_file(file)
    except OSError:
        return None
    return digest if (_stamp(file) or stamp)[:3] == stamp[:3] else f"{digest} after {stamp}"


def _held_by(process: int) -> set[Path]:
    """Files that are mapped or open. One that has been replaced is no longer among them."""
    try:
        links = [str(each.readlink()) for each in Path(f"/proc/{process}/fd").iterdir()]
        maps = Path(f"/proc/{process}/maps").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return set()
    return {*map(Path, links), *(Path(line.split(maxsplit=5)[-1]) for line in maps)}
