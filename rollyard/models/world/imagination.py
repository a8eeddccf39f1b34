"""Continues a batch of rollouts with a trained world model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from rollyard.models.card import denormalise, normalise, scale_name
from rollyard.models.checkpoint import load_network
from rollyard.models.judge.loading import load_judge
from rollyard.models.training.cuda_graphs import BatchGraphs
from rollyard.models.training.learner import rows_of, to_device
from rollyard.models.vision import DeviceViews
from rollyard.models.world.backbones.interface import Text
from rollyard.models.world.chunks import SPAN, Chunks
from rollyard.models.world.context import Context, Rollout, Seen, track_of
from rollyard.models.world.flow import integrate
from rollyard.models.world.loss import WorldLearner
from rollyard.models.world.own_numbers import expected_track, has_state, track_from_change
from rollyard.models.world.state import lag_bounds, track_from_lag
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.episode import ArmTrack
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.core.world import Motion
from rollyard.platform.records.controls import CONTROL_MEMORY, INTERVAL
from rollyard.platform.storage.location import Location

_NOISE_STARTS = 2**22


@dataclass(frozen=True)
class _Prompt:
    window: dict[int, Seen]  # in order
    text: Text
    earlier: Tensor | None
    noise: Chunks


@dataclass(frozen=True)
class _Drawn:
    frames: Tensor  # uint8 [B, INTERVAL, V, H, W, 3]
    lag: Tensor


class Imagination:
    """Rollouts with the same robot and cameras are drawn together.

    If not `cached`, it keeps nothing from chunk to chunk, and makes the keys and values of its
    context again at every step.
    """

    def __init__(
        self, checkpoint: Location, judge: Location | None = None, device: str = "cpu"
    ) -> None:
        dtype = torch.bfloat16 if device == "cuda" else torch.float32
        self.card, learner = load_network(checkpoint, WorldLearner, "world")
        self.judge = load_judge(judge, device) if judge else learner.judge.to(device, torch.float32)
        self._network = learner.world.network.to(device, dtype)
        config = self.card.models.world
        self.steps, self.cached = config.sampling_steps, True
        self.graphs = BatchGraphs(enabled=device == "cuda" and config.backbone == "compact")
        self._context = Context(self._network, self.card, self.graphs)
        self._device, self._bounds = device, cache(self._lag_bounds)

    @torch.inference_mode()
    def advance(self, rollouts: Sequence[Rollout], plans: Sequence[Motion]) -> None:
        """Adds to each rollout one observation for each set-point of its plan."""
        for start in range(0, max(map(len, plans)), INTERVAL):
            alike = defaultdict(list)
            for rollout, plan in zip(rollouts, plans, strict=True):
                if piece := plan[start : start + INTERVAL]:
                    robot = rollout.case.embodiment
                    alike[robot.key, robot.views, robot.side].append((rollout, piece))
            for work in alike.values():
                self._generate(*zip(*work, strict=True))

    def _generate(self, rollouts: Sequence[Rollout], motions: Sequence[Motion]) -> None:
        # A motion that is shorter than a chunk ends in a hold, whose frames are dropped.
        spans = [
            [each.commanded for each in rollout.ending_at(len(rollout.seen) - 1, CONTROL_MEMORY)]
            + [*motion, *[motion[-1]] * (INTERVAL - len(motion))]
            for rollout, motion in zip(rollouts, motions, strict=True)
        ]
        commanded = track_of([command for span in spans for command in span])
        rows = np.arange(len(commanded.joints))
        standing = track_of([each.seen[-1].state for each in rollouts]).taken(rows // SPAN)
        # Of these numbers, only the lag depends on where the arm will go.
        asked = self._context.numbers(rollouts, standing, commanded)
        window = self._context.window(rollouts, self.cached)
        noise = _noise(rollouts, asked.holding(window[-1].clean.video, asked.lag))
        text, earlier = self._context.text(rollouts), self._context.earlier(rollouts)
        prompt = _Prompt(dict(enumerate(window)), text, earlier, noise)
        drawn = self.graphs.run(self._draw, prompt, (asked.body, self.steps, self.cached))

        # These copies go to pinned memory. All that can be done before they have arrived costs no
        # time, since the GPU is still drawing.
        frames, arrived = drawn.frames.flatten(0, 1), torch.get_device_module(self._device).Event()
        bounds = self._bounds(asked.body, standing.tcp.shape[1], has_state(standing))
        chunk = replace(asked, lag=drawn.lag.clamp(*bounds))
        video, lag = (each.to("cpu", non_blocking=True).numpy() for each in (frames, chunk.lag))
        arrived.record()

        whole = [row for row, motion in enumerate(motions) if len(motion) == INTERVAL]
        if self.cached and whole:
            clips = torch.cat([window[-1].last_frame[:, None], drawn.frames], dim=1)
            kept = [rollouts[row] for row in whole], rows_of(clips, whole), rows_of(chunk, whole)
            self._context.keep(*kept)
        names, own = sorted(rollouts[0].seen[0].views), rows[rows % SPAN >= CONTROL_MEMORY]
        views = [*map(partial(DeviceViews, names), video, frames)]
        tracks = standing.taken(own), commanded.taken(own)

        arrived.synchronize()
        reached = self._reached(rollouts[0].case.embodiment, lag, *tracks)
        for row, (rollout, motion) in enumerate(zip(rollouts, motions, strict=True)):
            for at, command in enumerate(motion, start=INTERVAL * row):
                time = round(rollout.seen[-1].time + rollout.case.period, 9)
                rollout.seen.append(Observation(time, views[at], reached.at(at), command))

    def _draw(self, prompt: _Prompt) -> _Drawn:
        network, window = self._network, [*prompt.window.values()]
        past = partial(self._context.past, window, prompt.text, prompt.earlier)

        def afresh(noisy: Chunks, levels: Tensor) -> Chunks:
            return network(past(), noisy, levels)

        denoise = partial(network, past()) if self.cached else afresh
        whole = torch.ones_like(prompt.noise.lag[:, 0, 0, 0])
        chunk = integrate(denoise, network.config, prompt.noise, whole, 0 * whole, self.steps)
        return _Drawn(network.decode(chunk.video, window[-1].last_frame), chunk.lag)

    def _lag_bounds(self, body: str, hands: int, with_state: bool) -> tuple[Tensor, ...]:
        """Within these, the lag is what would be read from the states that it leads to."""
        scale = self.card.scales[scale_name(body, "lag")]
        bounds = lag_bounds(len(scale.mean), hands) if with_state else np.zeros((2, 1))
        return torch.from_numpy(normalise(bounds, scale)).to(self._device).unbind()

    def _reached(
        self, robot: Embodiment, lag: np.ndarray, standing: ArmTrack, asked: ArmTrack
    ) -> ArmTrack:
        scale = self.card.scales[scale_name(robot.key, "lag")]
        lag = denormalise(lag.reshape(-1, lag.shape[-1]), scale)
        if robot.key:
            return track_from_change(lag, expected_track(standing, asked, robot.has_servos))
        return track_from_lag(lag, asked)


def _noise(rollouts: Sequence[Rollout], like: Chunks) -> Chunks:
    """The case and the time choose a stretch of one long draw, so it is the same in any batch."""
    starts = [int(stable_id(each.case.id, len(each.seen)), 16) % _NOISE_STARTS for each in rollouts]
    sizes = [each[0].numel() for each in (like.video, like.lag)]
    stretches = _stretches(sum(sizes), like.lag.device)
    video, lag = stretches[to_device(torch.tensor(starts), stretches)].split(sizes, dim=1)
    return like.holding(video.reshape(like.video.shape), lag.reshape(like.lag.shape))


@lru_cache(maxsize=4)
def _stretches(size: int, device: torch.device) -> Tensor:
    draw = torch.randn(_NOISE_STARTS + size, generator=torch.Generator().manual_seed(0))
    return draw.to(device).unfold(0, size, 1)
