"""One case in the rollout loop: its Sys0, its budgets and what has been recorded of it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rollyard.platform.contracts.case import Case
from rollyard.platform.contracts.episode import (
    Episode,
    EpisodeInfo,
    Origin,
    Outcome,
    Round,
    WaypointTrack,
)
from rollyard.platform.contracts.observation import CONTROL_PERIOD, Observation
from rollyard.platform.contracts.policy import HISTORY, Decision, Plan, Request, Status, Transition
from rollyard.platform.contracts.world import Motion, Verdict
from rollyard.platform.robot.kinematics import kinematics_of
from rollyard.platform.robot.sys0 import Sys0, is_well_formed
from rollyard.platform.robot.sys0_config import Sys0Config
from rollyard.platform.rollout.events import find_events
from rollyard.platform.rollout.success import hold_steps
from rollyard.platform.seeding import stable_id

_REJECTIONS_IN_A_ROW = 3


class Trial:
    def __init__(self, case: Case, first: Observation, config: Sys0Config) -> None:
        self._case = case
        self._steps = config.replan_steps
        self._kinematics = kinematics_of(case.scene.engine, case.scene.rig.gripper)
        self._sys0 = Sys0(config, self._kinematics, first.commanded, first.time)

        self._observations = [first]
        self._rounds: list[Round] = []
        self._plans: list[Plan] = []
        self._history: deque[Transition] = deque(maxlen=HISTORY)

        self._rejections = 0
        self._failure: Outcome | None = None
        self._completed = False

    @property
    def running(self) -> bool:
        return not (self._completed or self._failure)

    def request(self) -> Request:
        case, now = self._case, self._observations[-1]
        version = case.version_at(now.time)
        self._sys0.set_goal(version)
        return Request(
            rollout=case.id,
            instruction=case.goals[version].instruction,
            version=version,
            observation=now,
            plan_start=now.time + case.delay,
            history=tuple(self._history),
            notes=case.notes_at(now.time),
            reference=self._observations[0].reference if version == 0 else None,
        )

    def execute(self, request: Request, decision: Decision) -> Motion:
        now = request.observation
        plan = _own_copy(decision.plan)
        pushed = self._disturb(plan, now.time)

        rejection = None
        if decision.status == Status.EXECUTE:
            rejection = self._sys0.submit(pushed, request)
        else:
            self._sys0.hold()

        # A policy's own `complete` scores nothing: the arm holds, then the world is scored.
        self._completed = decision.status == Status.COMPLETE
        self._rejections = self._rejections + 1 if rejection else 0
        if decision.status == Status.ESCALATE:
            self._failure = Outcome.ESCALATED
        elif self._rejections == _REJECTIONS_IN_A_ROW:
            self._failure = Outcome.REJECTED
        motion = self._sys0.advance(hold_steps(self._case) if self._completed else self._steps)

        self._history.append(Transition(now.time, now.state, decision, motion, rejection))
        self._plans += [plan] if plan else []
        self._rounds.append(
            Round(
                frame=len(self._observations) - 1,
                plan_start=request.plan_start,
                status=decision.status,
                phase=decision.phase,
                rejection=rejection,
                waypoints=len(plan.times) if plan else 0,
                disturbed=pushed is not plan,
            )
        )
        return motion

    def observe(self, observations: Sequence[Observation]) -> None:
        self._observations.extend(observations)
        if self.running and self._observations[-1].time > self._case.time_limit:
            self._failure = Outcome.TIMEOUT

    def episode(self, policy: str, origin: Origin, verdict: Verdict) -> Episode:
        times = np.array([each.time for each in self._observations])
        commands = np.array([each.commanded.gripper for each in self._observations])
        info = EpisodeInfo(
            id=stable_id(self._case.id, policy, origin),
            origin=origin,
            policy=policy,
            case=self._case,
            outcome=self._failure or verdict.outcome,
            events=find_events(self._case, times, commands, verdict.truth),
            rounds=tuple(self._rounds),
        )
        requested = None
        if self._plans:
            requested = WaypointTrack(
                times=np.concatenate([plan.times for plan in self._plans]),
                tcp=np.concatenate([plan.tcp for plan in self._plans])[:, None],
                gripper=np.concatenate([plan.gripper for plan in self._plans])[:, None],
            )
        return Episode.recorded(info, self._observations, requested, verdict.truth)

    def _disturb(self, plan: Plan | None, time: float) -> Plan | None:
        """The plan, pushed aside by any position error that is staged for this round."""
        length = self._steps * CONTROL_PERIOD
        for trouble in self._case.troubles:
            if plan and trouble.kind == "position_error" and 0 <= time - trouble.time < length:
                tcp = plan.tcp.copy()
                tcp[:, :3] += np.minimum(plan.times / length, 1)[:, None] * trouble.offset
                plan = replace(plan, tcp=tcp)
        return plan


def _own_copy(plan: object) -> Plan | None:
    """A policy may reuse its buffers. A malformed plan counts as none."""
    if not (isinstance(plan, Plan) and is_well_formed(plan)):
        return None
    return Plan(plan.times.astype(float), plan.tcp.astype(float), plan.gripper.astype(float))
