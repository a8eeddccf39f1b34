"""An HDF5 file of groups `traj_N`, beside a JSON file of the same name that describes them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import numpy as np
from pydantic import BaseModel

from rollyard.platform.core.embodiment import ActionMeaning
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.hdf5 import (
    child,
    datasets,
    is_track,
    numbers_in,
    open_hdf5,
    require_written,
)
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.reader import (
    Contents,
    Develop,
    Footage,
    Place,
    RawCamera,
    RawEpisode,
    blocks_of,
    named_cameras,
    picture_size,
    shows_colours,
)

_GROUP = re.compile(r"traj_\d+")
_STATE = "obs/agent/qpos"  # a flat `obs` holds the objects' poses too, and so is no state
_ABSOLUTE = ("pd_joint_pos", "pd_ee_pose")  # control modes
_SEEN = re.compile(r"(obs|env_states)(/|$)")  # these have a row after the last action


class _Environment(BaseModel):
    env_id: str
    env_kwargs: dict[str, Any] = {}


class _Listed(BaseModel):
    episode_id: int
    control_mode: Any = None
    success: bool | None = None
    info: dict[str, Any] = {}  # where ManiSkill 2 has `success`


class _Description(BaseModel):
    env_info: _Environment
    episodes: list[_Listed]


class ManiSkillReader:
    def __init__(self, tree: Tree, files: Sequence[str]) -> None:
        self._tree, self._files = tree, files

    @staticmethod
    def knows(file: h5py.File) -> bool:
        return any(map(_GROUP.fullmatch, file))

    def contents(self) -> Contents:
        found, unreadable = dict[str, Contents](), dict[str, str]()
        for name in self._files:
            try:
                with open_hdf5(self._tree, name) as file, reading(self._tree.label(name)):
                    found[name] = self._contents_of(file, name)
            except BadData as error:
                unreadable[name] = str(error)
        if not found:
            raise BadData("\n".join(unreadable.values()))

        (first, shared), *others = found.items()
        for name, own in others:
            if own.stated != shared.stated:
                raise RollyardError(
                    f"{self._tree.label(first)} and {name} have different observations or control "
                    "modes, as replays of the same trajectories do. Give one of the files."
                )
        return replace(
            shared,
            places=[place for each in found.values() for place in each.places],
            unreadable=unreadable,
        )

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        name, group, task, listed = place.address
        label, columns, cameras, flaws = self._tree.label(name), {}, {}, []
        with open_hdf5(self._tree, name) as file:
            with reading(label):
                for key, dataset in _tracks(file, group, label)[0].items():
                    kept = len(dataset)
                    if kept == place.frames + 1 and _SEEN.match(key):
                        kept = place.frames
                        flaws.append("has an observation after its last action, which is left out.")
                    if picture_size(dataset.shape[1:]):
                        cameras[key] = RawCamera(label, partial(_frames, dataset, kept, label))
                    else:
                        columns[key] = numbers_in(dataset, kept, label)
            yield RawEpisode(
                file=label,
                columns=columns,
                cameras=cameras,
                instructions=((0, task),),
                outcome=_outcome(listed, columns),
                attachments={"episode": listed} if listed else {},
                flaws=flaws,
            )

    def _contents_of(self, file: h5py.File, name: str) -> Contents:
        label, notes = self._tree.label(name), f"{name.rpartition('.')[0]}.json"
        if not self._tree.has(notes):
            raise BadData(f"{label} lacks {notes}, which ManiSkill writes beside it. Put it there.")
        with reading(self._tree.label(notes)):
            values = json.loads(self._tree.read(notes))
            described = _Description.model_validate(values)
        listed = {f"traj_{each['episode_id']}": json.dumps(each) for each in values["episodes"]}

        places, shapes, left_out = [], dict[str, tuple[int, ...]](), set[str]()
        groups, stamp = {*listed, *filter(_GROUP.fullmatch, file)}, self._tree.stamp([name, notes])
        for group in sorted(groups, key=lambda each: (len(each), each)):
            rows = 0
            with suppress(BadData):  # it is reported when its turn comes
                tracks, others = _tracks(file, group, label)
                shapes |= {key: each.shape[1:] for key, each in tracks.items()}
                rows, left_out = len(tracks[min(filter(_is_action, tracks))]), left_out | others
            title = group if len(self._files) == 1 else f"{group} of {name}"
            address = name, group, described.env_info.env_id, listed.get(group, "")
            places.append(Place(title, rows, stamp, "train", address))

        cameras = {key: size for key, shape in shapes.items() if (size := picture_size(shape))}
        columns = {key: shape for key, shape in shapes.items() if key not in cameras}
        stated = _stated(described).model_copy(
            update={
                "cameras": named_cameras(cameras),
                "state": (_STATE,) if _STATE in columns else (),
                "action": tuple(sorted(filter(_is_action, columns))),
            }
        )
        return Contents(
            "maniskill", places, columns, cameras, stated, left_out=tuple(sorted(left_out))
        )


def _stated(described: _Description) -> DataMapping:
    """A task may set its own rate, so ManiSkill's default is not taken for granted."""
    settings = described.env_info.env_kwargs
    simulation = settings.get("sim_config") or settings.get("sim_cfg") or settings
    robot, modes = settings.get("robot_uids"), {str(x.control_mode) for x in described.episodes}
    meaning: ActionMeaning | None = None
    if len(modes) == 1 and (min(modes) in _ABSOLUTE or "delta" in min(modes)):
        meaning = "absolute" if min(modes) in _ABSOLUTE else "delta"
    return DataMapping(
        robot=robot if isinstance(robot, str) else None,
        domain="sim",
        fps=simulation.get("control_freq"),
        action_meaning=meaning,
    )


def _tracks(file: h5py.File, name: str, label: str) -> tuple[dict[str, h5py.Dataset], set[str]]:
    """A trajectory's numbers and colour pictures, and the names of the rest."""
    if not isinstance(group := child(file, name, label), h5py.Group):
        raise BadData(f"{label} lacks {name}, which its JSON file lists. {RESTORE}")
    found = datasets(group, label)
    tracks = {k: x for k, x in found.items() if is_track(x) and (x.ndim < 3 or shows_colours(k))}
    if not any(map(_is_action, tracks)):
        raise BadData(f"{label} has no actions in {name}. {RESTORE}")
    return tracks, found.keys() - tracks


def _is_action(key: str) -> bool:
    return key.partition("/")[0] == "actions"


def _frames(dataset: h5py.Dataset, count: int, label: str, develop: Develop) -> Footage:
    with reading(label):
        require_written(dataset, label)
        return Footage(np.concatenate([*blocks_of(dataset, range(count), develop)]))


def _outcome(listed: str, columns: dict[str, np.ndarray]) -> Outcome:
    """At the last step, as ManiSkill counts it."""
    verdict = columns["success"][-1].item() if "success" in columns else None
    if verdict is None and listed:
        notes = _Listed.model_validate_json(listed)
        verdict = notes.info.get("success", notes.success)
    if verdict is None:
        return Outcome.UNJUDGED
    return Outcome.SUCCESS if verdict else Outcome.FAILED
