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
)
from rollyard.platform.formats.exporting.labels import label_columns, labels_of
from rollyard.platform.formats.exporting.note import ExportNote, read_note
from rollyard.platform.formats.exporting.plan import ExportPlan
from rollyard.platform.formats.exporting.remainder import remainder_of
from rollyard.platform.formats.files.bad_data import BadData, reading
from rollyard.platform.formats.files.hdf5 import child, create_hdf5, datasets, open_hdf5, text_of
from rollyard.platform.formats.files.tree import Folder
from rollyard.platform.formats.robomimic.action_scaling import Scaling, fit_actions
from rollyard.platform.formats.robomimic.reader import NOTE, OWN_GROUP, SCENE, SETTINGS
from rollyard.platform.formats.robomimic.robosuite_facts import Settings
from rollyard.platform.storage.location import Location

_GYM = 2  # robomimic's number for an environment that is not robosuite's
_MASKS = {"train": "train", "dev": "valid", "test": "test"}


def write_robomimic(plan: ExportPlan, file: Path, advance: Callable[[int], None]) -> Scaling | None:
    """Returns how the actions were fitted to robomimic's range, if they had to be."""
    masks: dict[str, list[str]] = defaultdict(list)
    with create_hdf5(file) as (root, require_written):
        data, own = root.create_group("data"), root.create_group(OWN_GROUP)
        for index, episode in enumerate(map(plan.episodes.load, range(len(plan.episodes)))):
            name, labels = f"demo_{index}", labels_of(episode)
            _write_demo(data.create_group(name), episode, labels, plan)
            remainder = np.frombuffer(remainder_of(episode), np.uint8)
            own.create_dataset(name, data=remainder, compression="gzip")

            # A correction begins with the actions that failed, so it is no demonstration.
            kinds = ["correction" if episode.info.correction else "success"] * episode.info.success
            kinds += ["failure", f"failure_{labels['failure']}"] * episode.info.failed
            for mask in (_MASKS[labels["split"]], *kinds):
                masks[mask].append(name)
            require_written()
            advance(1)

        usual = {"env_name": "Rollyard", "type": _GYM, "env_kwargs": {}}
        data.attrs[SETTINGS] = plan.first.attachments.get(SETTINGS, json.dumps(usual))
        data.attrs["total"] = plan.frames
        data.attrs["license"] = plan.note.licence
        if plan.licence_text:
            data.attrs["license_text"] = plan.licence_text.decode(errors="replace")
        for mask, names in masks.items():
            root[f"mask/{mask}"] = np.array(names, "S")
        own.attrs[NOTE] = plan.note.model_dump_json()
        return fit_actions(data, Settings(json.loads(data.attrs[SETTINGS])).clips_actions)


def note_in(file: Location) -> ExportNote | None:
    """If this is an export."""
    try:
        with open_hdf5(Folder(file.parent), file.name) as root, reading(str(file)):
            return read_note(text_of(child(root, OWN_GROUP, str(file)), NOTE), str(file))
    except BadData:
        return None


def _write_demo(
    demo: h5py.Group, episode: Episode, labels: dict[str, str], plan: ExportPlan
) -> None:
    last, success = ends_of(episode)
    usual = {"rewards": success.astype(float), "dones": last.astype(np.int64)}
    usual |= label_columns(episode, plan.labels)
    demo.require_group("obs")
    for name, values in (usual | columns_of(episode, ROBOMIMIC)).items():
        demo[name] = values
    for key, frames in plan.films(episode):
        demo.create_dataset(
            key,
            data=frames,
            chunks=(1, *frames.shape[1:]),
            compression="gzip",
            compression_opts=1,
        )
    _write_next_observations(demo)

    words = {"lang": episode.info.case.goals[-1].instruction}
    demo.attrs.update(labels | {"num_samples": len(episode), "ep_meta": json.dumps(words)})
    if SCENE in episode.attachments:
        demo.attrs[SCENE] = episode.attachments[SCENE]


def _write_next_observations(demo: h5py.Group) -> None:
    """Offline RL reads these. Nothing was seen after the last row, so that is its own successor."""
    following = demo.require_group("next_obs")
    for name, seen in datasets(demo["obs"], demo.name).items():
        rows = np.arange(1, len(seen) + 1).clip(max=len(seen) - 1)
        if not seen.chunks:
            following[name] = seen[()][rows]
            continue
        # Each frame is a chunk, and is copied as it was compressed.
        copy, rest = following.create_dataset_like(name, seen), (0,) * (seen.ndim - 1)
        for row, source in enumerate(rows.tolist()):
            mask, content = seen.id.read_direct_chunk((source, *rest))
            copy.id.write_direct_chunk((row, *rest), content, mask)
