"""`rollyard build`"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import (
    BaseModel,
    Field,
)

from rollyard.actors.task_stream import stream_parts
from rollyard.pipelines.parts_job import fill, manifest_of
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.config import OneOrMany
from rollyard.platform.core.progress import warn
from rollyard.platform.records.build_plan import plan_build
from rollyard.platform.records.builder import Unit, build_shard
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.records.record import KINDS
from rollyard.platform.records.shard import DESCRIPTION, ShardsInfo
from rollyard.platform.storage.digest import digest_set
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import Contents
from rollyard.platform.storage.store import Store, under


class BuildConfig(RayConfig, Selection, RecordConfig):
    """Build T, B and G records and video clips into Zarr shards."""

    stores: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    """Episode stores or runs, to be merged."""
    out: Location
    """The shard set to write or finish."""
    questions: Annotated[tuple[Location, ...], OneOrMany] = ()
    """JSON Lines files of your own G questions."""
    image_size: int | None = Field(None, ge=32, le=512, multiple_of=16)
    """Of frames without a calibration. By default that of the other stores, or their own if it
    fits, or 96."""


QUALITY = "quality.json"


class Quality(BaseModel):
    episodes: int
    raw_failure_rate: float
    label_sources: dict[str, int]
    filtered_share: float
    filtered_episodes: dict[str, int]
    filtered_records: dict[str, int]
    replays_checked: int


class BuildResult(BaseModel):
    records: dict[str, int]
    pairs: dict[str, int]
    clips: int
    clip_failure_share: float
    quality: Quality
    digest: str


def build(config: BuildConfig) -> BuildResult:
    stores = [Store(path, "episodes", "run") for path in config.stores]
    for store in stores:
        store.require_finished()
    records = RecordConfig(**{name: getattr(config, name) for name in RecordConfig.model_fields})
    plan = plan_build(stores, config, records, config.questions, config.image_size)

    inputs = {"stores": digest_set({store.digest for store in stores}), **plan.question_digests}
    info = ShardsInfo(
        views=plan.views,
        image_size=plan.image_size,
        clip_context=config.clip_context,
        clip_future=config.clip_future,
        data_tag=plan.data_tag,
        rate=config.rate,
        horizon=max(
            (config.horizon_of(x) for x in plan.robots.embodiments if x.action_size), default=0
        ),
        phases=plan.phases,
        looks=plan.looks,
        drawn_by=plan.drawn_by,
        embodiments=plan.robots.embodiments,
        judged=plan.robots.judged,
        only_won=plan.robots.only_won,
        only_lost=plan.robots.only_lost,
    )
    with open_output(config.out, manifest_of("shards", "build", config, inputs)) as output:
        produce = partial(_shard, plan.shards, records, plan.image_size)
        run = partial(stream_parts, "build", produce, config.out)
        fill(output, config, "build", len(plan.shards), 1, run, config.stores + config.questions)

        counts = Store(config.out).counts
        filtered = plan.filtered + Counter(under(counts, "filtered_episodes"))
        quality = Quality(
            episodes=plan.episodes,
            raw_failure_rate=plan.raw_failure_rate,
            label_sources=under(counts, "label_sources"),
            filtered_share=filtered.total() / plan.episodes,
            filtered_episodes=filtered,
            filtered_records=under(counts, "filtered_records"),
            replays_checked=counts["checked.replay"],
        )
        output.add_files(
            {
                DESCRIPTION: info.model_dump_json().encode(),
                QUALITY: quality.model_dump_json().encode(),
            }
        )
        result = summarise_shards(output.finish())

    if filtered:
        warn(f"{filtered.total()} episodes failed a check and are left out: {dict(filtered)}")
    for notice in plan.robots.notices:
        warn(notice)
    return result


def _shard(
    shards: Sequence[Sequence[Unit]], config: RecordConfig, image_size: int, units: range
) -> Contents:
    return build_shard(shards[units.start], config, image_size)


def summarise_shards(store: Store) -> BuildResult:
    counts = store.counts
    clips = sum(under(counts, "clips").values())
    return BuildResult(
        records={kind: counts[f"records.{kind}"] for kind in KINDS},
        pairs={kind: halves // 2 for kind, halves in under(counts, "pair_halves").items()},
        clips=clips,
        clip_failure_share=counts["clips.failure"] / max(clips, 1),
        quality=Quality.model_validate_json(store.read(QUALITY)),
        digest=store.digest,
    )
