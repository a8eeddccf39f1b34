import pickle
import subprocess
import sys

import making
import numpy as np
import pytest
from exchanging import built
from torch.utils.data import DataLoader

import rollyard


@pytest.fixture(scope="module")
def shard_set(episodes, tmp_path_factory):
    root = tmp_path_factory.mktemp("dataset")
    store = making.store_of(root / "episodes", episodes[:2])
    built(root / "shards", store.root, pair_share=0, replay_share=0)
    return root / "shards"


def test_a_loader_gives_each_record_with_its_episodes_own_frame(shard_set, episodes):
    data = pickle.loads(pickle.dumps(rollyard.ShardDataset(shard_set, "T", memory_gb=1e-6)))
    by_id, count = {each.info.id: each for each in episodes}, 0
    order = data.shuffled(0)
    assert sorted(order) == [*range(len(data))] != order

    for batch in DataLoader(data, batch_size=8, sampler=order, num_workers=1):
        assert batch["target_tcp"].shape[1:] == (8, 7)
        for row, name in enumerate(batch["episode"]):
            episode, count = by_id[name], count + 1
            same = (episode.views["front"].frames == batch["views"]["front"][row].numpy()).all(
                (1, 2, 3)
            )
            errors = np.abs(episode.measured.tcp[same] - batch["measured.tcp"][row].numpy())
            assert errors.max(axis=(1, 2)).min() < 1e-6
    assert count == rollyard.inspect(rollyard.InspectConfig(path=shard_set)).counts["records.T"]


def test_clips_and_questions_are_read_too(shard_set, episodes):
    clip = rollyard.ShardDataset(shard_set, "clips")[0]
    frames = np.arange(-9, 13).clip(min=0)
    np.testing.assert_array_equal(clip["views"]["wrist"], episodes[0].views["wrist"].frames[frames])
    question = rollyard.ShardDataset(shard_set, "B")[-1]
    assert max(question["answers"]) < len(question["candidates"])
    assert len(rollyard.ShardDataset(shard_set, "T", "test")) == 0
    with pytest.raises(rollyard.RollyardError, match="Did you mean 'clips'"):
        rollyard.ShardDataset(shard_set, "clip")


@pytest.mark.slow
def test_it_needs_no_ray_and_the_other_commands_no_video_library(shard_set):
    code = f"""
import sys, rollyard
rollyard.ShardDataset({str(shard_set)!r})[0]
assert "ray" not in sys.modules
rollyard.collect, rollyard.build, rollyard.train, rollyard.evaluate, rollyard.calibrate
assert not {{"av", "h5py", "imagecodecs", "robosuite"}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
