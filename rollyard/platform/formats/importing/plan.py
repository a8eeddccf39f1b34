"""Decides, from a source's metadata alone, how it is imported. A mistake is refused here."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.mapping import UNKNOWN_LICENCE, DataMapping
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.formats.columns import parse_key
from rollyard.platform.formats.importing import advice
from rollyard.platform.formats.importing.assembly import has_commands
from rollyard.platform.formats.importing.importer import SKIP_ADVICE, ImportJob
from rollyard.platform.formats.importing.pictures import fitted
from rollyard.platform.formats.importing.recognise import recognise
from rollyard.platform.formats.reader import Contents
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config

_PART_BYTES = 256 << 20
_PART_EPISODES = 64


class ImportSettings(Config):
    path: Location
    """A LeRobot or RLDS folder; a robomimic, LIBERO, ALOHA or ManiSkill HDF5 file, or a folder of
    them; or a diffusion_policy or UMI Zarr, as a folder or a zip."""
    fps: float | None = Field(None, ge=1, le=1000)
    """The frame rate, for a source that does not state it."""
    mapping: Location | None = None
    """A YAML file that says what the columns mean."""
    skip_bad: bool = False
    """Go on past damaged episodes, and list them."""
    splits: dict[Split, NonNegativeFloat] = {}
    """Each episode's chances, such as train=8,dev=1,test=1. By default, the source's own."""
    seed: int = 0
    """Of the splits."""
    image_size: int | None = Field(None, ge=16)
    """Shrink frames until no side is longer. By default they are kept as they are."""
    source: str | None = Field(None, min_length=1)
    """The data set's name, for records and reports. By default, the path's."""
    licence: str | None = Field(None, min_length=1)
    """By default, what the source states."""
    restore: bool = True
    """Of Rollyard's own export, also bring back what its format has no place for."""

    @model_validator(mode="after")
    def _has_a_share(self) -> Self:
        if self.splits and not any(self.splits.values()):
            raise ValueError("--splits needs a share above 0")
        return self


@dataclass(frozen=True)
class ImportPlan:
    job: ImportJob
    contents: Contents
    licence_text: bytes

    @property
    def per_part(self) -> int:
        """A worker holds one part in memory, whatever the size of the source."""
        sizes = np.array([place.frames for place in self.job.places]) * self.job.row_bytes + 1.0
        fitting = min(_PART_BYTES / sizes.mean(), 4 * _PART_BYTES / sizes.max())
        return int(np.clip(fitting, 1, _PART_EPISODES))

    @property
    def digest(self) -> str:
        """Of the list of episodes. Their files are known by the stamps that each part keeps."""
        listed = [(place.name, place.frames) for place in self.job.places]
        stated = {"names"} - self.job.given.model_fields_set  # which change no number
        mapping = self.job.mapping.model_dump(mode="json", exclude=stated)
        return stable_id(listed, mapping, self.job.splits)

    @property
    def warnings(self) -> list[str]:
        contents, found = self.contents, [*self.contents.warnings]
        if self.job.licence == UNKNOWN_LICENCE:
            found.append("The source states no licence. Give it with --licence.")
        if contents.left_out:
            found.append(f"These are not imported: {', '.join(contents.left_out)}.")
        used = {camera.key for camera in self.job.mapping.cameras.values()}
        if unused := [
            key for key in contents.cameras if key not in {*used, self.job.mapping.reference}
        ]:
            found.append(
                f"These pictures are not imported: {', '.join(unused)}. If one shows colours, name "
                "it under `cameras` in a mapping."
            )
        if numbers := [k for k, shape in contents.columns.items() if _may_be_pictures(k, shape)]:
            found.append(f"These are kept as numbers, and are no cameras: {', '.join(numbers)}.")
        if not used:
            found.append(
                "The episodes have no camera, so no model can be trained on them. For robosuite's "
                "raw demonstrations, draw the frames with robomimic's dataset_states_to_obs.py, "
                "and for ManiSkill's with its replay_trajectory."
            )
        if not has_commands(self.job.mapping):
            found.append(
                "No column is known to hold commands, so the measured motion stands in for them. "
                + advice.for_actions(contents.columns)
            )
        return found


def plan_import(settings: ImportSettings) -> ImportPlan:
    given = load_config(
        DataMapping, settings.mapping, {"fps": settings.fps} if settings.fps else {}
    )
    found = recognise(settings.path)
    contents = found.reader.contents()
    if contents.unreadable and not settings.skip_bad:
        raise RollyardError("\n".join([*contents.unreadable.values(), SKIP_ADVICE]))
    if not contents.places:
        raise RollyardError(f"{settings.path} holds no episodes. Check the path.")

    mapping = contents.stated.under(given)
    _require_rate(contents.stated.fps, mapping.fps, settings)
    _require_known(mapping, contents, settings)

    sizes = (fitted(contents.cameras[x.key], settings.image_size) for x in mapping.cameras.values())
    numbers = sum(map(math.prod, contents.columns.values()))
    title = found.licence_text.decode(errors="replace").strip().partition("\n")[0].strip("# \r")
    changed = given.model_fields_set - {"fps"} or settings.splits or settings.image_size
    job = ImportJob(
        reader=found.reader,
        format=contents.format,
        places=contents.places,
        stated=contents.stated,
        given=given,
        source=settings.source or contents.name or _name_of(settings.path.name),
        licence=settings.licence or contents.licence or title[:100] or UNKNOWN_LICENCE,
        row_bytes=3 * sum(map(math.prod, sizes)) + 8 * numbers,
        image_size=settings.image_size,
        restore=settings.restore and not changed,
        skip_bad=settings.skip_bad,
        splits=settings.splits,
        seed=settings.seed,
    )
    return ImportPlan(job, contents, found.licence_text)


def _may_be_pictures(name: str, shape: tuple[int, ...]) -> bool:
    """Depth, grey, stacked or encoded ones."""
    is_grid = sum(size >= 8 for size in shape) >= 2
    return is_grid or (math.prod(shape) > 256 and bool(re.search("image|rgb|cam|jpe?g", name)))


def _name_of(name: str) -> str:
    """The same for a folder and for its zip."""
    while (path := PurePath(name)).suffix.lower() in (".zip", ".zarr", ".hdf5", ".h5"):
        name = path.stem
    return name


def _require_rate(stated: float | None, used: float | None, settings: ImportSettings) -> None:
    if not used:
        raise RollyardError(f"{settings.path} does not state its frame rate. {advice.RATE}")
    if stated and not math.isclose(stated, used, rel_tol=1e-6):
        raise RollyardError(
            f"{settings.path} states {stated:g} frames a second, not {used:g}. Leave the rate "
            "out: an import keeps every frame, and `build` aligns them by time."
        )


def _require_known(mapping: DataMapping, contents: Contents, settings: ImportSettings) -> None:
    where = f"{settings.mapping} does not fit {settings.path}." if settings.mapping else ""
    for key in filter(None, (*(each.key for each in mapping.cameras.values()), mapping.reference)):
        if key not in contents.cameras:
            problem = unknown_name("camera", key, contents.cameras)
            raise RollyardError(f"{where or f'{settings.path} lacks a camera.'} {problem}")
    for key in mapping.column_keys:
        if (name := parse_key(key, contents.columns)[0]) not in contents.columns:
            problem = unknown_name("column", name, contents.columns)
            raise RollyardError(f"{where or f'{settings.path} lacks a column.'} {problem}")
