"""The straight paths between data and noise, for video and state at once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from rollyard.models.world.chunks import Chunks
from rollyard.models.world.config import WorldConfig

type Denoiser = Callable[[Chunks, Tensor], Chunks]


class Exercise(NamedTuple):
    noisy: Chunks
    levels: Tensor  # [2, B]
    wanted: Chunks


def noise_levels(config: WorldConfig, video: Tensor, state: Tensor | None = None) -> Tensor:
    """`[2, B]`, from the share of its schedule that each stream still has to go."""
    pairs = ((config.video_shift, video), (config.state_shift, video if state is None else state))
    return torch.stack([shift * left / (1 + (shift - 1) * left) for shift, left in pairs])


def blend(start: Chunks, end: Chunks, shares: Tensor) -> Chunks:
    """`shares` `[2, B]` of the way, for video and for state."""
    pairs = zip((start.video, start.lag), (end.video, end.lag), shares, strict=True)
    return start.holding(*(a.lerp(b, s.view(-1, *[1] * (a.dim() - 1))) for a, b, s in pairs))


def noised(clean: Chunks, levels: Tensor) -> Chunks:
    return blend(clean, clean.holding(*map(torch.randn_like, (clean.video, clean.lag))), levels)


def softened(squares: Tensor, width: float) -> Tensor:
    """Squared errors, made to grow only in proportion to the error beyond `width`."""
    return 2 * width * ((squares + width**2).sqrt() - width)


def integrate(
    denoise: Denoiser, config: WorldConfig, noisy: Chunks, start: Tensor, end: Tensor, steps: int
) -> Chunks:
    """Euler steps, from `start` to `end` of the schedule `[B]`."""
    for step in range(steps):
        now, then = (noise_levels(config, start.lerp(end, k / steps)) for k in (step, step + 1))
        noisy = blend(noisy, denoise(noisy, now), 1 - then / now)
    return noisy


def imitation(teacher: Denoiser, config: WorldConfig, like: Chunks) -> tuple[Exercise, Chunks]:
    """One step of each example's way from pure noise, and the chunk at which that way ends."""
    steps, whole = config.sampling_steps, torch.ones_like(like.lag[:, 0, 0, 0])
    several, chosen = -(-config.learning.teacher_steps // steps), torch.randint_like(whole, steps)
    at = noisy = wanted = noised(like, noise_levels(config, whole))

    for step in range(steps):
        start, end = (whole - each / steps for each in (step, step + 1))
        now, then = noise_levels(config, start), noise_levels(config, end)
        landed = integrate(teacher, config, at, start, end, several)
        taken = (chosen == step).float().expand(2, -1)
        # With this estimate, one Euler step lands where the teacher's several do.
        wanted = blend(wanted, blend(at, landed, now / (now - then)), taken)
        noisy, at = blend(noisy, at, taken), landed
    return Exercise(noisy, noise_levels(config, whole - chosen / steps), wanted), at
