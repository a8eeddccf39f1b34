"""A folder as TensorFlow Datasets writes it: shards with one record an episode."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import MOST_COUNT
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.mapping import DataMapping
from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading
from rollyard.platform.formats.files.stills import decode_still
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
    shows_colours,
    usual_columns,
)
from rollyard.platform.formats.rlds.features import features_of
from rollyard.platform.formats.rlds.tfrecord import read_example, record_spans

INFO, FEATURES = "dataset_info.json", "features.json"

_STEPS = "steps/"
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_INSTRUCTION = re.compile(r"(observation/)?((natural_)?language_)?instruction")
_SUCCESS = re.compile(r"(.*/)?(is_)?success")
_SAMPLED = 8  # episodes that are tried, to learn the size of the pictures


class _Split(BaseModel):
    name: str
    shardLengths: list[NonNegativeInt] = []
    filepathTemplate: str = _TEMPLATE


class _Info(BaseModel):
    name: str
    fileFormat: str = "tfrecord"
    splits: list[_Split]
    redistributionInfo: dict[str, str] = {}


class RldsReader:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._spans = tree, dict[str, list[tuple[int, int]]]()
        with reading(tree.label(INFO)):
            self._info = _Info.model_validate_json(tree.read(INFO))
        with reading(tree.label(FEATURES)):
            self._features = dict(features_of(json.loads(tree.read(FEATURES))))

        if self._info.fileFormat != "tfrecord":
            raise BadData(
                f"{tree.label()} is stored as {self._info.fileFormat}. Prepare it again with "
                "TensorFlow Datasets' file_format='tfrecord'."
            )
        if not any(key.startswith(_STEPS) for key in self._features):
            raise BadData(
                f"{tree.label(FEATURES)} describes no `steps`. Give an RLDS data set, as "
                "TensorFlow Datasets 4.5 or later writes it."
            )
        if sum(sum(each.shardLengths) for each in self._info.splits) > MOST_COUNT:
            raise BadData(f"{tree.label(INFO)} lists over {MOST_COUNT:,} episodes. Check it.")

    def contents(self) -> Contents:
        found, unreadable = list[tuple[str, Split, tuple[str, int, int]]](), {}
        for split in self._info.splits:
            first = 0
            for file, count in zip(self._shards(split), split.shardLengths, strict=True):
                if not self._tree.has(file):
                    unreadable[file] = f"{self._tree.label(file)} is missing. {RESTORE}"
                for row in range(count) if file not in unreadable else ():
                    name, own = f"{split.name} {first + row}", _split_of(split.name) or "train"
                    found.append((name, own, (file, row, count)))
                first += count
        if not found:
            raise BadData(
                next(iter(unreadable.values()), f"{self._tree.label(INFO)} lists no episodes.")
            )

        sample, cameras = self._sample([address for *_, address in found[:_SAMPLED]])
        columns = {key: each.shape[1:] for key, each in sample.columns.items()}
        stated = usual_columns(columns)
        parts = tuple(key for key in columns if key.startswith("action/"))
        stated = stated.model_copy(
            update={"cameras": named_cameras(cameras), "action": stated.action or parts}
        )
        kept = {*columns, *cameras, *sample.attachments}
        return Contents(
            format="rlds",
            # An episode's length is known only once it is read, and the first stands for all.
            places=[
                Place(x, sample.rows or 0, self._tree.stamp(at[:1]), own, at)
                for x, own, at in found
            ],
            columns=columns,
            cameras=cameras,
            stated=stated,
            licence=self._info.redistributionInfo.get("license"),
            name=self._info.name,
            left_out=tuple(sorted({x.removeprefix(_STEPS) for x in self._features} - kept)),
            unreadable=unreadable,
            warnings=tuple(
                f"The split '{each.name}' is imported as train. To hold it out, rename it."
                for each in self._info.splits
                if not _split_of(each.name)
            ),
        )

    @contextmanager
    def open(self, place: Place, mapping: DataMapping) -> Iterator[RawEpisode]:
        yield self._episode(*place.address)

    def _shards(self, split: _Split) -> Iterator[str]:
        count = len(split.shardLengths)
        for index in range(count):
            name = split.filepathTemplate
            fields = {"DATASET": self._info.name, "SPLIT": split.name, "FILEFORMAT": "tfrecord"}
            fields |= {"SHARD_INDEX": f"{index:05d}", "NUM_SHARDS": f"{count:05d}"}
            for field, text in (fields | {"SHARD_X_OF_Y": f"{index:05d}-of-{count:05d}"}).items():
                name = name.replace(f"{{{field}}}", text)
            yield name

    def _sample(
        self, addresses: Sequence[tuple[str, int, int]]
    ) -> tuple[RawEpisode, dict[str, tuple[int, int]]]:
        """The first sound episode, and the size of its pictures."""
        for address in addresses[:-1]:
            with suppress(BadData):
                return self._sample([address])
        raw = self._episode(*addresses[-1])
        return raw, {
            k: x.read(lambda block: block).frames.shape[1:3] for k, x in raw.cameras.items()
        }

    def _record(self, file: str, row: int, count: int) -> dict[str, Sequence[Any]]:
        label = self._tree.label(file)
        with self._tree.open(file) as stream, reading(label):
            if file not in self._spans:
                self._spans = {file: [*record_spans(stream)]}
            if (whole := len(self._spans[file])) > count:
                raise BadData(f"{label} has {whole} episodes, and {INFO} says {count}. Correct it.")
            if row >= whole:
                raise BadData(
                    f"{label} is cut short or damaged after {whole} of its {count} episodes. "
                    f"{RESTORE}"
                )
            return read_example(stream, self._spans[file][row], label)

    def _episode(self, file: str, row: int, count: int) -> RawEpisode:
        label, record = self._tree.label(file), self._record(file, row, count)
        columns, constants = dict[str, np.ndarray](), dict[str, np.ndarray]()
        cameras, texts, steps = {}, {}, set[int]()
        with reading(label):
            for key, feature in self._features.items():
                name = key.removeprefix(_STEPS)
                values: Any = record.get(key, ())
                is_map = len(feature.shape) > 1 and not shows_colours(name)
                if feature.kind == "other" or is_map:
                    continue
                if feature.kind == "numbers":
                    values = feature.rows(values, key, label)
                if name != key:
                    steps.add(len(values))

                if feature.kind == "text":
                    texts[name] = [each.decode(errors="replace") for each in values]
                elif feature.kind == "picture" or picture_size(feature.shape):
                    if name != key:
                        cameras[name] = RawCamera(label, partial(_frames, values, name, label))
                else:
                    (constants if name == key else columns)[name] = np.asarray(values)

        if len(steps) > 1:
            raise BadData(
                f"{label} has features of {min(steps)} and of {max(steps)} steps, so it does not "
                f"fit {FEATURES}. {RESTORE}"
            )
        rows = max(steps, default=0)
        columns |= {k: np.repeat(x, rows, axis=0) for k, x in constants.items() if len(x) == 1}
        return RawEpisode(
            file=label,
            columns=columns,
            cameras=cameras,
            instructions=_instructions(texts),
            outcome=_outcome(columns),
            attachments={k: x[0] if len({*x}) == 1 else json.dumps(x) for k, x in texts.items()},
            rows=rows,
        )


def _split_of(name: str) -> Split | None:
    """Such as `val`, or `test_unseen`."""
    known = {**SPLITS, "eval": SPLITS["test"]}
    return next((known[word] for word in re.split(r"[\W_]", name) if word in known), None)


def _frames(values: Any, name: str, label: str, develop: Develop) -> Footage:
    with reading(f"'{name}' of {label}"):
        if isinstance(values, np.ndarray):
            return Footage(np.concatenate([*blocks_of(values, range(len(values)), develop)]))
        return Footage(np.concatenate([develop(decode_still(each)) for each in values]))


def _instructions(texts: dict[str, list[str]]) -> tuple[tuple[int, str], ...]:
    """A step without words goes on with the last instruction."""
    words = next((x for key, x in texts.items() if _INSTRUCTION.fullmatch(key) and any(x)), [])
    given = [(row, text) for row, text in enumerate(words) if text]
    changes = [next(run) for _, run in groupby(given, lambda step: step[1])]
    return tuple((row if index else 0, text) for index, (row, text) in enumerate(changes))


def _outcome(columns: dict[str, np.ndarray]) -> Outcome:
    """Not by `reward`, which most sets make 1 at the last step whatever happened."""
    flags = [
        x for key, x in columns.items() if _SUCCESS.fullmatch(key) and np.isin(x, (0, 1)).all()
    ]
    if not flags:
        return Outcome.UNJUDGED
    return Outcome.SUCCESS if flags[0].any() else Outcome.FAILED
