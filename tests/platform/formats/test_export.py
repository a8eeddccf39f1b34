import json
import shutil
import subprocess
import sys
from dataclasses import replace

import av
import h5py
import making
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sources
from exchanging import exported, imported, planned, stored

from rollyard import EpisodeStore, EpisodeWriter, RollyardError
from rollyard.platform.formats.lerobot import statistics
from rollyard.platform.formats.lerobot import writer as lerobot_writer
from rollyard.platform.formats.robomimic import writer as robomimic_writer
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
        changed = ("origin", "imported", "credit", "licence", "simulator")
        kept = ours.info.model_copy(update={name: getattr(theirs.info, name) for name in changed})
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
            np.testing.assert_array_equal(
                demo["actions_unscaled"][:-1, -1], episode.executed.gripper[1:, 0]
            )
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
        assert plain.embodiment.key == theirs.embodiment.key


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


def store_of_takes(made, folder):
    stored(sources.replay_buffer(folder.with_suffix(".zarr"), made), folder, fps=10)
    return folder


def test_lerobots_quantiles_are_those_of_the_whole_data_set(tmp_path, monkeypatch):
    monkeypatch.setattr(lerobot_writer, "_BATCH_EPISODES", 2)
    made = sources.takes([5, 9, 30, 7], (16, 16))
    for index, take in enumerate(made):  # each episode stays in a narrow range of its own
        take["action"] = take["action"] / 100 + index
        take["front"][:] = 60 * index
    out = exported(store_of_takes(made, tmp_path / "store"), "lerobot", tmp_path / "out")

    stats = json.loads((out / "meta/stats.json").read_text())
    actions, frames = (np.concatenate([x[name] for x in made]) for name in ("action", "front"))
    for name in ("q01", "q10", "q50", "q90", "q99"):
        share = int(name[1:]) / 100
        np.testing.assert_allclose(stats["action"][name], np.quantile(actions, share, 0), 1e-5)
        found = stats["observation.images.front"][name]
        np.testing.assert_allclose(found, np.full((3, 1, 1), np.quantile(frames, share) / 255))
    np.testing.assert_allclose(stats["observation.images.front"]["std"], frames.std() / 255)


def test_a_column_too_large_to_keep_is_sampled_evenly_and_nan_does_not_count(monkeypatch):
    monkeypatch.setattr(statistics, "_KEPT_NUMBERS", 10_000)
    tally, ramp = statistics.ColumnTally(100_000, (2,)), np.linspace(0, 1, 100_000)
    for piece in np.split(np.column_stack([ramp, np.where(ramp < 0.5, np.nan, ramp)]), 10):
        tally.add(piece)
    stats = tally.stats()
    np.testing.assert_allclose([stats["q10"], stats["q90"]], [[0.1, 0.55], [0.9, 0.95]], atol=0.02)
    np.testing.assert_allclose(stats["std"], np.array([1, 0.5]) / 12**0.5, 1e-4)
    np.testing.assert_allclose([stats["min"], stats["mean"]], [[0, 0.5], [0.5, 0.75]], atol=1e-4)


def test_robomimic_gets_actions_within_one_and_the_next_observations(mixed, tmp_path):
    with h5py.File(exported(mixed.root, "robomimic", tmp_path / "demos.hdf5")) as file:
        data = file["data"]
        actions = np.concatenate([demo["actions"] for demo in data.values()])
        assert np.abs(actions).max() <= 1 and np.ptp(actions[:, -1]) == pytest.approx(2)
        for index, episode in enumerate(EpisodeStore(mixed.root)):
            demo = data[f"demo_{index}"]
            true = demo["actions"] * data.attrs["action_scale"] + data.attrs["action_offset"]
            np.testing.assert_allclose(true[:-1, :7], episode.executed.joints[1:], atol=1e-9)
            assert {*demo["next_obs"]} == {*demo["obs"]} >= {"state", "front_image"}
            for name, seen in demo["obs"].items():
                np.testing.assert_array_equal(demo["next_obs"][name], [*seen[1:], seen[-1]])

    with h5py.File(tmp_path / "demos.hdf5", "r+") as file:
        file["data/demo_0/actions"][:, 0] = 0
        middle = file["data"].attrs["action_offset"][0]
    with pytest.raises(RollyardError, match="has been changed since"):
        imported(tmp_path / "demos.hdf5", tmp_path / "back")
    edited = imported(tmp_path / "demos.hdf5", tmp_path / "back", restore=False)[0]
    np.testing.assert_allclose(edited.channels["actions"][:, 0], middle)


@pytest.mark.parametrize("size", [0.1, 1])
def test_actions_that_robosuite_takes_as_they_are_keep_their_scale(size, tmp_path):
    made = [each | {"action": size * each["action"]} for each in sources.takes([9])]
    stored(sources.robomimic(tmp_path / "in.hdf5", made), tmp_path / "store")
    with h5py.File(exported(tmp_path / "store", "robomimic", tmp_path / "out.hdf5")) as file:
        np.testing.assert_array_equal(file["data/demo_0/actions"], made[0]["action"].clip(-1, 1))


def test_a_second_export_to_one_file_is_refused_while_the_first_writes(tmp_path, monkeypatch):
    made, out, refusals = sources.takes([3, 4]), tmp_path / "out/demos.hdf5", []
    first, second = (store_of_takes([x], tmp_path / k) for k, x in zip("ab", made, strict=True))
    write_demo = robomimic_writer._write_demo

    def interrupted(*arguments):
        monkeypatch.undo()
        with pytest.raises(RollyardError, match="Another command is writing") as caught:
            exported(second, "robomimic", out)
        refusals.append(caught)
        write_demo(*arguments)

    monkeypatch.setattr(robomimic_writer, "_write_demo", interrupted)
    exported(first, "robomimic", out)
    with pytest.raises(RollyardError, match="an export of another store"):
        exported(second, "robomimic", out)
    assert refusals and [*out.parent.iterdir()] == [out]
    assert [len(each) for each in imported(out, tmp_path / "back")] == [3]


FULL_DISK = """
import resource, signal, sys
import rollyard

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
store, out, size = sys.argv[1:]
for limit in (100, 5000, int(size) // 2, int(size) - 1):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        rollyard.export(rollyard.ExportConfig(store=store, format="robomimic", out=out))
    except rollyard.RollyardError as error:
        print(error)
"""


def test_a_full_disk_ends_a_robomimic_export_with_a_message_and_leaves_nothing(tmp_path):
    store = store_of_takes(sources.takes(), tmp_path / "store")
    size = exported(store, "robomimic", tmp_path / "whole.hdf5").stat().st_size
    command = [sys.executable, "-c", FULL_DISK, store, tmp_path / "full/demos.hdf5", str(size)]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.count("Free some space") == 4 and not [*(tmp_path / "full").iterdir()]


@pytest.mark.parametrize("format", ["lerobot", "robomimic"])
def test_replays_of_one_episode_are_drawn_into_one_split(format, replays, tmp_path):
    twins = [replays[0], replace(replays[-1], info=replays[0].info.model_copy(update={"id": "b"}))]
    out = exported(making.store_of(tmp_path / "store", twins).root, format, tmp_path / "out")
    job = planned(out, tmp_path / "back", splits={"train": 1, "test": 1}, image_size=16).job
    for seed in range(4):
        one, other = replace(job, seed=seed).read(range(2))[0]
        assert one.info.case.split == other.info.case.split


def test_the_reference_picture_is_a_camera_and_black_where_there_is_none(mixed, lerobot, tmp_path):
    originals = [*EpisodeStore(mixed.root)]
    has_one = [each.reference is not None for each in originals]
    assert {*has_one} == {True, False}
    table = pq.read_table(lerobot / "data/chunk-000/file-000.parquet").to_pandas()
    assert table.groupby("episode_index")["has_reference"].all().tolist() == has_one

    with av.open(lerobot / "videos/observation.images.reference/chunk-000/file-000.mp4") as video:
        frames = np.array([each.to_ndarray(format="rgb24") for each in video.decode(video=0)])
    back = imported(lerobot, tmp_path / "back", restore=False)
    with h5py.File(exported(mixed.root, "robomimic", tmp_path / "demos.hdf5")) as file:
        for index, episode in enumerate(originals):
            wanted = episode.reference.astype(int) if has_one[index] else 0
            assert (file[f"data/demo_{index}/obs/reference_image"][()] == wanted).all()
            assert np.abs(frames[table["episode_index"] == index] - wanted).mean() < 5
            assert (back[index].reference is not None) == has_one[index]
            assert back[index].views.keys() == episode.views.keys()


def written(root, dtype="f4", fps=10, **settings):
    rows = (np.arange(6).reshape(3, 2) / 7).astype(dtype)
    with EpisodeWriter(root, fps=fps, source=root.name, licence=root.name, **settings) as writer:
        writer.add(root.name, {"action": rows}, {"top": np.zeros((3, 16, 16, 3), np.uint8)})
    return root


def test_several_stores_make_one_export_and_no_number_is_rounded(tmp_path):
    stores = [written(tmp_path / "a"), written(tmp_path / "b", "f8"), tmp_path / "a"]
    table = pq.read_table(exported(stores, "lerobot", tmp_path / "out") / "data").to_pydict()
    wanted = [row for x in stores[:2] for row in EpisodeStore(x)[0].channels["action"].tolist()]
    assert (table["action"], table["episode_index"]) == (wanted, [0, 0, 0, 1, 1, 1])
    with h5py.File(exported(stores, "robomimic", tmp_path / "demos.hdf5")) as file:
        assert (len(file["data"]), file["data"].attrs["license"]) == (2, "a; b")


@pytest.mark.parametrize(
    "change",
    [{"fps": 20}, {"robot": "other"}, {"action_meaning": "delta"}, {"names": {"action": [*"yx"]}}],
    ids=lambda change: min(change),
)
def test_stores_whose_numbers_mean_different_things_are_not_merged(change, tmp_path):
    usual = {"names": {"action": [*"xy"]}}
    stores = [written(tmp_path / "a", **usual), written(tmp_path / "b", **usual | change)]
    with pytest.raises(RollyardError, match=rf"a and .*b differ in .*{min(change)}"):
        exported(stores, "lerobot", tmp_path / "out")


def test_a_lerobot_sources_names_are_kept(tmp_path):
    source = sources.lerobot(tmp_path / "in", sources.takes([4]))
    text = (source / "meta/info.json").read_text()
    info = json.loads(text.replace("observation.images.front", "observation.image"))
    (videos,) = source.glob("videos/*/observation.images.front")
    videos.rename(videos.with_name("observation.image"))
    state, action = (info["features"][x] for x in ("observation.state", "action"))
    state["names"] = [f"sensor {index}" for index in range(state["shape"][0])]
    action["names"] = {"motors": [f"motor {index}" for index in range(action["shape"][0])]}
    (source / "meta/info.json").write_text(json.dumps(info))

    stored(source, tmp_path / "store", {"state": ["observation.state[1:3]"]})
    out = exported(tmp_path / "store", "lerobot", tmp_path / "out")
    features = json.loads((out / "meta/info.json").read_text())["features"]
    assert features["action"]["names"] == action["names"]["motors"]
    assert features["observation.state"]["names"] == state["names"][1:3]
    assert features["source.observation.state"]["names"] == state["names"]
    assert features["observation.image"]["dtype"] == "video"


def test_one_robomimic_file_holds_one_environment(tmp_path):
    for name, length in (("Lift", 4), ("Can", 5)):
        with h5py.File(sources.robomimic(tmp_path / "in.hdf5", sources.takes([length])), "r+") as x:
            settings = json.loads(x["data"].attrs["env_args"]) | {"env_name": name}
            x["data"].attrs["env_args"] = json.dumps(settings)
        stored(tmp_path / "in.hdf5", tmp_path / name, source=name)
    with pytest.raises(RollyardError, match=r"env_args \(Lift and Can\)"):
        exported([tmp_path / "Lift", tmp_path / "Can"], "robomimic", tmp_path / "out.hdf5")
