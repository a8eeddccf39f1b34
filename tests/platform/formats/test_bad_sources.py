import json
import pickle
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sources
from bad_sources import FAULTS
from exchanging import imported, planned, stored

from rollyard import RollyardError
from rollyard.platform.tasks.pick.failures.robosuite_scene import confined


@pytest.mark.parametrize("plant", FAULTS)
def test_a_fault_names_its_file_and_episode_and_can_be_skipped(plant, tmp_path):
    planted = plant(tmp_path / "in")
    with pytest.raises(RollyardError) as caught:
        imported(planted.path, tmp_path / "out", fps=planted.fps)
    for words in (str(planted.file), planted.episode, planted.cause, "--skip-bad"):
        assert words in str(caught.value)

    job = planned(planted.path, tmp_path / "out", fps=planted.fps, skip_bad=True).job
    part = job.produce(range(3))
    (row,) = (each for each in part.tables["sources"].to_pylist() if each["problem"])
    assert (len(part.entries), row["episode"]) == (2, planted.episode)
    assert str(planted.file) in row["problem"]


def test_absent_chunks_are_zeros_only_if_the_mapping_says_so(tmp_path):
    root = sources.replay_buffer(tmp_path / "in", sources.takes())
    (root / "data/action/0.0").unlink()
    with pytest.raises(RollyardError, match="absent_chunks_are_empty: true"):
        imported(root, tmp_path / "out", fps=10)
    episode = imported(root, tmp_path / "out", {"fps": 10, "absent_chunks_are_empty": True})[0]
    assert episode.channels["action"].any(axis=1).tolist() == [False] * 8 + [True] * 4


def test_hdf5_frames_that_were_never_written_are_not_read_as_black(tmp_path):
    with h5py.File(sources.robomimic(tmp_path / "in.hdf5", sources.takes()), "r+") as file:
        del file[name := "data/demo_1/obs/front_image"]
        file.create_dataset(name, (20, 64, 80, 3), "u1", chunks=(1, 64, 80, 3))[:10] = 9
    with pytest.raises(RollyardError, match=r"demo_1: .* never written"):
        imported(tmp_path / "in.hdf5", tmp_path / "out")


class Touch:
    """Unpickling it makes a file."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


@pytest.mark.parametrize(
    "change", [{"filters": [{"id": "pickle"}]}, {"compressor": {"id": "pickle"}}]
)
@pytest.mark.parametrize("dtype", ["|O", "<f4"])
def test_a_zarr_pickle_is_never_loaded(change, dtype, tmp_path):
    root = sources.replay_buffer(tmp_path / "in", sources.takes())
    metadata = json.loads((file := root / "data/state/.zarray").read_text())
    file.write_text(json.dumps(metadata | {"compressor": None, "dtype": dtype} | change))
    (root / "data/state/0.0").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))

    if dtype == "|O":
        assert "state" not in imported(root, tmp_path / "out", fps=10)[0].channels
    else:
        with pytest.raises(RollyardError, match="codec 'pickle'"):
            imported(root, tmp_path / "out", fps=10)
    assert not (tmp_path / "ran").exists()


def test_a_parquet_column_of_pickles_is_never_loaded(tmp_path):
    from ray.data._internal.object_extensions.arrow import ArrowPythonObjectArray

    root = sources.lerobot(tmp_path / "in", sources.takes([2]), "v3.0")
    tasks = ArrowPythonObjectArray.from_objects([Touch(tmp_path / "ran")])
    pq.write_table(pa.table({"task_index": [0], "task": tasks}), root / "meta/tasks.parquet")
    with pytest.raises(RollyardError, match="could run code"):
        imported(root, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "template",
    [
        "../other/data.parquet",
        "ROOT/other/data.parquet",
        "{episode_index.__class__}",
        "{x:99999999d}",
    ],
)
def test_a_path_template_cannot_leave_the_data_set(template, tmp_path):
    root = sources.lerobot(tmp_path / "in", sources.takes([2]))
    (tmp_path / "other").mkdir()
    shutil.copy(root / "data/chunk-000/episode_000000.parquet", tmp_path / "other/data.parquet")
    info = json.loads((root / "meta/info.json").read_text())
    info["data_path"] = template.replace("ROOT", str(tmp_path))
    (root / "meta/info.json").write_text(json.dumps(info))
    with pytest.raises(RollyardError, match=r"outside it|Use only the fields"):
        imported(root, tmp_path / "out")


def test_a_playlist_in_place_of_a_video_opens_no_other_file(tmp_path):
    root = sources.lerobot(tmp_path / "in", sources.takes([4]))
    video = next(root.rglob("*.mp4"))
    video.rename(video.with_name("other.mp4"))
    video.write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(RollyardError, match="damaged"):
        imported(root, tmp_path / "out")


@pytest.mark.parametrize("kind", ["external link", "soft link", "virtual", "external storage"])
def test_an_hdf5_file_cannot_lead_to_another(kind, tmp_path):
    other = sources.robomimic(tmp_path / "other.hdf5", sources.takes())
    name = "data/demo_1/actions"
    with h5py.File(sources.robomimic(tmp_path / "in.hdf5", sources.takes()), "r+") as file:
        del file[name]
        if kind == "virtual":
            layout = h5py.VirtualLayout((20, 3), "f4")
            layout[:] = h5py.VirtualSource(other, name, (20, 3))
            file.create_virtual_dataset(name, layout)
        elif kind == "external storage":
            file.create_dataset(name, (20, 3), "f4", external=[(str(other), 0, 240)])
        else:
            file["there"] = h5py.ExternalLink(other, name)
            file[name] = (
                h5py.SoftLink("/there") if "soft" in kind else h5py.ExternalLink(other, name)
            )
    with pytest.raises(RollyardError, match=r"demo_1: .*opens no file but"):
        imported(tmp_path / "in.hdf5", tmp_path / "out")


def test_names_in_a_source_write_nothing_outside_the_store(tmp_path):
    root = sources.replay_buffer(tmp_path / "a/b/in", sources.takes())
    zipped = shutil.make_archive(tmp_path / "a/b/in", "zip", root)
    with zipfile.ZipFile(zipped, "a") as archive:
        archive.writestr("../escaped", "x")
        archive.writestr(f"{tmp_path}/absolute", "x")
    with h5py.File(sources.robomimic(tmp_path / "a/b/in.hdf5", sources.takes([2])), "r+") as file:
        file["data/demo_0/../../up"] = np.ones(2)
        file["data/demo_0/../.._image"] = np.ones((2, 8, 8, 3), np.uint8)

    before = {*tmp_path.rglob("*")}
    assert len(imported(zipped, tmp_path / "a/b/out/zip", fps=10)) == 3
    (episode,) = stored(tmp_path / "a/b/in.hdf5", tmp_path / "a/b/out/hdf5")
    assert episode.channels["../../up"].tolist() == [1, 1] and len(episode.views) == 3
    assert all(
        each.is_relative_to(tmp_path / "a/b/out") for each in {*tmp_path.rglob("*")} - before
    )
    with pytest.raises(RollyardError, match="should match pattern"):
        planned(zipped, tmp_path / "a/b/out", {"fps": 10, "cameras": {"../x": {"key": "front"}}})


@pytest.mark.parametrize(
    "inside",
    [
        '<include file="other.xml"/>',
        '<extension><plugin plugin="mine"/></extension>',
        '<asset><mesh file="ROOT/mesh.stl"/></asset>',
        '<asset><texture fileup="models/assets/../../../../../../../../../ROOT/mesh.stl"/></asset>',
    ],
)
def test_a_demonstrations_scene_reads_only_robosuites_own_files(inside, tmp_path):
    (tmp_path / "mesh.stl").touch()
    with pytest.raises(RollyardError, match=r"could load other files|none of robosuite"):
        confined(f"<mujoco>{inside.replace('ROOT', str(tmp_path))}</mujoco>")
