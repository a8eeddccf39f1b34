"""The report's section on a shard set."""

from collections import Counter

import numpy as np
from PIL import Image, ImageDraw

from rollyard.pipelines.data.build import summarise_shards
from rollyard.pipelines.report.blocks import Figure, Gallery, Section, share_table
from rollyard.pipelines.report.episodes import varied
from rollyard.pipelines.report.media import VIEW_SIZE, picture, side_by_side
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.records.record import KINDS, Record
from rollyard.platform.records.shard import Shard, ShardSet
from rollyard.platform.storage.store import Store, under

_HEADINGS = {
    "T": "T records: the next 0.8 s of the TCP (white while open, red once closing)",
    "B": "B records: questions about the same moments",
    "G": "G records: questions away from the task",
}


def shards_section(store: Store, examples: int) -> Section:
    info, result = ShardSet(store.root).info, summarise_shards(store)
    quality = result.quality
    summary = (
        f"{info.data_tag}. {result.clips:,} clips, {result.clip_failure_share:.0%} of them from "
        f"failures. Of {quality.episodes:,} episodes, {quality.raw_failure_rate:.0%} are "
        f"failures and {quality.filtered_share:.1%} were filtered out."
    )
    counts = {
        "Records": result.records,
        "Source of T labels": quality.label_sources,
        "Pairs": result.pairs,
        "Records and clips by split": under(store.counts, "splits"),
        "Filtered": Counter(quality.filtered_episodes) + Counter(quality.filtered_records),
    }
    tables = [share_table(heading, each) for heading, each in counts.items() if any(each.values())]

    galleries = []
    for kind in KINDS:
        if part := next((p for p in store.parts() if f"records.{kind}" in p.commit.counts), None):
            shard = Shard.read(part, [kind])
            records = shard.records(kind)
            shown = varied(records, lambda each: (each.topic, each.targets.phase), examples)
            galleries.append(
                Gallery(_HEADINGS[kind], [[_figure(shard, records[i])] for i in shown])
            )
    return Section(f"Shards: {store.root.name}", summary, (), tables, galleries)


def _figure(shard: Shard, record: Record) -> Figure:
    inputs, targets = record.inputs, record.targets
    views = [] if inputs.frame is None else [each[inputs.frame] for each in shard.views.values()]
    views += [shard.pictures[row] for row in (inputs.picture, inputs.reference) if row is not None]
    image = side_by_side(views) if views else None
    if image and targets.mask.path:
        _draw_path(image, shard, record)

    context = " ".join([*inputs.notes, inputs.instruction]).strip()
    if record.kind == "T":
        title = f"{targets.phase or targets.status}, at {inputs.observed_until:.1f} s"
        return Figure(picture(image) if image else "", title, f"“{context}”")

    options = [
        f"✔ {text}" if i in targets.answers else text for i, text in enumerate(inputs.candidates)
    ]
    caption = f"“{context}” " * bool(context) + " · ".join(options)
    return Figure(picture(image) if image else "", inputs.question, caption)


def _draw_path(image: Image.Image, shard: Shard, record: Record) -> None:
    frame = record.inputs.frame
    assert frame is not None and shard.measured
    cameras, points = shard.cameras_at(frame), np.reshape(record.targets.tcp, (-1, 7))[:, :3]

    pen = ImageDraw.Draw(image)
    for column, name in enumerate(shard.views):
        if not (camera := cameras[name]):
            continue
        pixels = project(camera, points, shard.measured.tcp[frame, 0], VIEW_SIZE)
        for (x, y), opening in zip(pixels, record.targets.gripper, strict=True):
            if 0 <= x < VIEW_SIZE:
                pen.circle((x + column * VIEW_SIZE, y), 3, "white" if opening else "red", "black")
