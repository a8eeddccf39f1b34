"""LeRobot data sets after merges, hand edits and other people's converters."""

import json
import shutil
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sources
from exchanging import imported, told
from PIL import Image

from rollyard import RollyardError

FRONT = "observation.images.front"
FROM, TO = (f"videos/{FRONT}/{end}_timestamp" for end in ("from", "to"))
INDEX, DATA = "meta/episodes/chunk-000/file-000.parquet", "data/chunk-000/file-000.parquet"


def numbered(lengths=(6, 8, 7)):
    """No two frames of the data set show the same number."""
    (whole,) = sources.takes([sum(lengths)], (16, 16))
    ends = np.cumsum(lengths)
    return [
        {k: x[end - n : end] for k, x in whole.items()}
        for n, end in zip(lengths, ends, strict=True)
    ]


def table_of(root, episode):
    return root / f"data/chunk-000/episode_{episode:06d}.parquet"


@contextmanager
def edited(file):
    """A Parquet file as lists by column, JSON as it is, or JSON Lines as a list."""
    if file.suffix == ".parquet":
        yield (columns := pq.read_table(file).to_pydict())
        pq.write_table(pa.table(columns), file)
    elif file.suffix == ".json":
        yield (values := json.loads(file.read_text()))
        file.write_text(json.dumps(values))
    else:
        yield (rows := [*map(json.loads, file.read_text("utf-8-sig").splitlines())])
        file.write_text("\n".join(map(json.dumps, rows)))


def require_whole(root, made, **settings):
    """Each row has its own numbers and picture. Returns what the import says."""
    episodes, said = told(root, root.with_name("out"), **settings)
    for episode, take in zip(episodes, made, strict=True):
        view = episode.views["front"]
        assert sources.numbers_shown(view.frames) == sources.numbers_shown(take["front"])
        np.testing.assert_allclose(view.times, episode.times[: len(view.times)], atol=1e-4)
        np.testing.assert_allclose(episode.channels["action"], take["action"])
    return said


@pytest.fixture
def made():
    return numbered()


@pytest.fixture
def v2(made, tmp_path):
    return sources.lerobot(tmp_path / "in", made)


@pytest.fixture
def v3(made, tmp_path):
    return sources.lerobot(tmp_path / "in", made, "v3.0")


@pytest.mark.parametrize(
    "change",
    [
        lambda start, stop: (start, stop - 1 / 30),
        lambda start, stop: (start, stop + 1),
        lambda start, stop: (start + 0.2, stop + 0.2),
        lambda start, stop: (start * 3, stop * 3),
        lambda start, stop: (start / 2, stop / 2),
    ],
    ids=["ends at the last frame", "ends late", "counts an earlier file", "slow", "fast"],
)
def test_wrong_times_in_the_list_give_no_episode_anothers_frames(change, v3, made):
    with edited(v3 / INDEX) as index:
        index[FROM], index[TO] = change(np.array(index[FROM]), np.array(index[TO]))
    require_whole(v3, made)


def test_two_episodes_that_claim_the_same_frames_are_refused(v3, made):
    with edited(v3 / INDEX) as index:
        index[FROM][2], index[TO][2] = 0.0, 7 / 30
    said = require_whole(v3, made[1:2], skip_bad=True)
    assert "gives to both episode 2 and episode 0" in said


def test_times_past_the_end_of_a_video_that_counting_cannot_mend_are_refused(v3):
    with edited(v3 / INDEX) as index:
        for name in (FROM.replace("front", "wrist"), TO.replace("front", "wrist")):
            index[name] = np.array(index[name]) + 0.2
    assert told(v3, v3.with_name("out"), skip_bad=True)[0] == []


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize(("start", "pace"), [(0, 0.052), (0, 0.024), (5, 1 / 30)])
def test_rows_stamped_by_a_wall_clock_keep_their_own_frames(version, start, pace, made, tmp_path):
    for take in made:
        steps = np.random.default_rng(0).uniform(0.95, 1.05, len(take["state"]))
        take["timestamp"] = start + pace * (steps.cumsum() - steps[0])
    said = require_whole(sources.lerobot(tmp_path / "in", made, version), made)
    assert ("not recorded at the stated rate of 30" in said) == (not start)


def test_a_video_may_lack_its_last_frame_and_no_more(made, tmp_path):
    made[1]["front"] = made[1]["front"][:-1]
    said = require_whole(sources.lerobot(tmp_path / "one", made), made)
    assert f"no frame of '{FRONT}' for its last row" in said
    made[1]["front"] = made[1]["front"][:-1]
    with pytest.raises(RollyardError, match=r"000001\.mp4 is cut short: it has 6 frames"):
        imported(sources.lerobot(tmp_path / "two", made), tmp_path / "out")


def test_a_shared_video_that_lacks_a_last_frame_lends_none_of_the_next_episode(made, tmp_path):
    made[0]["front"] = made[0]["front"][:-1]
    root = sources.lerobot(tmp_path / "in", made, "v3.0")
    with edited(root / INDEX) as index:
        index[FROM], index[TO] = np.array([0, 5, 13]) / 30, np.array([5, 13, 20]) / 30
    require_whole(root, made)


def test_a_dropped_row_leaves_the_others_with_their_frames(v2, made):
    table = pq.read_table(table_of(v2, 0))
    pq.write_table(table.take([0, 1, 3, 4, 5]), table_of(v2, 0))
    episode = imported(v2, v2.with_name("out"))[0]
    np.testing.assert_allclose(episode.times * 30, [0, 1, 3, 4, 5], atol=1e-3)
    np.testing.assert_allclose(episode.views["front"].times * 30, range(6), atol=1e-3)


def test_rows_are_found_in_whichever_file_they_lie(v3, made):
    table = pq.read_table(v3 / DATA)
    pq.write_table(table[:14], v3 / DATA)
    pq.write_table(table[14:], v3 / DATA.replace("file-000", "file-001"), write_statistics=False)
    require_whole(v3, made)


def test_stale_lengths_and_totals_are_no_reason_to_refuse(v2, made):
    with edited(v2 / "meta/episodes.jsonl") as lines:
        lines[0]["length"], lines[1]["length"] = 3, 50
        lines.append(lines[2])
    with edited(v2 / "meta/info.json") as info:
        info |= {"total_episodes": 7, "codebase_version": "v3.0"}
    said = require_whole(v2, made)
    assert "another length" in said and "counts 7 episodes" in said


def test_a_table_that_lost_rows_is_refused(v2):
    pq.write_table(pq.read_table(table_of(v2, 1))[:4], table_of(v2, 1))
    with pytest.raises(RollyardError, match=r"episode 1: .*table has only 4 rows"):
        imported(v2, v2.with_name("out"))


def test_an_episode_that_only_the_list_has_lost_is_named(v2, made):
    with edited(v2 / "meta/episodes.jsonl") as lines:
        del lines[1]
    with pytest.raises(RollyardError, match=r"(?s)holds episode 1.*--skip-bad"):
        imported(v2, v2.with_name("out"))
    with edited(v2 / "meta/info.json") as info:
        info["total_episodes"] = 2
    assert "are not imported: 1." in require_whole(v2, made[::2])


def test_renamed_files_are_believed_unless_the_videos_were_left_behind(v2, made):
    with edited(v2 / "meta/episodes.jsonl") as lines:
        lines[1:] = [lines[2] | {"episode_index": 1}]
    table_of(v2, 2).replace(table_of(v2, 1))
    with pytest.raises(RollyardError, match=r"episode_index 2.*renumber the videos"):
        imported(v2, v2.with_name("out"))
    for file in [*v2.rglob("episode_000002.mp4")]:
        file.replace(file.with_stem("episode_000001"))
    assert "another episode_index" in require_whole(v2, made[::2])


def test_the_tables_are_believed_over_the_features(v2, made):
    with edited(v2 / "meta/info.json") as info:
        del info["features"]["timestamp"], info["features"]["action"]
        info["features"]["observation.effort"] = {"dtype": "float32", "shape": [6]}
        info["data_path"] = info["data_path"].replace("episode_chunk", "chunk_index")
    with edited(table_of(v2, 1)) as table:
        del table["timestamp"], table["task_index"], table["episode_index"]
    with edited(table_of(v2, 2)) as table:
        table["frame_index"] = [*range(7)]
        table["contacts"] = [[1.0] * row for row in range(7)]
        for column in table.values():
            column.reverse()
    said = require_whole(v2, made)
    assert "'observation.effort'" in said and "'contacts'" in said
    words = {x.info.case.goals[0].instruction for x in imported(v2, v2.with_name("out"))}
    assert words == {sources.TASK}


def test_rows_and_list_that_name_different_tasks_are_refused(v2):
    with edited(v2 / "meta/episodes.jsonl") as lines:
        lines[2]["tasks"] = ["Open the drawer"]
    assert len(imported(v2, v2.with_name("out"))) == 3  # as after a task was reworded
    with edited(v2 / "meta/tasks.jsonl") as lines:
        lines.append({"task_index": 1, "task": "Open the drawer"})
    with pytest.raises(RollyardError, match=r"episode 2: .*task_index.*Open the drawer"):
        imported(v2, v2.with_name("out"))


@pytest.mark.parametrize("fault", ["flagged", "flagged early", "named", "no files", "unlisted"])
def test_what_is_no_usable_camera_is_left_out_and_named(fault, v2, made):
    name = "observation.images." + ("wrist_depth" if fault == "named" else "wrist")
    folder = v2 / "videos/chunk-000/observation.images.wrist"
    folder = folder.rename(folder.with_name(name))
    with edited(v2 / "meta/info.json") as info:
        feature = info["features"].pop("observation.images.wrist")
        if fault == "flagged":
            feature["info"] = {"is_depth_map": True}
        elif fault == "flagged early":
            feature["video_info"] = {"video.is_depth_map": True}
        elif fault == "no files":
            shutil.rmtree(folder)
        if fault != "unlisted":
            info["features"][name] = feature
    assert name in require_whole(v2, made)
    assert [*imported(v2, v2.with_name("out"))[0].views] == ["front"]


def test_pictures_may_lie_in_files_of_the_data_set_and_nowhere_else(tmp_path):
    (take,) = numbered([2])
    root = sources.lerobot(tmp_path / "in", [take])
    for row, frame in enumerate(take["front"]):
        Image.fromarray(frame).save(root / f"{row}.png")
    with edited(root / "meta/info.json") as info:
        info["features"]["top"] = {"dtype": "image", "shape": [16, 16, 3]}
    with edited(table_of(root, 0)) as table:
        table["top"] = [{"bytes": None, "path": f"{row}.png"} for row in range(2)]
    np.testing.assert_array_equal(
        imported(root, tmp_path / "a")[0].views["top"].frames, take["front"]
    )
    with edited(table_of(root, 0)) as table:
        table["top"][0]["path"] = "../in/0.png"
    with pytest.raises(RollyardError, match="outside it"):
        imported(root, tmp_path / "b")
