"""What a LeRobot data set says of itself in `meta/info.json`, and where its files lie."""

import json
import re
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.formats.files.bad_data import reading
from rollyard.platform.formats.files.tree import Tree

INFO = "meta/info.json"
# Rollyard's own, which lerobot does not read.
EXPORT = "rollyard/export.json"
REMAINDERS = "rollyard/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"

_FIELD = re.compile(r"\{(\w+)(?::0(\d)d)?\}")


class Feature(BaseModel):
    dtype: str
    shape: tuple[int | None, ...] | None = None
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None  # what early releases called `info`

    @property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(size or 0 for size in self.shape or ())

    @property
    def number_names(self) -> tuple[str, ...]:
        """Empty unless each number has one. Older releases group them, as `{"motors": [...]}`."""
        groups = self.names.values() if isinstance(self.names, dict) else [self.names]
        names = [name for group in groups if isinstance(group, list) for name in group]
        fits = self.row_shape == (len(names),) and all(isinstance(x, str) for x in names)
        return tuple(names) if fits else ()

    @property
    def is_camera(self) -> bool:
        """Depth is stored as a camera is, and is none."""
        facts = (self.video_info or {}) | (self.info or {})
        is_depth = facts.get("is_depth_map") or facts.get("video.is_depth_map")
        return self.dtype in ("video", "image") and not is_depth

    @property
    def is_numbers(self) -> bool:
        return re.fullmatch(r"bool|double|(float|u?int)\d*", self.dtype) is not None


class Info(BaseModel):
    codebase_version: str
    robot_type: str | None = None
    fps: float = Field(ge=1, le=1000)
    chunks_size: PositiveInt = 1000
    total_episodes: int | None = None
    splits: dict[str, Any] | None = None
    data_path: str
    video_path: str | None = None
    features: dict[str, Feature]

    @property
    def is_v3(self) -> bool:
        """By where its files lie, since people edit the version to get past lerobot's check."""
        return "{file_index" in self.data_path


def read_info(tree: Tree) -> Info:
    label = tree.label(INFO)
    with reading(label):
        values = json.loads(tree.read(INFO))
    try:
        info = Info.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise RollyardError(f"{label} is not LeRobot's: {place}: {first['msg']}.") from None
    if not info.codebase_version.removeprefix("v").startswith(("2", "3")):
        raise RollyardError(
            f"{label} is of LeRobot {info.codebase_version}, and Rollyard reads v2 and v3. "
            "Convert it with lerobot's scripts."
        )
    return info


def filled(template: str, **values: int | str) -> str:
    """Not by `str.format`, which would let a template reach into its arguments."""
    unknown = {found[1] for found in _FIELD.finditer(template)} - values.keys()
    if unknown or "{" in _FIELD.sub("", template):
        raise RollyardError(
            f"{INFO} has the path {template!r}. Use only the fields {', '.join(values)}, as "
            "{name} or {name:03d}."
        )
    return _FIELD.sub(lambda found: str(values[found[1]]).zfill(int(found[2] or 0)), template)


def files_like(template: str, tree: Tree) -> dict[str, dict[str, str]]:
    """The files whose names fit a template, each with what its fields stand for."""
    fields, pattern, done = list[str](), "", 0
    for found in _FIELD.finditer(template):
        pattern += re.escape(template[done : found.start()])
        pattern += "([^/]+)" if found[1] == "video_key" else r"(\d+)"
        fields, done = [*fields, found[1]], found.end()
    fits = re.compile(pattern + re.escape(template[done:])).fullmatch

    folder = template.partition("{")[0].rpartition("/")[0]
    names = tree.walk(folder, template.removeprefix(f"{folder}/").count("/"))
    return {x: dict(zip(fields, fit.groups(), strict=True)) for x in names if (fit := fits(x))}
