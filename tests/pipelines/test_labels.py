"""Labels that are given in the viewer reach every command that reads episodes."""

import os
import runpy
from pathlib import Path

import h5py
import making
import numpy as np
import pyarrow.parquet as pq
import pytest
from labelling import label

import rollyard
from rollyard.models.judge.examples import JudgeExamples
from rollyard.platform.evaluation.results import Run
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.store import Store


@pytest.mark.slow
def test_labels_of_droid_reach_the_judge_and_both_exports(local_ray, tmp_path, monkeypatch):
    source = Path(os.environ.get("ROLLYARD_SAMPLES", "/nonexistent"), "droid")
    if not source.is_dir():
        pytest.skip("ROLLYARD_SAMPLES must name a folder that holds DROID's sample in droid/")
    monkeypatch.setattr("sys.argv", ["droid.py", str(source), str(tmp_path / "all")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/droid.py"))
    store = tmp_path / "store"
    rollyard.select(
        rollyard.SelectConfig(stores=tmp_path / "all", split=["train"], limit=4, out=store)
    )

    # Each gets the opposite of what its source says, so nothing can pass by ignoring the labels.
    infos = [*rollyard.EpisodeStore(store).infos()]
    failed = {"outcome": "failed", "time": 2.0, "note": "It lets go."}
    label(store, {i: failed if x.success else {"outcome": "success"} for i, x in enumerate(infos)})
    wanted = {each.id: not each.success for each in infos}
    assert {*wanted.values()} == {True, False}

    shards = tmp_path / "shards"
    rollyard.build(rollyard.BuildConfig(stores=store, records=False, failure_share=0.5, out=shards))
    read = [*map(Shard.read, Store(shards).parts())]
    for clip in (clip for shard in read for clip in shard.clips):
        assert clip.failure != wanted[clip.group.episode]
        assert not (clip.failure and any(clip.raised))
    batch = JudgeExamples(read, None).batch(None, np.random.default_rng(0), 256, slice(None))
    assert 0 < batch.up[batch.known[:, 0], 0].float().mean() < 1

    rollyard.export(
        rollyard.ExportConfig(stores=store, format="robomimic", out=tmp_path / "a.hdf5")
    )
    with h5py.File(tmp_path / "a.hdf5") as file:
        for demo in file["data"].values():
            is_success = wanted[demo.attrs["episode_id"]]
            assert demo.attrs["outcome"] == ("success" if is_success else "failed")
            assert demo.attrs["failure_explanation"] == ("none" if is_success else "It lets go.")
    rollyard.export(rollyard.ExportConfig(stores=store, format="lerobot", out=tmp_path / "out"))
    rows = pq.read_table(tmp_path / "out/data").to_pandas()
    for index, own in rows.groupby("episode_index"):
        is_success = wanted[infos[index].id]
        assert own["next.success"].iloc[-1] == is_success
        assert (own["has_failed"] == (not is_success) & (own["timestamp"] > 1.99)).all()


def test_a_label_changes_the_digest_and_the_counts_and_can_be_taken_back(episodes, tmp_path):
    store = making.store_of(tmp_path / "store", episodes[:2]).root
    before = rollyard.inspect(rollyard.InspectConfig(path=store))
    rollyard.export(
        config := rollyard.ExportConfig(stores=store, format="robomimic", out=tmp_path / "a")
    )

    label(store, {1: {"outcome": "slip", "time": 3.0}})
    after = rollyard.inspect(rollyard.InspectConfig(path=store))
    assert after.digest != before.digest
    assert (after.counts["outcome.success"], after.counts["outcome.slip"]) == (1, 1)
    assert rollyard.EpisodeStore(store)[1].info.failure.frame == 30
    with pytest.raises(rollyard.RollyardError, match="--out"):
        rollyard.export(config)

    label(store, {1: {"outcome": None}})
    assert rollyard.inspect(rollyard.InspectConfig(path=store)) == before
    (file := next(store.glob("labels/*.json"))).write_text("{")
    assert rollyard.verify(rollyard.VerifyConfig(path=store)).problems == [f"{file} is altered"]


def test_a_label_changes_no_score_of_a_run(tmp_path):
    settings = {"policy": "teacher", "trials": 2, "image_size": 32, "workers": 0, "out": tmp_path}
    first = rollyard.evaluate(rollyard.EvaluateConfig(**settings))
    label(tmp_path, {0: {"outcome": "failed"}})
    assert rollyard.EpisodeStore(tmp_path)[0].info.failed
    assert rollyard.evaluate(rollyard.EvaluateConfig(**settings)) == first
    assert all(row.success for row in Run.read(Store(tmp_path)).rows)
