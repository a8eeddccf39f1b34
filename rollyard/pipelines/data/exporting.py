"""`rollyard export`"""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from rollyard.actors.resources import available, require_cpu
from rollyard.actors.session import ray_session
from rollyard.actors.shared_paths import require_shared
from rollyard.actors.task_stream import stream_tasks
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.config import OneOrMany
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import progress_bar, warn
from rollyard.platform.formats.exporting.flat import LEROBOT, ROBOMIMIC
from rollyard.platform.formats.exporting.note import read_note, require_same
from rollyard.platform.formats.exporting.plan import ExportPlan, plan_export
from rollyard.platform.formats.files.video import Codec, pixel_format
from rollyard.platform.formats.lerobot.layout import EXPORT, INFO
from rollyard.platform.formats.lerobot.meta import finish_lerobot
from rollyard.platform.formats.lerobot.writer import LeRobotWriter
from rollyard.platform.formats.robomimic.action_scaling import OFFSET, SCALE, UNSCALED
from rollyard.platform.formats.robomimic.writer import note_in, write_robomimic
from rollyard.platform.storage.files import drafted_path, write_atomically, writing_to
from rollyard.platform.storage.location import Location, children
from rollyard.platform.storage.lock import sole_file_writer, sole_writer
from rollyard.platform.storage.pace import paced


class ExportConfig(RayConfig):
    """Export episodes, with their outcomes and kinds of failure, for other tools."""

    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Episodes, failures or runs, to be merged."""
    format: Literal["lerobot", "robomimic"]
    out: Location
    """The folder to write or finish; for robomimic, the file."""
    codec: Codec = "h264"
    """Of LeRobot's videos."""

    @model_validator(mode="before")
    @classmethod
    def _takes_one_store(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and "store" in values:
            others = {key: value for key, value in values.items() if key != "store"}
            return {"stores": values["store"], **others}
        return values

    @property
    def store(self) -> Location:
        """The first. A config may name a single store by this key too."""
        return self.stores[0]

    @model_validator(mode="after")
    def _has_video(self) -> Self:
        if self.format == "robomimic" and self.codec != "h264":
            raise ValueError("robomimic's frames are lossless. Leave --codec out.")
        return self


class ExportResult(BaseModel):
    episodes: int
    frames: int
    outcomes: dict[str, int]
    licence: str
    out: Location


def export(config: ExportConfig) -> ExportResult:
    if config.format == "lerobot":
        plan = plan_export(config.stores, LEROBOT, config.codec)
        _export_lerobot(plan, config)
    else:
        plan = plan_export(config.stores, ROBOMIMIC, None)
        _export_robomimic(plan, config.out)
    return ExportResult(
        episodes=len(plan.episodes),
        frames=plan.frames,
        outcomes=plan.outcomes,
        licence=plan.note.licence,
        out=config.out,
    )


def _export_lerobot(plan: ExportPlan, config: ExportConfig) -> None:
    out, sizes = config.out, plan.pictures.values()
    if config.codec == "av1" and any(pixel_format(each) != "yuv420p" for each in sizes):
        raise RollyardError("AV1 needs frames with even sides. Use --codec h264.")
    with writing_to(out):
        used = out.is_file() or any(not each.name.startswith(".") for each in children(out))
    if used and not (out / EXPORT).is_file():
        raise RollyardError(f"{out} holds other files. Choose a new or empty --out.")

    with sole_writer(out) as confirm:
        if (note := out / EXPORT).is_file():
            require_same(read_note(note.read_bytes(), str(note)), plan.note, out)
        write_atomically(note, plan.note.model_dump_json(indent=1).encode())

        writer = LeRobotWriter(plan, out, config.codec)
        missing = [i for i in range(len(writer.batches)) if not writer.index_file(i).is_file()]
        if missing:
            _write_batches(writer, missing, config)
        if missing or not (out / INFO).is_file():
            confirm()
            finish_lerobot(writer)
    if plan.uneven:
        warn(
            f"These differ in shape, and are no LeRobot features: {', '.join(sorted(plan.uneven))}."
        )


def _write_batches(writer: LeRobotWriter, missing: list[int], config: ExportConfig) -> None:
    total = len(writer.plan.episodes)
    done = total - sum(len(writer.batches[batch]) for batch in missing)
    with (
        ray_session(config.address),
        progress_bar("export", total, done) as bar,
        paced(config.out, "export", total, done, bar) as advance,
    ):
        require_cpu()
        require_shared(config.out, config.stores)
        work, workers = [range(i, i + 1) for i in missing], config.workers or available("CPU")
        for count in stream_tasks("export", partial(_write_batch, writer), work, max(workers, 1)):
            advance(int(count))


def _write_batch(writer: LeRobotWriter, batch: range) -> str:
    writer.write(batch.start)
    return str(len(writer.batches[batch.start]))


def _export_robomimic(plan: ExportPlan, out: Location) -> None:
    """HDF5 takes one writer, so this needs no Ray. The file appears whole or not at all."""
    if out.is_dir():
        raise RollyardError(f"{out} is a folder. Give --out a file, such as {out / 'demos.hdf5'}.")
    with sole_file_writer(out) as confirm:
        if out.is_file():
            require_same(note_in(out), plan.note, out)
            return
        with drafted_path(out) as draft, progress_bar("export", len(plan.episodes)) as advance:
            scaling = write_robomimic(plan, draft, advance)
            confirm()
    if scaling:
        warn(
            f"robomimic needs actions from -1 to 1, so `actions` is fitted to that range, and "
            f"`{UNSCALED}` has the true ones. A robot takes `action * {SCALE} + {OFFSET}`, by "
            "those attributes of the group `data`."
        )
