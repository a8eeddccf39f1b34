"""A shard set as a PyTorch Dataset. It needs no Ray."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from os import PathLike
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from cachetools import LRUCache
from torch.utils.data import Dataset

from rollyard.platform.core.case import Split
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.policy import HORIZON
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.records.record import KINDS, Clip, Record
from rollyard.platform.records.shard import EpisodeRow, RowLabels, ShardSet, ShardsInfo
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.part import Part
from rollyard.platform.storage.tables import from_table

type Kind = Literal["T", "B", "G", "clips"]
type Item = dict[str, Any]


class ShardDataset(Dataset[Item]):
    """The T, B or G records of one split, or its clips, as dicts of tensors and text.

    Each process keeps up to `memory_gb` of parts, compressed, and checks a part when it reads it.
    """

    def __init__(
        self, path: str | PathLike, kind: Kind = "T", split: Split = "train", memory_gb: float = 2
    ) -> None:
        for what, name, valid in (
            ("kind", kind, (*KINDS, "clips")),
            ("split", split, ("train", "dev", "test")),
        ):
            if name not in valid:
                raise RollyardError(unknown_name(what, name, valid))
        shards = ShardSet(locate(path))
        self.info, self._kind, self._split, self._room = shards.info, kind, split, memory_gb * 1e9

        counted = (
            (part, _rows(part, kind, split, ["provenance"])) for part in shards.store.parts()
        )
        sizes = [(part, len(rows)) for part, rows in counted if rows is not None and len(rows)]
        self._parts = [part for part, _ in sizes]
        self._firsts = [0, *accumulate(size for _, size in sizes)]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> Item:
        index = range(len(self))[index]
        number = bisect_right(self._firsts, index) - 1
        if number not in self._open:
            self._open[number] = _OpenPart(self._parts[number], self._kind, self._split)
        part = self._open[number]

        (row,) = part.rows.slice(index - self._firsts[number], 1).to_pylist()
        if self._kind == "clips":
            return part.clip(Clip.model_validate(row))
        return part.record(Record.model_validate(row), self.info)

    def shuffled(self, seed: int) -> list[int]:
        """An order for a DataLoader's `sampler` that reads each part once, at any size."""
        random = random_stream("dataset", seed)
        spans = (self._firsts[i : i + 2] for i in random.permutation(len(self._parts)))
        return [index for span in spans for index in random.permutation(range(*span)).tolist()]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_open"}

    @cached_property
    def _open(self) -> LRUCache[int, "_OpenPart"]:
        return LRUCache(self._room, lambda part: min(part.size, self._room))


class _OpenPart:
    def __init__(self, part: Part, kind: Kind, split: Split) -> None:
        numbers = [name for name in part.array_names if name.startswith(("measured", "executed"))]
        self._numbers = part.read(numbers)
        self._images = part.open([name for name in part.array_names if name not in numbers])
        self.size = sum(each.size for each in part.commit.files.values())
        self.rows: pa.Table = _rows(part, kind, split)
        episodes = from_table(EpisodeRow, part.table("episodes"))
        self._firsts = [each.first_row for each in episodes]
        self._labels = [RowLabels.model_validate_json(each.labels) for each in episodes]

    def clip(self, clip: Clip) -> Item:
        told = {"text": clip.text, "failure": clip.failure, "episode": clip.group.episode}
        return self._frames(np.array([*clip.context, *clip.future])) | told

    def record(self, record: Record, info: ShardsInfo) -> Item:
        inputs, targets = record.inputs, record.targets
        item: Item = {"episode": record.group.episode, "notes": "\n".join(inputs.notes)}
        if inputs.frame is not None:
            item |= self._frames(np.array(inputs.frame)) | {"instruction": inputs.instruction}
        for name, row in (("picture", inputs.picture), ("reference", inputs.reference)):
            blank = np.zeros((info.image_size, info.image_size, 3), np.uint8)
            item[name] = torch.tensor(blank if row is None else self._images["picture"][row])

        if record.kind != "T":
            candidates, answers = list(inputs.candidates), list(targets.answers)
            return item | {
                "question": inputs.question,
                "candidates": candidates,
                "answers": answers,
            }
        if info.horizon and (own := item.get("executed.vector")) is not None:
            item["target_actions"] = actions = torch.zeros(info.horizon, len(own))
            item["has_action"] = torch.arange(info.horizon) < len(targets.actions)
            actions[: len(targets.actions)] = torch.tensor(targets.actions).reshape(-1, len(own))
        hands = len(item.get("measured.gripper", ()))
        shape = (HORIZON, hands) if hands > 1 else (HORIZON,)
        tcp, gripper = torch.zeros(*shape, 7), torch.zeros(shape)
        if targets.tcp:
            tcp, gripper = (
                torch.tensor(x).float() for x in (targets.plan.tcp, targets.plan.gripper)
            )
        return item | {
            "delay": inputs.plan_start - inputs.observed_until,
            "target_tcp": tcp,
            "target_gripper": gripper,
            "has_path": targets.mask.path,
            "has_timing": targets.mask.timing,
            "status": targets.status or "",
            "phase": targets.phase or "",
        }

    def _frames(self, rows: np.ndarray) -> Item:
        span, own = slice(rows.min(), rows.max() + 1), rows - rows.min()
        views = {
            name.removeprefix("view."): torch.tensor(np.asarray(array[span])[own])
            for name, array in self._images.items()
            if name.startswith("view.")
        }
        numbers = {k: torch.tensor(each[rows]).float() for k, each in self._numbers.items()}
        return {"views": views, **numbers, **self._labelled(rows)}

    def _labelled(self, rows: np.ndarray) -> Item:
        """Every item has every key, so that any two go in one batch."""
        number = bisect_right(self._firsts, rows.min()) - 1
        labels, own = self._labels[number], rows - self._firsts[number]
        failure, unknown = labels.failure, np.full(rows.shape, -1.0)
        times = np.array(labels.times)[own] if labels.times else unknown
        progress = np.array(labels.progress)[own] if labels.progress else unknown
        taught = np.inf if labels.corrected_from is None else labels.corrected_from
        return {
            "time": torch.tensor(times).float(),
            "progress": torch.tensor(progress).float(),
            "has_failed": torch.tensor(times >= (failure.time if failure else np.inf) - 1e-6),
            "is_correction": torch.tensor(times >= taught - 1e-6),
            "failure_family": labels.family,
            "failure_stage": failure.stage if failure else "",
            "failure_time": failure.time if failure else -1.0,
            "failure_explanation": failure.explanation if failure else "",
        }


def _rows(part: Part, kind: Kind, split: Split, columns: list[str] | None = None) -> pa.Table:
    table = part.table(kind, columns)
    if table is None:
        return None
    return table.filter(pc.equal(pc.struct_field(table["provenance"], "split"), split))
