from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from networks import prepared

from rollyard.models.clip_pool import ClipPool
from rollyard.models.world.chunks import Chunks
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.flow import blend, imitation, integrate, noise_levels, noised
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.builder import EpisodeUnit, build_shard
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.part import Part, write_part

_NEAR = {"rtol": 0.01, "atol": 1e-4}


@torch.no_grad()
def sampled_lag(learner, batch, steps):
    network, found = learner.world.network, []

    def visit(past, clean):
        whole = torch.ones(len(clean.lag))
        noise = noised(clean, whole.expand(2, -1))
        made = integrate(partial(network, past), network.config, noise, whole, 0 * whole, steps)
        found.append(made.lag)
        return clean

    torch.manual_seed(1)
    learner.world(learner.world.encode(batch), batch, visit)
    return torch.cat(found)


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_each_exercise_lies_on_the_exact_flow_of_gaussian_data(steps):
    """For data N(0, s²), the flow carries noise z to z·sqrt(t² + s²(1 - t)²) at level t."""
    config = WorldConfig(sampling_steps=steps, learning={"teacher_steps": 2000})

    def spread(level):
        return (level**2 + 0.5**2 * (1 - level) ** 2).sqrt()

    def teacher(noisy, levels):
        gains = 0.5**2 * (1 - levels) / spread(levels) ** 2
        return blend(like, noisy, gains)

    torch.manual_seed(0)
    zeros = torch.zeros(64, 1, 4, 3)
    like = Chunks(zeros, zeros, zeros, zeros)
    (noisy, now, wanted), made = imitation(teacher, config, like)
    assert len(now[0].unique()) == steps and made.video.std() == pytest.approx(0.5, rel=0.1)

    left = now[0] / (config.video_shift - (config.video_shift - 1) * now[0])
    then = noise_levels(config, left - 1 / steps)
    for found, level in ((noisy, now), (blend(noisy, wanted, 1 - then / now), then)):
        exact = blend(like, made, spread(level) / 0.5)
        torch.testing.assert_close((found.video, found.lag), (exact.video, exact.lag), **_NEAR)


@pytest.mark.slow
def test_distillation_brings_one_step_near_the_teachers_eight(shards):
    _, student, batch = prepared("world", shards, learning={"stage": "distil", "chunks": 1})
    batch, teacher = batch(4), deepcopy(student)
    wanted = sampled_lag(teacher, batch, 8)
    before = (sampled_lag(student, batch, 1) - wanted).square().mean()

    optimiser = torch.optim.Adam(student.parameters(), 2e-3)
    for _ in range(120):
        optimiser.zero_grad()
        student(batch)["state"].total.backward()
        optimiser.step()
    assert (sampled_lag(student, batch, 1) - wanted).square().mean() < 0.4 * before


def test_adaptation_draws_the_failure_share_that_is_asked_for(shards, failures, tmp_path):
    units = [EpisodeUnit(failures.root, "", index, 99) for index in range(4)]
    commit = write_part(tmp_path, range(1), build_shard(units, RecordConfig(corrections=0), 48))
    pool = ClipPool([shards[0], Shard.read(Part(tmp_path, commit))])
    random = np.random.default_rng(0)

    natural, asked = (
        np.mean([pool.clips[index].failure for index in pool.draw(random, 4000, 12, share)])
        for share in (None, 0.1)
    )
    assert natural > 0.25 and asked == pytest.approx(0.1, abs=0.02)
    with pytest.raises(RollyardError, match="needs clips of failures"):
        ClipPool(shards[:1]).draw(random, 1, 12, 0.1)


def test_a_clip_is_drawn_for_the_frames_before_its_episodes_end(shards):
    pool = ClipPool(shards[:1])
    drawn = np.bincount(pool.draw(np.random.default_rng(0), 200_000, 12, None))
    last = {each.group.episode: each.future[-1] for each in pool.clips}
    left = np.array([min(last[x.group.episode] - x.context[-1], 12) for x in pool.clips])
    assert left.min() < 8
    np.testing.assert_allclose(drawn / drawn.sum(), left / left.sum(), rtol=0.1)
