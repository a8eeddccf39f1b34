"""What every pipeline that writes parts does alike: describe its output, then fill the gaps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

from pydantic import BaseModel

from rollyard.actors.metrics import JobMetrics
from rollyard.actors.resources import available, capacity, require_cpu, require_room
from rollyard.actors.session import is_in_ray, ray_session
from rollyard.actors.shared_paths import require_shared
from rollyard.pipelines.commands import IS_COMMAND
from rollyard.pipelines.settings import RayConfig
from rollyard.platform.core.config import MOST_COUNT
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import progress_bar
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import Kind, Manifest
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.pace import paced
from rollyard.platform.storage.part import Commit
from rollyard.platform.worlds.mujoco.render_backend import default_backend

type Runner = Callable[[list[range], int, Callable[[Commit], None]], None]

# Paths are known by the digest of what they hold, and counts may grow.
_NOT_IDENTITY = {
    *("address", "workers", "renderer", "device", "preset", "worlds", "batch_limit"),
    *("out", "store", "stores", "shards", "init", "objects", "judge", "questions", "suite", "env"),
    *("episodes", "count", "trials", "loaders", "gpu_share"),
    *("world", "starts", "calibration", "paired", "runs", "replays", "attended", "keep_learned"),
    *("zero_stage", "accumulation", "activation_checkpointing", "dry_run", "gpu_memory_gb"),
    *("checkpoint_every", "keep_checkpoints", "validate_every", "cuda_graphs", "compile"),
    *("path", "mapping", "skip_bad", "same_policy", "wandb", "report"),
}


def manifest_of(
    kind: Kind, command: str, config: Any, inputs: Mapping[str, str], **resolved: Any
) -> Manifest:
    """`resolved` holds what defaults and files turned out to mean."""
    settings = config.model_dump(mode="json") | resolved
    return Manifest(
        kind=kind,
        command=command,
        seed=config.seed,
        config=settings,
        identity={k: v for k, v in settings.items() if k not in _NOT_IDENTITY},
        at_default=tuple(_at_default(config)),
        inputs=dict(inputs),
    )


def _at_default(config: BaseModel) -> Iterator[str]:
    for name, field in type(config).model_fields.items():
        if (value := getattr(config, name)) == field.default:
            yield name
        if isinstance(value, BaseModel):
            yield from (f"{name}.{each}" for each in _at_default(value))


def fill(
    output: Output,
    config: RayConfig,
    label: str,
    total: int,
    largest: int,
    run: Runner,
    reads: Iterable[Location | None],
    few: int = 0,
) -> None:
    """Have `run(work, workers, on_part)` make the missing units. With none, Ray never starts.

    `reads` are the inputs that its workers open. Up to `few` units are quicker without Ray.
    """
    if total > MOST_COUNT:
        raise RollyardError(
            f"This asks for {total:,} episodes or cases, and one output takes {MOST_COUNT:,}. Ask "
            "for fewer, and make the rest in another --out with another --seed."
        )
    if gaps := output.missing(total):
        if sum(map(len, gaps)) <= few and _may_run_here(config):
            config = config.model_copy(update={"workers": 0})
        _make(output, config, label, total, gaps, largest, run, reads)


def _may_run_here(config: RayConfig) -> bool:
    """With MUJOCO_GL=egl, this process has loaded a GL library that a worker would not."""
    is_software = {default_backend(), getattr(config, "renderer", "osmesa")} == {"osmesa"}
    is_placed = config.workers is not None or config.address or is_in_ray()
    return IS_COMMAND.get() and is_software and not is_placed


def remake(
    output: Output,
    config: RayConfig,
    label: str,
    parts: list[Commit],
    run: Runner,
    reads: Iterable[Location | None],
) -> None:
    """As `fill`, but `run` makes a new part in the place of each of these."""
    if work := [range(each.start, each.stop) for each in parts]:
        total, largest = max(each.stop for each in output.commits), max(map(len, work))
        _make(output, config, label, total, work, largest, lambda _, *rest: run(work, *rest), reads)


def _make(
    output: Output,
    config: RayConfig,
    label: str,
    total: int,
    gaps: list[range],
    largest: int,
    run: Runner,
    reads: Iterable[Location | None],
) -> None:
    missing, command, has_ray = sum(map(len, gaps)), output.manifest.command, config.workers != 0
    with (
        ray_session(config.address) if has_ray else nullcontext(),
        progress_bar(label, total, total - missing, moving=has_ray) as bar,
        paced(output.root, command, total, total - missing, bar) as advance,
    ):
        metrics = JobMetrics(command, str(output.root), missing) if has_ray else None

        def on_part(commit: Commit) -> None:
            output.commit(commit)
            if metrics:
                metrics.add(commit)
            advance(commit.stop - commit.start)

        workers = 0
        if has_ray:
            require_cpu()
            require_shared(output.root, reads)
            # An autoscaler is asked for no more cores than there are whole parts.
            wanted = min(capacity("CPU"), -(-missing // largest))
            workers = config.workers or max(available("CPU"), wanted)
            require_room(min(workers, missing))
        run(divide(gaps, workers or 1, largest), workers, on_part)


def divide(gaps: list[range], workers: int, largest: int) -> list[range]:
    """Unbroken ranges of at most `largest` units, in a number that keeps every worker busy."""
    units = sum(map(len, gaps))
    rounds = -(-units // (workers * largest))
    size = -(-units // (workers * rounds))
    return [gap[start : start + size] for gap in gaps for start in range(0, len(gap), size)]
