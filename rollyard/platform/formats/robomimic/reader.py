"""robomimic, LIBERO and Isaac Lab: one HDF5 file, or a folder of them."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import h5py
import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.mapping import DataMapping, Format
from rollyard.platform.core.task import known_outcomes
from rollyard.platform.formats.exporting.note import read_note
from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.formats.files.hdf5 import (
    child,
    datasets,
    is_track,
    numbers_in,
    open_hdf5,
    require_written,
    text_of,
)
from rollyard.platform.formats.files.tree import Tree
from rollyard.platform.formats.reader import (
    SPLITS,
    Contents,
    Develop,
    Footage,
    Place,
    RawCamera,
    RawEpisode,
    blocks_of,
    named_cameras,
    picture_size,
    usual_columns,
)
from rollyard.platform.formats.robomimic.action_scaling import ACTIONS, scaling_in
from rollyard.platform.formats.robomimic.robosuite_facts import Settings

OWN_GROUP, NOTE = "rollyard", "export"  # of an export; robomimic does not read them
SCENE, SETTINGS = "model_file", "env_args"

_UNUSED = re.compile("next_obs/|initial_state/")  # groups that repeat what the rows hold
_SUCCESS = ("success", "is_success", "successful")


class RobomimicReader:
    def __init__(self, tree: Tree, files: Sequence[str]) -> None:
        self._tree, self._files = tree, files

    @staticmethod
    def knows(file: h5py.File) -> bool:
        return "data" in [*file]

    def contents(self) -> Contents:
        found, unreadable = [], {}
        for name in self._files:
            try:
                with open_hdf5(self._tree, name) as file, reading(self._tree.label(name)):
                    found.append(self._contents_of(file, name))
            except BadData as error:
                unreadable[name] = str(error)
        if not found:
            raise BadData("\n".join(unreadable.values()))

        cameras = {key: size for each in found for key, size in each.cameras.items()}
        named = named_cameras(cameras)
        return replace(
            found[0],
            places=[place for each in found for place in each.places],
            columns={key: shape for each in found for key, shape in each.columns.items()},
            cameras=cameras,
            stated=found[0].stated.model_copy(update={"cameras": found[0].stated.cameras or named}),
            left_out=tuple(sorted({name for each in found for name in each.left_out})),
            unreadable=unreadable,
        )

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        name, demo, is_absolute = place.address
        with open_hdf5(self._tree, name) as file:
            with reading(label := self._tree.label(name)):
                raw = _episode(file, demo, label, is_absolute)
            yield raw

    def _contents_of(self, file: h5py.File, name: str) -> Contents:
        label = self._tree.label(name)
        if not isinstance(data := child(file, "data", label), h5py.Group):
            raise BadData(
                f"{label} has no group `data`. Give a robomimic, LIBERO, ALOHA or ManiSkill file, "
                "or read it yourself for rollyard.EpisodeWriter."
            )

        places, shapes, left_out = [], dict[str, tuple[int, ...]](), set[str]()
        splits, stamp = _splits(file, label), self._tree.stamp([name])
        settings, is_absolute = _settings(data), None
        for demo in sorted(data, key=lambda each: (len(each), each)):
            try:
                tracks, others = _tracks(child(data, demo, label), label)
            except BadData:
                tracks, others = {}, set()  # it is reported when its turn comes
            shapes |= {key: each.shape[1:] for key, each in tracks.items()}
            left_out |= others
            if is_absolute is None and "actions" in tracks:
                is_absolute = OWN_GROUP not in file and settings.belied_by(tracks)
            title = demo if len(self._files) == 1 else f"{demo} of {name}"
            split = splits.get(demo, "train")
            address = name, demo, bool(is_absolute)
            places.append(Place(title, _length(tracks), stamp, split, address))

        cameras = {key: size for key, shape in shapes.items() if (size := picture_size(shape))}
        columns = {key: shape for key, shape in shapes.items() if key not in cameras}
        stated = usual_columns(columns).under(_settings(data, bool(is_absolute)).stated())
        licence, is_libero = text_of(data, "license") or None, "problem_info" in data.attrs
        if is_libero:  # its files hold the observation that each step returned
            stated = stated.model_copy(update={"action_precedes_frame": True})
        if own := child(file, OWN_GROUP, label):
            note = read_note(text_of(own, NOTE), label)
            stated, licence, left_out = note.mapping, note.licence, set()

        format: Format = "libero" if is_libero else "robomimic"
        return Contents(format, places, columns, cameras, stated, licence, tuple(sorted(left_out)))


def _episode(file: h5py.File, name: str, label: str, is_absolute: bool) -> RawEpisode:
    data, own = child(file, "data", label), child(file, OWN_GROUP, label)
    demo, settings = child(data, name, label), _settings(data, is_absolute)
    flipped = text_of(data, "macros_image_convention") == "opengl"

    columns, cameras, flaws = {}, {}, []
    rows = _length(tracks := _tracks(demo, label)[0])
    for key, dataset in tracks.items():
        kept = len(dataset)
        if kept == rows + 1 and key.startswith(("obs/", "states")):
            kept = rows
            flaws.append("has an observation after its last action, which is left out.")
        if picture_size(dataset.shape[1:]):
            cameras[key] = RawCamera(label, partial(_pictures, dataset, kept, flipped, label))
            continue
        columns[key] = numbers_in(dataset, kept, label)

    if (scaling := scaling_in(data)) and ACTIONS in columns:
        columns = scaling.undone(columns)

    scene, is_libero = text_of(demo, SCENE), "problem_info" in data.attrs
    stated = DataMapping() if own else settings.stated()
    if not own and (arm := settings.arm(columns, scene)):
        stated = stated.model_copy(update={"arm": arm})
    restorable = settings.is_robosuite and scene and {"states", "actions"} <= columns.keys()
    attachments = {SCENE: scene, SETTINGS: text_of(data, SETTINGS)}
    if is_absolute:
        attachments[SETTINGS] = json.dumps(settings.values)
        flaws.append("has absolute actions, though env_args says deltas. They import as absolute.")
    return RawEpisode(
        file=label,
        columns=columns,
        cameras=cameras,
        stated=stated,
        instructions=((0, _instruction(data, demo) or settings.task),),
        outcome=_outcome(demo, columns, sparse=is_libero or _is_sparse(settings)),
        attachments={key: text for key, text in attachments.items() if text},
        simulator=settings.task if restorable and not is_libero else "",
        remainder=partial(_remainder, own, name, label) if own else None,
        lineage=text_of(demo, "source_id") if own else "",
        flaws=flaws,
    )


def _tracks(demo: object, label: str) -> tuple[dict[str, h5py.Dataset], set[str]]:
    """Its arrays of numbers, and the names of the rest."""
    if not isinstance(demo, h5py.Group):
        raise BadData(f"{label} has an array in `data`, where a demonstration belongs. Move it.")
    found = datasets(demo, label)
    tracks = {key: each for key, each in found.items() if is_track(each) and not _UNUSED.match(key)}
    others = found.keys() - tracks - {*_SUCCESS}
    return tracks, {group[0] if (group := _UNUSED.match(key)) else key for key in others}


def _length(tracks: dict[str, h5py.Dataset]) -> int:
    lengths = (len(each) for each in tracks.values())
    return len(tracks["actions"]) if "actions" in tracks else max(lengths, default=0)


def _pictures(
    dataset: h5py.Dataset, count: int, flipped: bool, label: str, develop: Develop
) -> Footage:
    with reading(label):
        require_written(dataset, label)
        frames = np.concatenate([*blocks_of(dataset, range(count), develop)])
    return Footage(frames[:, ::-1] if flipped else frames)


def _remainder(own: h5py.Group, name: str, label: str) -> bytes:
    with reading(label):
        return child(own, name, label)[()].tobytes()


def _settings(data: h5py.Group, is_absolute: bool = False) -> Settings:
    settings = Settings(json.loads(text_of(data, SETTINGS) or "{}"))
    return settings.with_absolute_actions() if is_absolute else settings


def _splits(file: h5py.File, label: str) -> dict[str, Split]:
    masks = datasets(group, label) if (group := child(file, "mask", label)) else {}
    return {
        demo: split
        for name, split in SPLITS.items()
        if name in masks and masks[name].size
        for demo in masks[name].asstr()[()]
    }


def _instruction(data: h5py.Group, demo: h5py.Group) -> str:
    for item, name, key in (
        (demo, "ep_meta", "lang"),
        (data, "problem_info", "language_instruction"),
    ):
        if words := json.loads(text_of(item, name) or "{}").get(key):
            return "".join(words).strip('"')  # LIBERO's may be a list, and in quotes
    return ""


def _is_sparse(settings: Settings) -> bool:
    return settings.is_robosuite and not settings.arguments.get("reward_shaping", False)


def _outcome(demo: h5py.Group, columns: dict[str, np.ndarray], sparse: bool) -> str:
    if (label := text_of(demo, "outcome") or "") in known_outcomes():
        return label
    for name in _SUCCESS:
        if (verdict := _verdict(demo, name, columns)) is not None:
            return Outcome.SUCCESS if verdict else Outcome.FAILED

    rewards = columns.get("rewards")
    # Dense rewards can be extracted under settings that say sparse.
    if rewards is None or not sparse or not np.isin(rewards, (0, 1)).all():
        return Outcome.UNJUDGED
    return Outcome.SUCCESS if math.isclose(rewards.max(), 1) else Outcome.FAILED


def _verdict(demo: h5py.Group, name: str, columns: dict[str, np.ndarray]) -> bool | None:
    """From an attribute, as Isaac Lab writes it, or from one value or a column of them."""
    if text := text_of(demo, name):
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower())
    values = demo.attrs.get(name, columns.get(name))
    if values is None and isinstance(single := demo.get(name), h5py.Dataset):
        values = single[()]
    if values is None or not np.isin(values, (0, 1)).all():
        return None
    return bool(np.any(values))
