"""A trained world model as a World. After the first frame it consults no simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from rollyard.models.checkpoint import load_network
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.learner import to_device
from rollyard.models.scaling import denormalise, normalise
from rollyard.models.text import tokenize
from rollyard.models.world.network import Past, WorldNetwork
from rollyard.models.world.state import LAG_SIZE, state_features, state_from_lag
from rollyard.platform.contracts.case import Case
from rollyard.platform.contracts.episode import ArmTrack, Origin, Outcome
from rollyard.platform.contracts.observation import CONTROL_PERIOD, Observation
from rollyard.platform.contracts.world import Motion, Verdict
from rollyard.platform.records.controls import CONTROL_MEMORY, control_features
from rollyard.platform.rollout.success import entered_keep_out, hold_steps, stayed_up
from rollyard.platform.seeding import random_stream


@dataclass
class _Rollout:
    case: Case
    seen: list[Observation]

    def latest(self, count: int) -> list[Observation]:
        """Before the start, the first frame stands in, as it does in the clips."""
        return ([self.seen[0]] * count + self.seen)[-count:]


class LearnedWorld:
    origin: Origin = "generated"

    def __init__(
        self,
        checkpoint: Path,
        first_frames: Callable[[Sequence[Case]], Sequence[Observation]],
        judge: Path | None = None,
        device: str = "cpu",
    ) -> None:
        self._card, self._network = load_network(checkpoint, WorldNetwork, "world", device)
        self._judge = self._network.judge
        if judge:
            self._judge = load_network(judge, JudgeNetwork, "judge", device)[1]
        self._first_frames = first_frames
        self._rollouts: list[_Rollout] = []

    def reset(self, cases: Sequence[Case]) -> Sequence[Observation]:
        firsts = self._first_frames(cases)
        self._rollouts = [
            _Rollout(case, [first]) for case, first in zip(cases, firsts, strict=True)
        ]
        return firsts

    def step(self, plans: Sequence[Motion]) -> list[list[Observation]]:
        interval = self._card.models.world.interval
        before = [len(rollout.seen) for rollout in self._rollouts]
        for start in range(0, max(map(len, plans)), interval):
            pieces = (plan[start : start + interval] for plan in plans)
            self._generate([pair for pair in zip(self._rollouts, pieces, strict=True) if pair[1]])
        return [each.seen[count:] for each, count in zip(self._rollouts, before, strict=True)]

    @torch.inference_mode()
    def score(self) -> list[Verdict]:
        verdicts = []
        for rollout in self._rollouts:
            case = rollout.case
            views = self._video(rollout.seen[-hold_steps(case) - 1 :])
            target = tokenize([case.scene.objects[case.target].description] * len(views))
            device = self._network.places.device
            up = self._judge.logits(torch.from_numpy(views).to(device), target.to(device)) > 0

            times = np.array([each.time for each in rollout.seen])
            tcp = np.array([each.state.tcp for each in rollout.seen])
            outcome = Outcome.KEEP_OUT if entered_keep_out(case, times, tcp) else Outcome.SUCCESS
            verdicts.append(
                Verdict(outcome if stayed_up(case, up.cpu().numpy()) else Outcome.NOT_LIFTED)
            )
        return verdicts

    @torch.inference_mode()
    def _generate(self, work: Sequence[tuple[_Rollout, Motion]]) -> None:
        config, scales, like = self._card.models.world, self._card.scales, self._network.places
        frames = np.array([self._video(rollout.latest(config.context)) for rollout, _ in work])
        states = state_features(ArmTrack.of([rollout.seen[-1].state for rollout, _ in work]))
        controls = np.array([self._controls(rollout, motion) for rollout, motion in work])
        past = Past(
            torch.from_numpy(frames),
            torch.from_numpy(normalise(states, scales["state"])),
            torch.from_numpy(normalise(controls, scales["controls"])),
        )

        # The noise follows from the case and the time, so it is the same in any batch.
        streams = [random_stream(rollout.case.id, len(rollout.seen)) for rollout, _ in work]
        noise = [
            torch.from_numpy(
                np.array([each.standard_normal(shape, np.float32) for each in streams])
            )
            for shape in ((config.interval, *frames.shape[2:]), (config.interval, LAG_SIZE))
        ]
        video, lag = self._network.sample(
            to_device(past, like), *(x.to(like.device) for x in noise)
        )
        videos, lags = video.cpu().numpy(), denormalise(lag.cpu().numpy(), scales["lag"])

        for row, (rollout, motion) in enumerate(work):
            for step, command in enumerate(motion):
                time = round(rollout.seen[-1].time + CONTROL_PERIOD, 9)
                views = dict(zip(self._card.data.views, videos[row, step], strict=True))
                state = state_from_lag(lags[row, step], command)
                rollout.seen.append(Observation(time, views, state, command))

    def _controls(self, rollout: _Rollout, motion: Motion) -> np.ndarray:
        """A motion that is shorter than the interval ends in a hold."""
        earlier = [each.commanded for each in rollout.latest(CONTROL_MEMORY)]
        hold = [motion[-1]] * (self._card.models.world.interval - len(motion))
        track = ArmTrack.of([*earlier, *motion, *hold])
        return control_features(track.tcp[:, 0], track.gripper[:, 0], CONTROL_PERIOD)[
            len(earlier) :
        ]

    def _video(self, observations: Sequence[Observation]) -> np.ndarray:
        return np.array([[each.views[n] for n in self._card.data.views] for each in observations])
