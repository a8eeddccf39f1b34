"""Policies that read the simulator's truth, and so run beside it: the teacher, and arm O."""

from collections.abc import Sequence

from rollyard.actors.policy_server import Serving, load_sys1
from rollyard.actors.policy_spec import PolicySpec
from rollyard.platform.contracts.policy import Decision, Request
from rollyard.platform.records.object_truth import object_truths
from rollyard.platform.records.record import ObjectTruth
from rollyard.platform.sim.truth import Oracle


class PrivilegedSys1:
    """It is told where every object is. Which of them is meant, it must still read."""

    def __init__(self, spec: PolicySpec, serving: Serving, oracle: Oracle) -> None:
        self._policy, self._oracle = load_sys1(spec, serving, "cpu"), oracle

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return self._policy.decide(requests, self._see)

    def _see(self, request: Request) -> Sequence[ObjectTruth]:
        truth = self._oracle.truth(request.rollout)
        return object_truths(truth, request.observation.state.tcp, None)
