from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from networks import prepared

from rollyard.models.clip_pool import ClipPool
from rollyard.models.world.flow import integrate, noised
from rollyard.platform.errors import RollyardError
from rollyard.platform.records.builder import EpisodeUnit, build_shard
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.shard import Shard
from rollyard.platform.store.part import Part, write_part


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
    learner.world(learner.world.encode(batch), batch.texts, visit)
    return torch.cat(found)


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
