"""The user's objects that go with episodes from several stores."""

from collections.abc import Collection, Mapping
from pathlib import PurePath

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store


def merged_objects(shown: Mapping[Location, Collection[str]]) -> dict[str, bytes]:
    """`shown` names the objects in each store's scenes. A name must mean one thing in all."""
    files, first_seen = dict[str, bytes](), dict[str, tuple[Location, bytes | None]]()
    for root, names in shown.items():
        own = {PurePath(file).stem: (file, x) for file, x in Store(root).object_files().items()}
        for name in sorted(names):
            file, content = own.get(name, ("", None))  # without a file, it is built in
            other, earlier = first_seen.setdefault(name, (root, content))
            if earlier != content:
                raise RollyardError(
                    f"{other} and {root} have different objects that are both named {name}. Keep "
                    "them in separate stores, or rename the object and collect again."
                )
            if content is not None:
                files[file] = content
    return files
