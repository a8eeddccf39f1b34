"""The policies of a run on a rig, loaded and ready to answer in time."""

from collections.abc import Mapping, Sequence

from rollyard.actors.policy_server import ask_actor
from rollyard.actors.rollout_worker import PrivilegedSys1
from rollyard.pipelines.evaluation.policy_ledger import PolicyLedger, misshapen
from rollyard.pipelines.robot.frozen import Frozen
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.task import Truth
from rollyard.platform.policies.reply import Ask, Pending, Reply, Trusted, ask_of, is_misshapen
from rollyard.platform.rollout.trial import fitted_reply
from rollyard.platform.worlds.real.world import RealWorld

_TRIES = 16  # cases, on one of which a policy must give a reply of the right shape


class Systems:
    """On a twin, it is also the teacher, and the oracle of any other privileged policy."""

    def __init__(self, frozen: Frozen, servers: Mapping[str, str], ledger: PolicyLedger) -> None:
        self._frozen, self._ledger, self._asks = frozen, ledger, list[Ask]()
        for spec in frozen.policies:
            if spec.privileged:
                policy = PrivilegedSys1(spec, frozen.serving, self) if spec.card else self
                self._asks.append(ask_of(Trusted(policy)))
            else:
                self._asks.append(ask := ask_actor(servers[spec.name]))
                ask([])()
                self._require_sense(len(self._asks) - 1)

    def warm_up(self, policy: int, case: SceneCase) -> Reply:
        """A first reply can take seconds, which a trial does not have. An LLM's costs money."""
        spec = self._frozen.policies[policy]
        if spec.privileged or spec.llm:
            return Reply()
        return self._checked(policy, [self._frozen.blank_request(spec, case)])()[0]

    def ask(self, policy: int, world: RealWorld) -> Ask:
        spec, self._world = self._frozen.policies[policy], world
        shown = self._frozen.pictures[spec.name].shown_in
        return spec.handicap.wrap(
            lambda requests: self._checked(policy, [*map(shown, requests)]), spec.kind == "teacher"
        )

    def _checked(self, policy: int, requests: Sequence[Request]) -> Pending:
        """No reply of another policy than the frozen one moves the arm."""
        pending = self._asks[policy](requests)

        def replies() -> list[Reply]:
            found = pending()
            for fingerprint in (each.fingerprint for each in found if each.fingerprint):
                self._ledger.admit(self._frozen.policies[policy].name, fingerprint)
            return found

        return replies

    def _require_sense(self, policy: int) -> None:
        for case in self._frozen.cases[:_TRIES]:
            reply = fitted_reply(self.warm_up(policy, case), case.embodiment)
            if not is_misshapen(reply.fault, reply.detail):
                return
        raise misshapen(self._frozen.policies[policy].name, reply.detail)

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [self._world.task.teach(each, self.truth(each.rollout)) for each in requests]

    def truth(self, rollout: str) -> Truth:
        case, frames = self._world.case, self._world.frames
        first, now = frames[0].truth, frames[-1].truth
        assert first and now, "only a twin is given privileged policies"
        assets = self._frozen.catalogue.assets(case.scene)
        return Truth(case, assets, now[0], first[0][:, 2], now[1])
