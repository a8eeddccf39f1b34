"""One trial on a rig, as a World whose time never pauses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.episode import ArmTrack, Episode, Outcome, TruthTrack, ViewTrack
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.policy import Decision, Request, Status
from rollyard.platform.core.task import Task
from rollyard.platform.core.world import Motion, Verdict, World
from rollyard.platform.policies.reply import Ask, Pending, Reply
from rollyard.platform.robots.kinematics import kinematics_of
from rollyard.platform.robots.rizon import CONTROL_PERIOD
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.worlds.real.cases import start_of
from rollyard.platform.worlds.real.client import Client
from rollyard.platform.worlds.real.setpoints import Setpoints
from rollyard.platform.worlds.real.stops import Cause, Stop
from rollyard.platform.worlds.real.take import Frame

_TRANSIT = 0.03  # s allowed for Sys0's work and the command's way to the rig


class RealWorld(World):
    """The arm must be at the case's start, and the objects laid out."""

    def __init__(
        self,
        client: Client,
        case: SceneCase,
        task: Task,
        take: str,
        reference: np.ndarray | None = None,
    ) -> None:
        self.task = task
        self.origin = "twin" if client.rig.twin else "real"
        self.stopped = False
        self.stop: Stop | None = None
        self.frames: list[Frame[np.ndarray]] = []
        self.arrivals: list[float] = []  # of each command at the rig, s since 1970
        self._client, self.case, self._take, self._reference = client, case, take, reference
        self._ahead: Motion = ()

    def run(self, ask: Ask, policy: str, rules: Rules) -> Episode:
        lane = Lane(self, self._timed(ask), live=self)
        (episode,) = roll_out([lane], policy, [self.case], 1, rules)

        began, views = self.frames[0].observed_at, {}
        for name, view in episode.views.items():
            times = np.array([each.view_times[name] - began for each in self.frames])
            views[name] = ViewTrack(times, view.frames)
        detail = str(self.stop) if self.stopped and not episode.conduct.detail else None
        conduct = episode.conduct.model_copy(update={"detail": detail} if detail else {})
        return replace(episode, views=views, conduct=conduct)

    def reset(self, cases: Mapping[int, Case]) -> dict[int, Observation]:
        first = self._observe(self._client.begin(self._take), start_of(self.case))
        return {0: replace(first, reference=self._reference)}

    def expect(self, ahead: Motion) -> None:
        self._ahead = ahead

    def step(self, motions: Mapping[int, Motion]) -> dict[int, list[Observation]]:
        motion = motions[0]
        if not motion:
            self.stop = self._client.rest()
            return {0: []}

        until = self._now + CONTROL_PERIOD * len(motion)
        path = self._setpoints([*motion, *self._ahead])
        self.arrivals.append(self._client.follow(path, min(until, path.times[-1])))
        footage = self._client.footage(until)
        if len(footage.frames) < len(motion):
            self.stopped, self.stop = True, footage.stop
        return {0: [*map(self._observe, footage.frames, motion)]}

    def score(self, slots: Sequence[int]) -> dict[int, Verdict]:
        """Only a twin knows what became of the objects."""
        self._client.rest()
        rows = [each.truth for each in self.frames if each.truth]
        if not rows:
            return {0: Verdict(Outcome.UNJUDGED)}
        truth = TruthTrack(*map(np.array, zip(*rows, strict=True)))
        past = self.case, ArmTrack.of([each.reading.state for each in self.frames]), truth
        return {0: Verdict(self.task.score(*past), truth, progress=self.task.progress(*past))}

    @property
    def _now(self) -> float:
        """The time of the last frame."""
        return round(CONTROL_PERIOD * (len(self.frames) - 1), 9)

    def _observe(self, frame: Frame[np.ndarray], commanded: ArmState) -> Observation:
        self.frames.append(frame)
        views = {each.name: frame.views[each.name] for each in self.case.scene.rig.cameras}
        views |= {name: np.zeros_like(views[name]) for name in self.case.dropped_at(self._now)}
        return Observation(self._now, views, frame.reading.state, commanded)

    def _setpoints(self, motion: Motion) -> Setpoints:
        kinematics = kinematics_of("mujoco", self.case.scene.rig.gripper)
        knots = [
            knot for each in motion for knot in (*(() if each.via is None else each.via), each.knot)
        ]
        spacing = CONTROL_PERIOD * len(motion) / len(knots)
        return Setpoints(
            self._now + spacing * np.arange(1, len(knots) + 1),
            np.array([kinematics.forward(knot[:-1]) for knot in knots]),
            np.array([knot[-1] for knot in knots]),
        )

    def _timed(self, ask: Ask) -> Ask:
        """A plan starts when it can really be at the rig, however long the policy says it took."""

        def on_time(reply: Reply) -> Reply:
            if not (reply.decision or reply.fault):
                # The loop would begin again by itself, and only an operator can reset a table.
                self._client.station.halt(self._client.ticket, Cause.POLICY_RESTARTED, reply.detail)
                return replace(reply, decision=Decision(Status.OBSERVE), detail="")
            waited = self._client.time - self._now + _TRANSIT
            overhead = max(waited - max(self.case.delay, reply.seconds), 0)
            return replace(reply, delay=reply.delay + overhead)

        def timed(requests: Sequence[Request]) -> Pending:
            pending = ask(requests)
            return lambda: [*map(on_time, pending())]

        return timed
