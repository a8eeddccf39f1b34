"""What an outside format has no place for, so that an export comes back as it left."""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from rollyard.platform.core.episode import Conduct, Episode, EpisodeInfo, Outcome, ViewTrack
from rollyard.platform.core.task import known_outcomes
from rollyard.platform.formats.exporting.flat import Naming, columns_of, rows_of
from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.storage import format1
from rollyard.platform.storage.digest import digest_arrays
from rollyard.platform.storage.episodes import arrays_of, episode_from

_HEADER = "header"


class _Header(BaseModel):
    info: str  # as JSON, which the digest covers
    conduct: Conduct
    channels: tuple[str, ...]  # in their order, which safetensors does not keep
    digest: str


def remainder_of(episode: Episode) -> bytes:
    """Every array but the frames, as safetensors. The cameras' times are those of the rows."""
    views = {
        name: ViewTrack(view.times[rows_of(view, episode.times)], view.frames)
        for name, view in episode.views.items()
    }
    arrays = {
        name: np.ascontiguousarray(each)
        for name, each in arrays_of(replace(episode, views=views)).items()
        if not name.startswith("view.")
    }
    info = episode.info.model_dump_json()
    own = {"info": info, "conduct": episode.conduct, "channels": tuple(episode.channels)}
    header = (
        _Header.model_validate(own | {"digest": digest_arrays(info, arrays)})
        .model_dump_json()
        .encode()
    )
    return safetensors.numpy.save(arrays | {_HEADER: np.frombuffer(header, np.uint8)})


def restored(read: Episode, remainder: bytes, naming: Naming, file: str) -> Episode:
    """`read` is the episode as the format's own files have it, and gives the frames."""
    edited = BadData(
        f"{file} has been changed since Rollyard exported it. To import it as it is now, add "
        "--no-restore."
    )
    with reading(f"The remainder of {file}"):
        arrays = safetensors.numpy.load(remainder)
        header = _Header.model_validate_json(format1.export_header(arrays.pop(_HEADER).tobytes()))
        if digest_arrays(header.info, arrays) != header.digest:
            raise ValueError("its digest does not match")

        frames = {f"view.{name}": view.frames for name, view in read.views.items()}
        shapes = {name: each.shape for name, each in frames.items()}
        info = EpisodeInfo.model_validate(format1.episode_info(json.loads(header.info), shapes))
        episode = episode_from(arrays | frames, info, header.conduct)
        episode = replace(episode, channels={k: episode.channels[k] for k in header.channels})
        whole = all(len(view.frames) == len(episode) for view in read.views.values())
        if not (whole and _agree(columns_of(episode, naming), read.channels, naming)):
            raise edited
    if _words(episode.info) - _words(read.info) and len(episode.info.case.goals) == 1:
        raise edited
    if read.info.outcome != (info.outcome if info.outcome in known_outcomes() else Outcome.FAILED):
        raise edited
    views = {name: _each_once(view) for name, view in episode.views.items()}
    return replace(episode, info=_as_imported(info, read.info), views=views)


def _each_once(view: ViewTrack) -> ViewTrack:
    """An export repeats a frame in each row that has none of its own."""
    times, firsts = np.unique(view.times, return_index=True)
    return view if len(times) == len(view.times) else ViewTrack(times, view.frames[firsts])


def _agree(
    written: Mapping[str, np.ndarray], found: Mapping[str, np.ndarray], naming: Naming
) -> bool:
    needed = {"time", naming.state, naming.action} & written.keys()
    shared = written.keys() & found.keys()
    return needed <= shared and all(
        np.array_equal(written[name].ravel(), found[name].ravel()) for name in shared
    )


def _words(info: EpisodeInfo) -> set[str]:
    return {goal.instruction for goal in info.case.goals} - {""}


def _as_imported(info: EpisodeInfo, read: EpisodeInfo) -> EpisodeInfo:
    """Generated video stays marked as such, and an earlier import keeps its source and licence."""
    if info.origin == "generated":
        return info
    # A scene's objects stayed behind, and an outside file may not name an environment to run.
    own = ("imported", "credit", "licence", "simulator")
    changes = {} if info.imported else {name: getattr(read, name) for name in own}
    return info.model_copy(update={"origin": "imported", **changes})
