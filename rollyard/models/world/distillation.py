"""What a sampler of few steps must estimate, to follow one of many."""

import torch

from rollyard.models.world.chunks import Chunks
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.flow import Denoiser, Exercise, blend, integrate, noise_levels, noised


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
