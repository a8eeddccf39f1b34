"""The policies of a run on a rig, loaded and ready to answer in time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rollyard.actors.policy_server import Serving, ask_actor
from rollyard.actors.rollout_worker import PrivilegedSys1
from rollyard.pipelines.robot.frozen import Frozen
from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.task import Truth
from rollyard.platform.policies.reply import Ask, Trusted, ask_of
from rollyard.platform.worlds.real.cases import start_of
from rollyard.platform.worlds.real.world import RealWorld


class Systems:
    """On a twin, it is also the teacher, and the oracle of any other privileged policy."""

    def __init__(self, frozen: Frozen, serving: Serving, servers: Mapping[str, str]) -> None:
        self._frozen, self._asks = frozen, list[Ask]()
        for spec in frozen.policies:
            if spec.privileged:
                policy = PrivilegedSys1(spec, serving, self) if spec.card else self
                self._asks.append(ask_of(Trusted(policy)))
            else:
                self._asks.append(ask := ask_actor(servers[spec.name]))
                ask([])()

    def warm_up(self, policy: int, case: SceneCase) -> None:
        """A first reply can take seconds, which a trial does not have. An LLM's costs money."""
        spec, rig, arm = self._frozen.policies[policy], case.scene.rig, start_of(case)
        if not (spec.privileged or spec.llm):
            grey = np.full((rig.image_size, rig.image_size, 3), 128, np.uint8)
            observation = Observation(0.0, {each.name: grey for each in rig.cameras}, arm, arm)
            request = Request("warm-up", case.goals[0].instruction, 0, observation, case.delay)
            request = replace(request, embodiment=case.embodiment)
            calibrated = self._frozen.config.geometry == "G1"
            self._asks[policy]([replace(request, cameras=rig.cameras) if calibrated else request])()

    def ask(self, policy: int, world: RealWorld) -> Ask:
        spec, self._world = self._frozen.policies[policy], world
        return spec.handicap.wrap(self._asks[policy], spec.kind == "teacher")

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        return [self._world.task.teach(each, self.truth(each.rollout)) for each in requests]

    def truth(self, rollout: str) -> Truth:
        case, frames = self._world.case, self._world.frames
        first, now = frames[0].truth, frames[-1].truth
        assert first and now, "only a twin is given privileged policies"
        assets = self._frozen.catalogue.assets(case.scene)
        return Truth(case, assets, now[0], first[0][:, 2], now[1])
