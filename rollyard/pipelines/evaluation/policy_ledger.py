"""Keeps an output to the rollouts of the same policies, however many commands fill it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rollyard.actors.policy_server import Serving, fingerprint_of
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.rollout_worker import PolicyReport
from rollyard.pipelines.parts_job import Runner
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.core.progress import warn
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.part import Commit

_ENOUGH_MISSHAPEN = 50  # rollouts, after which no better reply is waited for


class PolicyLedger:
    """The fingerprints are in the output's manifest."""

    def __init__(self, output: Output, same_policy: bool) -> None:
        self._output, self._same_policy = output, same_policy
        self._excused: dict[str, str] = {}  # a doubt from before this command met the policy

    def require_same(
        self,
        policies: Sequence[PolicySpec],
        serving: Serving,
        address: str | None,
        request_for: Callable[[PolicySpec], Request] | None = None,
        has_rollouts: bool = True,
    ) -> None:
        """Before earlier rollouts are reused or added to. `request_for` gives one that makes a
        lazy policy load, and by default that is the first which it was ever put.

        Without `has_rollouts`, as when a run is frozen, it is also how policies are first recorded.
        """
        if has_rollouts and not self._output.commits:
            return
        for spec in (each for each in policies if each.kind in ("class", "openpi")):
            then = self._recorded(spec.name)
            is_lazy = {*then.files.values()} - {*then.at_start} if then else not has_rollouts
            asks = is_lazy and not spec.mapping
            request = (request_for or self._first_request)(spec) if asks else None
            now = fingerprint_of(spec, serving, address, request, [*then.files] if then else [])
            now = now.model_copy(update={"doubt": ""})
            if then:
                self._require_unchanged(spec.name, now, then)
                unknown = (now.unknown or then.unknown) if has_rollouts else ""
                self._require_sure(spec.name, unknown or now.doubt_on_return(then))
            elif has_rollouts:
                self._require_sure(spec.name, "nothing was recorded of what it was then")
            self._record(spec.name, now.after(then or now))

    def admit(self, name: str, now: Fingerprint) -> None:
        """Before any rollout of the policy as it now is is kept."""
        if now.doubt == self._excused.setdefault(name, now.doubt):
            now = now.model_copy(update={"doubt": ""})
        if then := self._recorded(name):
            self._require_unchanged(name, now, then)
            self._require_sure(name, now.doubt_since(then))
        self._record(name, now.after(then or now))

    def guard(self, run: Runner, are_new: bool = False) -> Runner:
        """It commits no part of another policy, and none while a policy has made no sense."""

        def guarded(work: list[range], workers: int, on_part: Callable[[Commit], None]) -> None:
            sensible = _SenseCheck(is_over=bool(self._output.commits) and not are_new)
            held: list[Commit] = []

            def on_guarded_part(commit: Commit) -> None:
                reports: Mapping[str, PolicyReport] = commit.report
                for name, report in reports.items():
                    for fingerprint in report.fingerprints:
                        self.admit(name, fingerprint)
                sensible.add(reports)
                held.append(commit.model_copy(update={"report": None}))
                while held and sensible.is_over:
                    on_part(held.pop(0))

            run(work, workers, on_guarded_part)
            sensible.require(1)

        return guarded

    def _first_request(self, spec: PolicySpec) -> Request:
        store = EpisodeStore(self._output.root)
        stored = (store[index] for index in range(len(store)))
        episode = next((each for each in stored if each.info.policy == spec.name), store[0])
        case = episode.info.case
        request = Request(case.id, case.goals[0].instruction, 0, episode.observation(0), case.delay)
        cameras = case.calibration if self._output.manifest.config.get("geometry") == "G1" else ()
        return replace(
            request, reference=episode.reference, cameras=cameras, embodiment=case.embodiment
        )

    def _recorded(self, name: str) -> Fingerprint | None:
        stored = self._output.manifest.policies.get(name)
        return None if stored is None else Fingerprint.model_validate(stored)

    def _record(self, name: str, fingerprint: Fingerprint) -> None:
        if fingerprint != self._recorded(name):
            self._output.record_policy(name, fingerprint.model_dump(mode="json"))

    def _require_unchanged(self, name: str, now: Fingerprint, then: Fingerprint) -> None:
        if change := now.change_since(then):
            raise RollyardError(
                f"{name} is not the policy that {self._output.root} was begun with: {change}. Put "
                "that back to go on, or choose another --out."
            )

    def _require_sure(self, name: str, doubt: str) -> None:
        if doubt and not self._same_policy:
            raise RollyardError(
                f"{name} may not be the policy that {self._output.root} was begun with: {doubt}. "
                "If it is, add --same-policy. If not, choose another --out."
            )


class _SenseCheck:
    """Over once every policy has given a reply that was not of the wrong shape."""

    def __init__(self, is_over: bool) -> None:
        self.is_over = is_over
        self._sensible: set[str] = set()
        self._rollouts: Counter[str] = Counter()
        self._flaws: dict[str, str] = {}

    def add(self, reports: Mapping[str, PolicyReport]) -> None:
        for name, report in reports.items():
            if report.doubt and name not in self._rollouts:
                warn(
                    f"The first actions of {name} are suspect. {report.doubt} To see them, run "
                    "`rollyard doctor` with the same --policy and --env."
                )
            self._rollouts[name] += report.rollouts
            self._flaws.setdefault(name, report.flaw)
            self._sensible |= set() if report.flaw else {name}
        self.is_over |= self._sensible >= reports.keys()
        self.require(_ENOUGH_MISSHAPEN)

    def require(self, rollouts: int) -> None:
        for name, count in self._rollouts.items():
            if not self.is_over and name not in self._sensible and count >= rollouts:
                raise misshapen(name, self._flaws[name])


def misshapen(name: str, flaw: str) -> RollyardError:
    return RollyardError(
        f"Every reply of {name} had the wrong shape or type, so it has no score: {flaw}. Correct "
        "the policy or its mapping, and run this again."
    )
