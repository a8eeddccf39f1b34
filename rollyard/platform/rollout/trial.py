"""One case in the rollout loop: its executor, its budgets and what has been recorded of it."""

import copy
import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import (
    MOST_PRINTED,
    Conduct,
    Episode,
    EpisodeInfo,
    Origin,
    Outcome,
    Round,
    WaypointTrack,
)
from rollyard.platform.core.errors import without_secrets
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.policy import (
    HISTORY,
    Decision,
    Plan,
    Rejection,
    Request,
    Status,
    Transition,
)
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.core.world import Motion, Verdict
from rollyard.platform.policies.reply import Reply
from rollyard.platform.robots.executors import executor_of, fitted
from rollyard.platform.robots.sys0 import Sys0
from rollyard.platform.rollout.diagnosis.labels import explained
from rollyard.platform.rollout.events import find_events
from rollyard.platform.rollout.rules import Rules

_REJECTIONS_IN_A_ROW = 3


class Trial:
    def __init__(
        self, case: Case, first: Observation, rules: Rules, restarts: tuple[str, ...]
    ) -> None:
        self.case = case
        self.restarts = restarts
        self.given_up = False
        self._rules = rules
        self._period = case.period
        self._executor = executor_of(case, first, rules.sys0)

        self._observations = [first]
        self._replies: list[Reply] = []
        self._rounds: list[Round] = []
        self._plans: list[Plan] = []
        self._history: deque[Transition] = deque(maxlen=HISTORY)

        self._rejections, self._breaches = 0, list[str]()
        self._ending: Outcome | None = None  # whatever the world holds
        self._completed = False

    @property
    def running(self) -> bool:
        return not (self._completed or self._ending or self.given_up)

    def request(self) -> Request:
        case, now = self.case, self._observations[-1]
        version = case.version_at(now.time)
        self._executor.set_goal(version, now.time)
        return Request(
            rollout=case.id,
            instruction=case.goals[version].instruction,
            version=version,
            observation=now,
            plan_start=now.time + case.delay,
            history=tuple(self._history),
            notes=case.notes_at(now.time),
            reference=self._observations[0].reference if version == 0 else None,
            cameras=case.calibration if self._rules.geometry == "G1" else (),
            embodiment=case.embodiment,
            lasts=self._rules.sys0.replan_steps * self._period if case.step_rate else 0.0,
        )

    def execute(self, request: Request, reply: Reply) -> Motion:
        reply = fitted_reply(reply, self.case.embodiment)
        self._replies.append(reply)
        self._ending = reply.fault
        if reply.decision is None:
            if not reply.fault:
                self.given_up, self.restarts = True, (*self.restarts, reply.detail)
            return ()

        thinking = reply.seconds if self._rules.track == "deployment" else 0.0
        delay = max(self.case.delay, thinking) + reply.delay
        now = request.observation.time
        if now + delay > self.case.time_limit + self.case.delay:
            self._time_out()
            return self._executor.advance(math.ceil((self.case.time_limit - now) / self._period))
        return self._follow(replace(request, plan_start=now + delay), reply.decision)

    def ahead(self) -> Motion:
        """The running plan after this round, for as long as Sys0 would wait for the next one."""
        steps = math.floor(self._rules.sys0.max_age / self._period + 1e-6) if self.running else 0
        sys0 = copy.copy(self._executor)
        version = self.case.version_at(sys0.time)
        if version != sys0.version:
            return ()
        if version + 1 < len(self.case.goals):
            sys0.set_goal(version + 1, self.case.goals[version + 1].time)
        return sys0.advance(steps)

    def stop(self) -> None:
        """A failure that the policy had already earned stands."""
        if self._ending in (None, Outcome.TIMEOUT):
            self._ending = Outcome.STOPPED

    def observe(self, observations: Sequence[Observation]) -> None:
        self._forget(briefly=len(observations) == 1)
        self._observations.extend(observations)
        now, limit = self._observations[-1], self.case.time_limit
        self._completed |= now.ended
        if self.running and now.time > (limit if self._must_complete else limit - 1e-6):
            self._time_out()

    def episode(self, policy: str, origin: Origin, verdict: Verdict, simulator: str) -> Episode:
        if self.case.refusal:  # there is no motion to score, or to replay
            verdict, simulator = replace(verdict, progress=None), ""
        look = () if self.case.look == "plain" else (self.case.look,)
        info = EpisodeInfo(
            id=stable_id(self.case.id, policy, origin, *look),
            origin=origin,
            policy=policy,
            case=self.case,
            outcome=self._ending or verdict.outcome,
            rounds=tuple(self._rounds),
            collisions=verdict.collisions,
            figures=dict(verdict.figures),
            simulator=simulator,
            domain="real" if origin == "real" else "sim",
        )
        conduct = Conduct(
            latencies=tuple(round(each.seconds, 6) for each in self._replies),
            batches=tuple(each.batch for each in self._replies),
            usage=sum((Counter(each.usage) for each in self._replies if each.usage), Counter()),
            restarts=self.restarts,
            detail=self._replies[-1].detail,
            printed=without_secrets("".join(x.printed for x in self._replies))[-MOST_PRINTED:],
            rejections=tuple(self._breaches),
        )
        requested = None
        if self._plans:
            hands = self._plans[0].hands
            requested = WaypointTrack(
                times=np.concatenate([plan.times for plan in self._plans]),
                tcp=np.concatenate([plan.tcp for plan in self._plans]).reshape(-1, hands, 7),
                gripper=np.concatenate([plan.gripper for plan in self._plans]).reshape(-1, hands),
            )
        episode = Episode.recorded(info, self._observations, requested, verdict.truth, conduct)
        events = find_events(self.case, episode.times, episode.executed, verdict.truth)
        info = info.model_copy(update={"events": events})
        episode = replace(episode, info=info, channels=verdict.channels, progress=verdict.progress)
        return explained(episode, verdict.task)

    @property
    def _must_complete(self) -> bool:
        """Otherwise the world is simply scored when the time is up."""
        return isinstance(self.case, SceneCase) and self._replies[-1].can_complete

    def _forget(self, briefly: bool) -> None:
        """What only the policy needed. One that looks at every step would fill the memory."""
        read, every = self._observations[-1], cast(int, self.case.details.get("frame_every", 1))
        if read.native is not None:
            self._observations[-1] = read = replace(read, native=None)
        if briefly and (len(self._observations) - 1) % every:
            self._observations[-1] = replace(read, views={})

    def _time_out(self) -> None:
        if self._must_complete:
            self._ending = Outcome.TIMEOUT
        else:
            self._completed = True

    def _follow(self, request: Request, decision: Decision) -> Motion:
        """`request` holds the plan's actual start."""
        now, plan, status = request.observation, decision.plan, decision.status
        pushed = self._disturb(plan, now.time)
        version = self.case.version_at(request.plan_start)
        self._executor.set_goal(version, self.case.goals[version].time)

        rejection = None
        if status == Status.EXECUTE and not self.case.refusal:
            rejection = self._executor.submit(pushed, request)
        else:
            self._executor.hold(request.plan_start)
        if rejection:
            why = self._executor.breach if isinstance(self._executor, Sys0) else ""
            self._breaches.append(f"At {now.time:.1f} s, {rejection}" + f": {why}" * bool(why))
        self._settle(status, rejection)

        # A policy thinks of one thing at a time, so a round lasts at least until its reply.
        thinking = round((request.plan_start - now.time) / self._period, 6)
        steps = max(self._executor.round_steps(), math.ceil(thinking))
        if self._completed:
            steps = math.floor(thinking) + self.case.hold_steps
        motion = self._executor.advance(steps)

        self._history.append(Transition(now.time, now.state, decision, motion, rejection))
        self._plans += [plan] if plan and plan.actions is None else []
        self._rounds.append(
            Round(
                frame=len(self._observations) - 1,
                plan_start=request.plan_start,
                status=status,
                phase=decision.phase,
                rejection=rejection,
                waypoints=len(plan.times) if plan else 0,
                disturbed=pushed is not plan,
            )
        )
        return motion

    def _settle(self, status: Status, rejection: Rejection | None) -> None:
        # A policy's own `complete` scores nothing: the arm holds, then the world is scored.
        self._completed = status == Status.COMPLETE
        self._rejections = self._rejections + 1 if rejection else 0
        if self.case.refusal and status != Status.OBSERVE:
            self._ending = Outcome.SUCCESS if status == Status.ESCALATE else Outcome.WENT_AHEAD
        elif status == Status.ESCALATE:
            self._ending = Outcome.ESCALATED
        elif self._rejections == _REJECTIONS_IN_A_ROW:
            self._ending = Outcome.REJECTED

    def _disturb(self, plan: Plan | None, time: float) -> Plan | None:
        """The plan, pushed aside by any position error that is staged for this round."""
        length = self._rules.sys0.replan_steps * self._period
        for staged in self.case.disturbances:
            if plan and staged.kind == "position_error" and 0 <= time - staged.time < length:
                ramp = np.minimum(plan.times / length, 1)
                plan = plan.shifted(ramp[:, None] * staged.offset).turned(ramp * staged.turn)
        return plan


def fitted_reply(reply: Reply, robot: Embodiment) -> Reply:
    if not ((decision := reply.decision) and decision.plan):
        return reply
    try:
        plan = fitted(decision.plan, robot)
    except ValueError as error:
        return replace(reply, decision=None, fault=Outcome.MALFORMED, detail=str(error))
    return reply if plan is decision.plan else replace(reply, decision=replace(decision, plan=plan))
