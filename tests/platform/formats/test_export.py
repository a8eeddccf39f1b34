import json
import shutil

import h5py
import making
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sources
from exchanging import exported, imported, stored

from rollyard import EpisodeStore, RollyardError
from rollyard.platform.storage.episodes import arrays_of


@pytest.fixture(scope="module")
def mixed(episodes, replays, tmp_path_factory):
    failures = [each for each in replays if not each.info.success]
    with_picture = next(each for each in episodes if each.reference is not None)
    return making.store_of(
        tmp_path_factory.mktemp("mixed"), [episodes[0], with_picture], failures[:2]
    )


@pytest.fixture(scope="module")
def lerobot(mixed, tmp_path_factory):
    return exported(mixed.root, "lerobot", tmp_path_factory.mktemp("lerobot"))


def assert_same(back, original, lossy):
    for ours, theirs in zip(back, original, strict=True):
        found, wanted = arrays_of(ours), arrays_of(theirs)
        assert found.keys() == wanted.keys()
        for name in wanted:
            if lossy and name.startswith("view."):
                assert np.abs(found[name].astype(int) - wanted[name]).mean() < 5
            else:
                np.testing.assert_array_equal(found[name], wanted[name], name, strict=True)
        kept = ours.info.model_copy(
            update={"origin": theirs.info.origin, "imported": theirs.info.imported}
        )
        assert kept == theirs.info and ours.info.origin == "imported"


def test_lerobots_own_columns_hold_the_numbers_and_the_labels(mixed, lerobot):
    table = pq.read_table(lerobot / "data/chunk-000/file-000.parquet").to_pandas()
    index = pq.read_table(lerobot / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    for (_, rows), listed, episode in zip(
        table.groupby("episode_index"), index, EpisodeStore(mixed.root), strict=True
    ):
        state, action = (np.stack(rows[name]) for name in ("observation.state", "action"))
        np.testing.assert_array_equal(state[:, 7:14], episode.measured.tcp[:, 0])
        np.testing.assert_array_equal(action[:-1, :7], episode.executed.joints[1:])
        change = episode.info.perturbation
        assert {*rows["failure"]} == {listed["failure"]} == {change.family if change else "none"}
        assert listed["outcome"] == episode.info.outcome
        assert rows["next.success"].sum() == episode.info.success

    stats = json.loads((lerobot / "meta/stats.json").read_text())["action"]
    for name in ("mean", "std", "min", "max"):
        wanted = getattr(np.stack(table["action"]), name)(axis=0)
        np.testing.assert_allclose(stats[name], wanted, atol=1e-9)


def test_robomimics_own_arrays_hold_the_numbers_and_the_labels(mixed, tmp_path):
    with h5py.File(exported(mixed.root, "robomimic", tmp_path / "demos.hdf5")) as file:
        for index, episode in enumerate(EpisodeStore(mixed.root)):
            demo = file[f"data/demo_{index}"]
            np.testing.assert_array_equal(demo["obs/front_image"], episode.views["front"].frames)
            np.testing.assert_array_equal(demo["actions"][:-1, -1], episode.executed.gripper[1:, 0])
            assert (demo.attrs["outcome"], demo["rewards"][-1]) == (episode.info.outcome, index < 2)
        assert file["mask/failure"][()].tolist() == [b"demo_2", b"demo_3"]
        assert b"demo_3" in file[f"mask/failure_{episode.info.perturbation.family}"][()].tolist()

    assert exported(mixed.root, "robomimic", tmp_path / "demos.hdf5")
    with pytest.raises(RollyardError, match="holds other files"):
        exported(
            mixed.root, "robomimic", sources.robomimic(tmp_path / "mine.hdf5", sources.takes())
        )


def test_export_then_import_keeps_every_number(mixed, lerobot, tmp_path):
    original = EpisodeStore(mixed.root)
    assert_same(imported(lerobot, tmp_path / "a"), original, lossy=True)
    file = exported(mixed.root, "robomimic", tmp_path / "demos.hdf5")
    assert_same(imported(file, tmp_path / "b"), original, lossy=False)


@pytest.mark.parametrize("source", ["lerobot", "robomimic", "replay_buffer"])
@pytest.mark.parametrize("format", ["lerobot", "robomimic"])
def test_imported_episodes_leave_and_come_back_too(source, format, tmp_path):
    made = [
        each | {"keypoint": np.ones((len(each["state"]), 2, 3))} for each in sources.takes([5, 4])
    ]
    rate = {"fps": 12.5} if source == "replay_buffer" else {}
    original = stored(getattr(sources, source)(tmp_path / "in", made), tmp_path / "a", **rate)
    out = exported(tmp_path / "a", format, tmp_path / "out")
    assert_same(imported(out, tmp_path / "b"), original, lossy=format == "lerobot")

    for plain, theirs in zip(imported(out, tmp_path / "c", restore=False), original, strict=True):
        np.testing.assert_array_equal(plain.executed.vector, theirs.executed.vector)
        assert plain.info.case.scene.robot.body == theirs.info.case.scene.robot.body


def test_an_edited_export_is_imported_as_it_is_now_and_only_on_request(mixed, lerobot, tmp_path):
    file = shutil.copytree(lerobot, tmp_path / "in") / "data/chunk-000/file-000.parquet"
    table = pq.read_table(file)
    doubled = pa.array([*2 * np.stack(table["action"].to_numpy())])
    pq.write_table(table.set_column(table.column_names.index("action"), "action", doubled), file)
    with pytest.raises(RollyardError, match=r"has been changed since.*--no-restore"):
        imported(tmp_path / "in", tmp_path / "out")

    back = imported(tmp_path / "in", tmp_path / "out", restore=False)
    for ours, theirs in zip(back, EpisodeStore(mixed.root), strict=True):
        np.testing.assert_array_equal(ours.executed.vector[1:, :7], 2 * theirs.executed.joints[1:])
        np.testing.assert_array_equal(ours.measured.tcp, theirs.measured.tcp)
        assert ours.info.outcome == theirs.info.outcome
