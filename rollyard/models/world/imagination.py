"""Continues a batch of rollouts with a trained world model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import scale_name
from rollyard.models.checkpoint import load_network
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.learner import to_device
from rollyard.models.scaling import denormalise
from rollyard.models.vision import stacked_views
from rollyard.models.world.backbones.interface import Text
from rollyard.models.world.chunks import LEAD_IN, SPAN, Chunks, without_video
from rollyard.models.world.flow import integrate
from rollyard.models.world.loss import WorldLearner
from rollyard.models.world.network import Past
from rollyard.models.world.own_numbers import expected_track, track_from_change
from rollyard.models.world.state import track_from_lag
from rollyard.platform.contracts.case import Case
from rollyard.platform.contracts.episode import ArmTrack
from rollyard.platform.contracts.observation import CONTROL_PERIOD, ArmState, Observation
from rollyard.platform.contracts.world import Motion
from rollyard.platform.records.controls import CONTROL_MEMORY, INTERVAL
from rollyard.platform.seeding import random_stream
from rollyard.platform.store.location import Location


@dataclass
class Rollout:
    """What has been seen decides all that follows. The cache only saves computing it again."""

    case: Case
    text: str
    seen: list[Observation]
    cache: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)  # by a chunk's last frame

    def ending_at(self, end: int, count: int) -> list[Observation]:
        """Before the start, the first frame stands in, as it does in the clips."""
        return [self.seen[max(frame, 0)] for frame in range(end + 1 - count, end + 1)]


class Imagination:
    def __init__(
        self, checkpoint: Location, judge: Location | None = None, device: str = "cpu"
    ) -> None:
        self.card, learner = load_network(checkpoint, WorldLearner, "world", device)
        self.judge = (
            load_network(judge, JudgeNetwork, "judge", device)[1] if judge else learner.judge
        )
        self._network = learner.world.network.to(torch.bfloat16 if device == "cuda" else None)
        self._like = self._network.state_head.weight
        self.steps, self.cached = self.card.models.world.sampling_steps, True

    @torch.inference_mode()
    def advance(self, rollouts: Sequence[Rollout], plans: Sequence[Motion]) -> None:
        """Adds to each rollout one observation for each set-point of its plan."""
        for start in range(0, max(map(len, plans)), INTERVAL):
            pieces = (plan[start : start + INTERVAL] for plan in plans)
            work = [pair for pair in zip(rollouts, pieces, strict=True) if pair[1]]
            self._generate(*zip(*work, strict=True))

    def _generate(self, rollouts: Sequence[Rollout], motions: Sequence[Motion]) -> None:
        # A motion that is shorter than a chunk ends in a hold, whose frames are dropped.
        commands = [[*motion, *[motion[-1]] * (INTERVAL - len(motion))] for motion in motions]
        spans = [
            [each.commanded for each in rollout.ending_at(len(rollout.seen) - 1, CONTROL_MEMORY)]
            + own
            for rollout, own in zip(rollouts, commands, strict=True)
        ]
        # Of these numbers, the network reads only the controls and the sight.
        standing, body = [[each.seen[-1].state] * SPAN for each in rollouts], _body(rollouts[0])
        video, lag = self._sample(rollouts, self._numbers(rollouts, standing, spans))

        asked = ArmTrack.of([replace(command, via=None) for own in commands for command in own])
        lag = denormalise(
            lag.reshape(len(asked.tcp), -1), self.card.scales[scale_name(body, "lag")]
        )
        if body:
            starts = ArmTrack.of([state for own in standing for state in own[:INTERVAL]])
            reached = track_from_change(lag, expected_track(starts, asked))
        else:
            reached = track_from_lag(lag, asked)
        states = batched(map(reached.at, range(len(lag))), INTERVAL)
        for rollout, *made in zip(rollouts, motions, video, states, strict=True):
            names = sorted(rollout.seen[0].views)
            for command, frame, state in zip(*made, strict=False):
                time = round(rollout.seen[-1].time + CONTROL_PERIOD, 9)
                views = dict(zip(names, frame, strict=True))
                rollout.seen.append(Observation(time, views, state, command))

    def _sample(self, rollouts: Sequence[Rollout], asked: Chunks) -> tuple[np.ndarray, np.ndarray]:
        network, device = self._network, self._like.device
        past = self._past(rollouts)

        def afresh(noisy: Chunks, levels: Tensor) -> Chunks:
            return network(self._past(rollouts), noisy, levels)

        # The noise follows from the case and the time, so it is the same in any batch.
        seeds = [random_stream(each.case.id, len(each.seen)).integers(2**62) for each in rollouts]
        sources = [torch.Generator(device).manual_seed(int(seed)) for seed in seeds]
        noise = [
            torch.stack([torch.randn(shape, generator=each, device=device) for each in sources])
            for shape in (past.sources.last[:1].shape, asked.lag.shape[1:])
        ]

        whole = torch.ones(len(rollouts), device=device)
        denoise = partial(network, past) if self.cached else afresh
        made = integrate(
            denoise, network.config, asked.holding(*noise), whole, 0 * whole, self.steps
        )
        before = torch.from_numpy(stacked_views([each.seen[-1] for each in rollouts])).to(device)
        return network.decode(made.video, before).cpu().numpy(), made.lag.cpu().numpy()

    def _past(self, rollouts: Sequence[Rollout]) -> Past:
        text = self._network.backbone.read([each.text for each in rollouts])
        ages = range(INTERVAL * (self._network.config.context - 1), -1, -INTERVAL)
        windows = [[0, *(max(len(each.seen) - 1 - age, 0) for age in ages)] for each in rollouts]
        for rollout, ends in zip(rollouts, windows, strict=True):
            rollout.cache = {k: v for k, v in rollout.cache.items() if self.cached and k in ends}

        places = [self._recall(rollouts, ends, text) for ends in zip(*windows, strict=True)]
        latents, memories = zip(*places, strict=True)
        first = self._seen_numbers([(each, 0) for each in rollouts])
        last = self._seen_numbers([(each, len(each.seen) - 1) for each in rollouts])
        first, last = replace(first, video=latents[0]), replace(last, video=latents[-1])
        return self._network.past(memories, first, last, text)

    def _recall(
        self, rollouts: Sequence[Rollout], ends: Sequence[int], text: Text
    ) -> tuple[Tensor, Tensor]:
        """The latents, and the keys and values, of one chunk of each rollout."""
        chunks = list(zip(rollouts, ends, strict=True))
        if rows := [row for row, (rollout, end) in enumerate(chunks) if end not in rollout.cache]:
            new = [chunks[row] for row in rows]
            frames = stacked_views([x for each, end in new for x in each.ending_at(end, LEAD_IN)])
            clips = torch.from_numpy(frames).to(self._like.device).unflatten(0, (-1, 1, LEAD_IN))
            clean = replace(self._seen_numbers(new), video=self._network.encode(clips))
            memory = self._network.remember(clean, Text(text.tokens[rows], text.present[rows]))
            for (rollout, end), *kept in zip(new, clean.video, memory, strict=True):
                rollout.cache[end] = kept[0], kept[1]

        latents, memories = zip(*(rollout.cache[end] for rollout, end in chunks), strict=True)
        return torch.stack(latents), torch.stack(memories)

    def _seen_numbers(self, chunks: Sequence[tuple[Rollout, int]]) -> Chunks:
        spans = [rollout.ending_at(end, SPAN) for rollout, end in chunks]
        measured = [[each.state for each in span] for span in spans]
        commanded = [[each.commanded for each in span] for span in spans]
        return self._numbers([each for each, _ in chunks], measured, commanded)

    def _numbers(self, rollouts: Sequence[Rollout], *states: Sequence[list[ArmState]]) -> Chunks:
        """From each rollout's measured and commanded span."""
        tracks = [
            ArmTrack.of([replace(state, via=None) for span in spans for state in span])
            for spans in states
        ]
        rows = np.arange(len(rollouts) * SPAN).reshape(-1, 1, SPAN)
        cameras = [each.case.scene.rig.cameras for each in rollouts]
        numbers = without_video(tracks, rows, cameras, self.card, _body(rollouts[0]))
        return to_device(numbers, self._like)


def _body(rollout: Rollout) -> str:
    """The same for all of a batch."""
    return rollout.case.scene.body
