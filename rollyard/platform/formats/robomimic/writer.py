"""robomimic's HDF5: one file, written one episode at a time."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from rollyard.platform.core.episode import Episode
from rollyard.platform.formats.exporting.flat import (
    ROBOMIMIC,
    columns_of,
    ends_of,
    labels_of,
    rows_of,
)
from rollyard.platform.formats.exporting.note import ExportNote, read_note
from rollyard.platform.formats.exporting.plan import ExportPlan
from rollyard.platform.formats.exporting.remainder import remainder_of
from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.formats.files.hdf5 import child, open_hdf5, text_of
from rollyard.platform.formats.files.tree import Folder
from rollyard.platform.formats.robomimic.reader import NOTE, OWN_GROUP, SCENE, SETTINGS
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location

_GYM = 2  # robomimic's number for an environment that is not robosuite's
_MASKS = {"train": "train", "dev": "valid", "test": "test"}


def write_robomimic(plan: ExportPlan, file: Path, advance: Callable[[int], None]) -> None:
    masks: dict[str, list[str]] = defaultdict(list)
    with h5py.File(file, "w") as root:
        data, own = root.create_group("data"), root.create_group(OWN_GROUP)
        for index, episode in enumerate(EpisodeStore(plan.store)):
            name, labels = f"demo_{index}", labels_of(episode)
            _write_demo(data.create_group(name), episode, labels)
            remainder = np.frombuffer(remainder_of(episode), np.uint8)
            own.create_dataset(name, data=remainder, compression="gzip")

            kinds = ["success"] * episode.info.success
            kinds += ["failure", f"failure_{labels['failure']}"] * episode.info.failed
            for mask in (_MASKS[labels["split"]], *kinds):
                masks[mask].append(name)
            advance(1)

        usual = {"env_name": "Rollyard", "type": _GYM, "env_kwargs": {}}
        data.attrs[SETTINGS] = plan.first.attachments.get(SETTINGS, json.dumps(usual))
        data.attrs["total"] = sum(each.frames for each in plan.summaries)
        data.attrs["license"] = plan.note.licence
        if plan.licence_text:
            data.attrs["license_text"] = plan.licence_text.decode(errors="replace")
        for mask, names in masks.items():
            root[f"mask/{mask}"] = np.array(names, "S")
        own.attrs[NOTE] = plan.note.model_dump_json()


def note_in(file: Location) -> ExportNote | None:
    """If this is an export."""
    try:
        with open_hdf5(Folder(file.parent), file.name) as root, reading(str(file)):
            return read_note(text_of(child(root, OWN_GROUP, str(file)), NOTE), str(file))
    except BadData:
        return None


def _write_demo(demo: h5py.Group, episode: Episode, labels: dict[str, str]) -> None:
    last, success = ends_of(episode)
    usual = {"rewards": success.astype(float), "dones": last.astype(np.int64)}
    demo.require_group("obs")
    for name, values in (usual | columns_of(episode, ROBOMIMIC)).items():
        demo[name] = values
    for name, view in episode.views.items():
        demo.create_dataset(
            ROBOMIMIC.camera(episode, name),
            data=view.frames[rows_of(view, episode.times)],
            chunks=(1, *view.frames.shape[1:]),
            compression="gzip",
            compression_opts=1,
        )

    words = {"lang": episode.info.case.goals[-1].instruction}
    demo.attrs.update(labels | {"num_samples": len(episode), "ep_meta": json.dumps(words)})
    if SCENE in episode.attachments:
        demo.attrs[SCENE] = episode.attachments[SCENE]
