"""Adds policies to a finished run. Each part is made again, from its old episodes and the new."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from rollyard.actors.earlier_parts import Earlier
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import RolloutJob
from rollyard.pipelines.evaluation.policy_ledger import PolicyLedger
from rollyard.pipelines.parts_job import remake
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.manifest import FILE, Manifest, read_manifest
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.part import Commit, Part
from rollyard.platform.storage.store import commit_files

if TYPE_CHECKING:
    from rollyard.pipelines.evaluation.evaluate import EvaluateConfig

_FOUNDERS = "begun_with"


@dataclass(frozen=True)
class Lineup:
    """Which of a command's policies its run has already."""

    names: list[str]
    stored: list[str]  # all of them, unless the command adds some
    founders: list[str]  # those whose pictures the run's cases were drawn for

    @classmethod
    def of(cls, out: Location, policies: Sequence[PolicySpec]) -> Self:
        names = [each.name for each in policies]
        if not ((out / FILE).is_file() and commit_files(out)):
            return cls(names, names, names)
        manifest = read_manifest(out)
        stored = [*dict.fromkeys(manifest.identity.get("policy", ()))]
        if manifest.command != "evaluate" or stored == names:
            return cls(names, names, manifest.identity.get(_FOUNDERS, names))

        if not ({*stored} < {*names} and manifest.finished):
            then = (
                "To add one, name it after those" if manifest.finished else "Finish it with those"
            )
            raise RollyardError(
                f"{out} was made with other settings or inputs: its policy list is "
                f"{' '.join(stored)}. {then}, or choose another --out."
            )
        return cls(names, stored, manifest.identity.get(_FOUNDERS, stored))

    @property
    def added(self) -> list[str]:
        return [each for each in self.names if each not in self.stored]

    @property
    def settings(self) -> dict[str, list[str]]:
        return {} if self.founders == self.names else {_FOUNDERS: self.founders}

    def so_far(self, wanted: Manifest) -> Manifest:
        """What the run's manifest must be now, if only the added policies set the two apart."""
        if not self.added:
            return wanted
        identity: dict[str, Any] = wanted.identity | {"policy": self.stored}
        own = {k: v for k, v in identity.pop("own_cameras", {}).items() if k in self.stored}
        identity |= {"own_cameras": own} if own else {}
        if self.founders == self.stored:
            del identity[_FOUNDERS]
        inputs = {k: v for k, v in wanted.inputs.items() if k not in self.added}
        return wanted.model_copy(update={"identity": identity, "inputs": inputs})


def complete_parts(
    output: Output,
    config: "EvaluateConfig",
    wanted: Manifest,
    job: RolloutJob,
    ledger: PolicyLedger,
) -> None:
    """The run stays as it was until a new policy's first rollouts are in."""
    names = [each.name for each in job.policies]
    short = [x for x in output.commits if len(x.entries) < (x.stop - x.start) * len(names)]
    if not short:
        return
    table = Part(output.root, short[0]).table("episodes", ["policy"])
    assert table
    lacking = tuple(x for x in job.policies if x.name not in table["policy"].to_pylist())
    earlier = Earlier({each.start: each for each in short}, names)
    adding = replace(job, policies=lacking, earlier=earlier)
    guarded = ledger.guard(adding.run, are_new=len(short) == len(output.commits))

    def run(work: list[range], workers: int, on_part: Callable[[Commit], None]) -> None:
        def on_fuller_part(commit: Commit) -> None:
            if output.manifest.finished:
                output.become(wanted)
            on_part(commit)

        guarded(work, workers, on_fuller_part)

    remake(output, config, f"add {len(lacking)} to the run", short, run, adding.reads)
