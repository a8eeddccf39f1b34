"""Refuses a local path that the cluster's other nodes cannot see."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ray

from rollyard.actors.resources import on_node, working_nodes
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.files import write_atomically
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE

_REMEDY = "Give an s3:// URL, or a folder that every node mounts at the same path."


def require_shared(out: Location, inputs: Iterable[Location | None]) -> None:
    if isinstance(out, Path) and "runtime_resources" in out.parts:
        raise RollyardError(f"{out} is in the job's own folder, which Ray deletes. {_REMEDY}")

    here = ray.get_runtime_context().get_node_id()
    others = [each for each in working_nodes() if each["NodeID"] != here]
    paths = [each for each in (out, *inputs) if isinstance(each, Path)]
    if not (others and paths):
        return

    # Another node may have a folder of its own under the same name.
    mark = out / f".seen-{secrets.token_hex(8)}" if isinstance(out, Path) else None
    expected: list[tuple[Path, bytes | None]] = [(each, _look(each)) for each in paths]
    try:
        if mark:
            write_atomically(mark, b"")
            expected.append((mark, b""))
        look: Any = ray.remote(lambda: [_look(path) for path, _ in expected])
        asked = [look.options(**on_node(each["NodeID"])).remote() for each in others]
        for node, answer in zip(others, asked, strict=True):
            if not ray.wait([answer], timeout=60)[0]:
                ray.cancel(answer)  # the node has gone
                continue
            for (path, here_seen), seen in zip(expected, ray.get(answer), strict=True):
                if seen != here_seen:
                    raise RollyardError(
                        f"The node {node['NodeManagerAddress']} cannot see "
                        f"{out if path == mark else path}. {_REMEDY}"
                    )
    finally:
        if mark:
            mark.unlink(missing_ok=True)


def _look(path: Path) -> bytes | None:
    """A folder that Rollyard wrote is known by its manifest, and anything else by being there."""
    if (path / FILE).is_file():
        return (path / FILE).read_bytes()
    return b"" if path.exists() else None
