import json
import runpy
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
from exchanging import built, exported, selected

import rollyard
from rollyard import EpisodeStore, EpisodeWriter, RollyardError

EXAMPLE = Path(__file__).parents[3] / "examples/droid.py"
ROWS, FRAMES = np.arange(8.0).reshape(4, 2), np.zeros((4, 16, 16, 3), np.uint8)


def write(root, count, fail_at=None, shift=0):
    rows = np.empty_like(ROWS)  # filled again for each episode, as a recorder would
    with EpisodeWriter(root, fps=10, source="bench") as writer:
        for index in range(count):
            if index == fail_at:
                raise OSError("unplugged")
            rows[:] = ROWS + index + shift
            writer.add(f"take {index}", {"action": rows}, {"top": FRAMES})
    return rollyard.inspect(rollyard.InspectConfig(path=root))


def test_the_same_program_finishes_and_grows_the_store(tmp_path):
    with pytest.raises(OSError, match="unplugged"):
        write(tmp_path, 70, fail_at=66)
    stopped = rollyard.inspect(rollyard.InspectConfig(path=tmp_path))
    assert (stopped.finished, stopped.episodes) == (False, 64)

    assert write(tmp_path, 70).finished and write(tmp_path, 72).episodes == 72
    assert [each.channels["action"][0, 0] for each in EpisodeStore(tmp_path)] == [*range(72)]
    with pytest.raises(RollyardError, match="is not the one that"):
        write(tmp_path, 72, shift=1)
    with pytest.raises(RollyardError, match="never shrinks"):
        write(tmp_path, 3)
    assert rollyard.inspect(rollyard.InspectConfig(path=tmp_path)).finished


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"name": "first"}, "was added before"),
        ({"columns": {"action": ROWS, "state": ROWS[:2]}}, "2 rows of 'state', not 4"),
        ({"columns": {"action": ROWS * np.nan}}, "NaN in 'action'"),
        ({"columns": {"action": [[1], [1, 2]]}}, "rows of different lengths"),
        ({"columns": {"action": ["up"] * 4}}, "no rows of numbers"),
        ({"columns": {"action": ROWS[:, :1]}}, "the first episode has float64 rows of shape"),
        ({"columns": {"motors": ROWS}}, "no column named `state` or `action`"),
        ({"cameras": {"top": FRAMES[:2]}}, "2 frames of 'top' for 4 rows"),
        ({"cameras": {"top": FRAMES.transpose(0, 3, 1, 2)}}, r"\[height, width, 3\]"),
        ({"camera_times": {"top": [0, 0.1]}}, "4 frames of 'top' and 2 times"),
        ({"camera_times": {"top": [9, 9.1, 9.2, 9.3]}}, "frames of 'top' from 9.00"),
        ({"times": [0, 100, 200, 300]}, "rows 100 s apart"),
        ({"success": "False"}, "Give True, False or None"),
        ({"split": "tset"}, "Did you mean 'test'"),
    ],
)
def test_a_bad_episode_is_refused_and_the_rest_go_on(tmp_path, change, said):
    usual = {"name": "second", "columns": {"action": ROWS}, "cameras": {"top": FRAMES}}
    with EpisodeWriter(tmp_path, fps=10, source="bench") as writer:
        writer.add(**usual | {"name": "first"})
        with pytest.raises(RollyardError, match=said):
            writer.add(**usual | change)
        writer.add(**usual)
    assert [each.name for each in EpisodeStore(tmp_path).infos()] == ["first", "second"]


def test_a_mistyped_keyword_is_named(tmp_path):
    with pytest.raises(RollyardError, match="Did you mean 'action'"):
        EpisodeWriter(tmp_path, fps=10, source="bench", actoin=["a"])


def test_the_droid_example(ycb, tmp_path, monkeypatch):
    """On the sample's two shortest episodes, a success and a failure."""
    whole, folder = ycb.with_name("droid"), tmp_path / "droid"
    files = ["annotation/train/0.json", "annotation/val/199.json"]
    for name in ("LICENSE", "videos", *files):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(whole / name)
    monkeypatch.setattr("sys.argv", ["droid.py", str(folder), str(tmp_path / "store")])
    runpy.run_path(EXAMPLE)
    assert len(EXAMPLE.read_text().splitlines()) < 50

    store = EpisodeStore(tmp_path / "store")
    assert [(x.outcome, x.case.split) for x in store.infos()] == [
        ("success", "train"),
        ("failed", "dev"),
    ]
    for episode, file in zip(store, files, strict=True):
        notes = json.loads((whole / file).read_text())
        assert len(episode.channels) == 7
        assert all(rows.tolist() == notes[key] for key, rows in episode.channels.items())
        with av.open(whole / notes["videos"][2]["video_path"]) as video:
            frames = [each.to_ndarray(format="rgb24") for each in video.decode(video=0)]
        np.testing.assert_array_equal(episode.views["wrist"].frames, frames)
        # The source's `states` are what the arm measured at each frame.
        rows = episode.times.searchsorted(episode.views["wrist"].times - 1e-6)
        assert episode.measured.vector[rows].tolist() == notes["states"]

    result = built(tmp_path / "shards", tmp_path / "store")
    assert result.clips and result.records["T"] and not result.quality.filtered_episodes
    selected(tmp_path / "short", tmp_path / "store", split=["dev"])
    with h5py.File(exported(tmp_path / "short", "robomimic", tmp_path / "out.hdf5")) as file:
        assert file["data/demo_0/obs/state"][::3].tolist() == notes["states"]
        np.testing.assert_array_equal(file["data/demo_0/obs/wrist_image"][::3], frames)
