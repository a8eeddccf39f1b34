"""What a judge is shown in training."""

import making
import numpy as np
import torch
from scipy import ndimage

from rollyard.models.clip_pool import clip_pools
from rollyard.models.judge.examples import judge_batch
from rollyard.models.judge.grounding import shifted
from rollyard.models.text import tokenize_alike
from rollyard.platform.core.task import task_of
from rollyard.platform.records.build_plan import plan_build
from rollyard.platform.records.builder import build_shard
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.part import Part, write_part


def test_it_is_asked_whole_requests_and_says_yes_only_to_the_one_carried_out(tmp_path):
    case = making.cases(1, task={"kind": "place"}, image_size=32)[0]
    store = making.store_of(tmp_path / "episodes", [episode := making.run(case, draw=True)])
    config = RecordConfig(records=False)
    (units,) = plan_build([store], Selection(), config, ()).shards
    part = Part(tmp_path, write_part(tmp_path, range(1), build_shard(units, config, 32)))
    (pool,) = clip_pools([Shard.read(part)])
    subjects = task_of(case).marks(episode).subjects

    for known in (subjects, subjects[:1]):  # shards of an earlier release have no rivals
        pool.clips = [each.model_copy(update={"objects": known}) for each in pool.clips]
        batch = judge_batch(pool, np.random.default_rng(0), 200, slice(None), 0.5)
        asked = (batch.target[:, None] == tokenize_alike(known)).all(dim=2)
        assert asked.any(dim=1).all() and asked.any(dim=0).all()
        assert batch.up[asked[:, 0], 0].any() and not batch.up[~asked[:, 0], 0].any()


def test_each_picture_is_moved_by_whole_pixels_of_its_own():
    torch.manual_seed(0)
    pictures, moves = torch.rand(12, 3, 50, 25), set()
    for before, after in zip(pictures.numpy(), shifted(pictures).numpy(), strict=True):
        tried = ((0, down, across) for down in range(-2, 3) for across in range(-1, 2))
        shift = {x: ndimage.shift(before, x, order=0, mode="nearest") for x in tried}
        (move,) = (x for x, moved in shift.items() if np.array_equal(moved, after))
        moves.add(move)
    assert len(moves) > 4
