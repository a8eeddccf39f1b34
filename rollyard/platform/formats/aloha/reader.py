"""One HDF5 file for each episode, with `action` and `observations/{qpos,images/*}`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import h5py
import numpy as np

from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.hdf5 import (
    datasets,
    is_track,
    numbers_in,
    open_hdf5,
    require_written,
)
from rollyard.platform.formats.files.stills import decode_still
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

_STATE, _ACTION, _BASE = "observations/qpos", "action", "base_action"
_IMAGES = "observations/images/"
_LENGTHS = "compress_len"  # of the padded JPEGs, which mark their own ends
_SWAPPED = (
    "ALOHA's recorder swaps red and blue in its JPEG frames, and they are swapped back. If yours "
    "come from another recorder and look wrong, give each camera `order: bgr` in a mapping."
)


class AlohaReader:
    def __init__(self, tree: Tree, files: Sequence[str]) -> None:
        self._tree, self._files = tree, sorted(files, key=lambda name: (len(name), name))

    @staticmethod
    def knows(file: h5py.File) -> bool:
        return "observations" in [*file]

    def contents(self) -> Contents:
        places, unreadable, left_out, is_encoded = [], {}, set[str](), False
        columns, cameras = dict[str, tuple[int, ...]](), dict[str, tuple[int, int]]()
        domains = set[bool | None]()
        for name in self._files:
            label = self._tree.label(name)
            try:
                with open_hdf5(self._tree, name) as file, reading(label):
                    numbers, pictures, others = _arrays(file, label)
                    cameras |= {k: _size(x) for k, x in pictures.items() if k not in cameras}
                    columns |= {key: each.shape[1:] for key, each in numbers.items()}
                    is_encoded |= any(map(_is_encoded, pictures.values()))
                    domains.add(bool(file.attrs["sim"]) if "sim" in file.attrs else None)
                    rows, left_out = len(numbers[_ACTION]), left_out | others
            except BadData as error:
                unreadable[name] = str(error)
            else:
                places.append(Place(name, rows, self._tree.stamp([name]), "train", name))
        if not places:
            raise BadData("\n".join(unreadable.values()))

        is_mobile = _BASE in columns  # its base takes speeds, and its arms take positions
        stated = DataMapping(
            robot="aloha" if columns[_STATE] == (14,) else None,
            domain="sim" if domains == {True} else "real" if domains == {False} else None,
            cameras=named_cameras(cameras),
            state=(_STATE,),
            action=(_ACTION, _BASE) if is_mobile else (_ACTION,),
            action_meaning=None if is_mobile else "absolute",
        )
        return Contents(
            format="aloha",
            places=places,
            columns=columns,
            cameras=cameras,
            stated=stated,
            left_out=tuple(sorted(left_out)),
            unreadable=unreadable,
            warnings=(_SWAPPED,) * is_encoded,
        )

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        label = self._tree.label(place.address)
        with open_hdf5(self._tree, place.address) as file:
            with reading(label):
                numbers, pictures, _ = _arrays(file, label)
                columns = {key: numbers_in(each, len(each), label) for key, each in numbers.items()}
            cameras = {k: RawCamera(label, partial(_frames, x, label)) for k, x in pictures.items()}
            yield RawEpisode(label, columns, cameras)


def _arrays(
    file: h5py.File, label: str
) -> tuple[dict[str, h5py.Dataset], dict[str, h5py.Dataset], set[str]]:
    """Its numbers, its pictures, and the names of the rest."""
    found = {key: each for key, each in datasets(file, label).items() if key != _LENGTHS}
    pictures = {
        key: each
        for key, each in found.items()
        if each.shape and each.size and (picture_size(each.shape[1:]) or _is_encoded(each))
    }
    numbers = {
        key: each
        for key, each in found.items()
        if is_track(each) and key not in pictures and not _is_map(key, each)
    }
    for key in (_STATE, _ACTION):
        if key not in numbers:
            raise BadData(f"{label} has no numbers in /{key}, as an ALOHA episode has. {RESTORE}")
    return numbers, pictures, found.keys() - numbers - pictures.keys()


def _is_map(key: str, dataset: h5py.Dataset) -> bool:
    return not shows_colours(key) and dataset.size > 256 * len(dataset)


def _is_encoded(dataset: h5py.Dataset) -> bool:
    """Rows of bytes, padded to one length or each of its own."""
    is_padded = dataset.ndim == 2 and dataset.dtype == np.uint8
    is_bytes = is_padded or (dataset.ndim == 1 and dataset.dtype.kind in "OS")
    return is_bytes and dataset.name.startswith(f"/{_IMAGES}") and shows_colours(dataset.name)


def _size(dataset: h5py.Dataset) -> tuple[int, int]:
    if size := picture_size(dataset.shape[1:]):
        return size
    return decode_still(bytes(dataset[0])).shape[1:3]


def _frames(dataset: h5py.Dataset, label: str, develop: Develop) -> Footage:
    require_written(dataset, label)
    with reading(f"{dataset.name} of {label}"):
        if not _is_encoded(dataset):
            return Footage(np.concatenate([*blocks_of(dataset, range(len(dataset)), develop)]))
        # The recorder hands RGB to OpenCV, which takes it for BGR.
        stills = (decode_still(bytes(row))[..., ::-1] for row in dataset)
        return Footage(np.concatenate([*map(develop, stills)]))
