"""`import` and `export` as commands, and every other command on what they make."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import making
import numpy as np
import pusht
import pytest
import round_trips
import sources
from commands import run_here
from exchanging import built, exported, imported, stored
from s3_server import WEED, S3Server

import rollyard
from rollyard.models.card import read_card
from rollyard.platform.formats.lerobot import writer as lerobot_writer
from rollyard.platform.storage import s3
from rollyard.platform.storage.location import locate

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("local_ray")]

POLICY = """
import numpy as np
import rollyard

class Still:
    def decide(self, requests):
        plans = (np.tile(each.observation.state.vector[:3], (12, 1)) for each in requests)
        return [rollyard.Decision("execute", rollyard.Plan.of_actions(each)) for each in plans]
"""


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(run_here, capfd)


def test_an_import_goes_on_after_a_repair_and_is_the_same_for_any_workers(run, tmp_path):
    root = sources.lerobot(tmp_path / "cubes", sources.takes([5] * 4))
    video = sorted(root.rglob("episode_000003.mp4"))[0]
    whole = video.read_bytes()
    video.write_bytes(sources.LFS_POINTER)
    assert f"In episode 3: {video}" in run("import cubes --out store --workers 4", fails=True)
    kept = {*tmp_path.glob("store/parts/*.json")}

    video.write_bytes(whole)
    finished = run("import cubes --out store")
    assert (finished["episodes"], finished["frames"], finished["skipped"]) == (4, 20, [])
    assert kept <= {*tmp_path.glob("store/parts/*.json")}
    assert run("import cubes --out store") == finished == run("import cubes --out one --workers 1")

    assert "source was" in run("import cubes --out store --source other", fails=True)
    os.utime(video, (0, 0))
    assert "not those that" in run("import cubes --out store", fails=True)
    for file in root.rglob("*.mp4"):
        file.unlink()
    assert "Every episode is bad" in run("import cubes --out none --skip-bad", fails=True)


def test_an_export_finishes_what_is_missing_and_overwrites_nothing(run, store, tmp_path):
    shutil.copytree(store.root, "store")
    made = run("export store --format lerobot --out out")
    files = sorted(tmp_path.glob("out/meta/episodes/*/*"))
    assert made["episodes"] == 32 and len(files) == 1

    for lost in (files[0], tmp_path / "out/meta/info.json"):
        lost.unlink()
    assert "is unfinished" in run("import out --out back", fails=True)
    assert run("export store --format lerobot --out out") == made
    assert run("import out --out back")["frames"] == made["frames"]
    assert "other settings" in run(
        "export store --format lerobot --out out --codec av1", fails=True
    )
    assert "holds other files" in run("export store --format lerobot --out store", fails=True)

    result = run("build back --general train=0 --out shards")
    assert result["records"]["T"] > 100 and result["clips"] > 100
    assert json.loads(Path("shards/shards.json").read_text())["data_tag"] == "S-mix"


@pytest.mark.long
def test_imported_and_simulated_episodes_train_one_world_model(run, store, tmp_path):
    sources.robomimic(tmp_path / "lift.hdf5", sources.takes([30] * 5))
    run("import lift.hdf5 --out lift --splits train=4,test=1 --seed 2")
    assert run(f"build lift {store.root} --no-records --out shards")["clips"] > 100
    assert "no T records" in run("train sys1 shards --preset debug --out no --workers 1", True)
    run("train world shards --preset debug --steps 12 --workers 2 --out world")
    card = read_card(tmp_path / "world")
    assert card.knows("") and card.knows("Sawyer-3-3") and card.data.data_tag == "S-mix"

    found = run("calibrate world lift --split test --workers 1")
    assert (found["replays"], found["from_train_split"], found["gripper_accuracy"]) == (1, 0, None)
    (tmp_path / "mine.py").write_text(POLICY)
    rolled = run(
        "evaluate --policy mine:Still --env world:world --starts lift --trials 2 --keep-learned "
        "--out run"
    )
    assert rolled["results"][0]["trials"] == 2
    assert {*rolled["results"][0]["outcomes"]} <= {"success", "failed", "unjudged"}

    page = Path(run("report lift shards world/calibration run")["report"]).read_text()
    assert all(text in page for text in ("Imported: lift", "Sawyer", "World-model rollouts"))
    assert run("export run --format robomimic --out run.hdf5")["episodes"] == 2
    run("import run.hdf5 --out again")
    assert rollyard.EpisodeStore("again")[0].info.origin == "generated"


def robosuite_side(*arguments):
    script = Path(__file__).parents[1] / "demonstrations.py"
    settings = os.environ | {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"}
    return subprocess.check_output([sys.executable, script, *arguments], env=settings, text=True)


def test_robomimic_demonstrations_give_failures_that_robosuite_confirms(run, tmp_path):
    robosuite_side("record", "lift.hdf5")
    assert run("import lift.hdf5 --out lift")["outcomes"] == {"success": 2}
    assert "Valid: boundary" in run("perturb lift --mix wrong_object --out no", fails=True)
    made = run(
        "perturb lift --count 3 --mix boundary,early_close,slip --attempts 12 --out failures"
    )
    assert made["failures"] == 3 and made["outcomes"]["success"] == 1

    run("export failures --format robomimic --out failures.hdf5")
    heights = json.loads(robosuite_side("heights", "failures.hdf5").splitlines()[-1])
    originals = {each.info.id: each for each in rollyard.EpisodeStore("lift")}
    for index, replay in enumerate(rollyard.EpisodeStore("failures")):
        own, change = np.array(heights[f"demo_{index}"]), replay.info.perturbation
        assert (own[-1] > 0.84) == replay.info.success
        assert (np.ptp(own) < 0.02) == (replay.info.outcome == "miss")

        same, source = slice(change.start_frame + 1), originals[change.source]
        states = (each.channels["states"][same] for each in (replay, source))
        np.testing.assert_allclose(*states, atol=1e-6)

        # What robosuite observes is one physics step behind its state, which shows once it moves.
        ours, theirs = (x.views["agentview"].frames[same].astype(int) for x in (replay, source))
        assert np.abs(ours[0] - theirs[0]).mean() < 0.05
        assert np.abs(ours - theirs).mean() < np.abs(np.diff(theirs, axis=0)).mean() / 2
        np.testing.assert_allclose(replay.measured.tcp[same], source.measured.tcp[same], atol=0.002)

    result = built(tmp_path / "shards", tmp_path / "lift", tmp_path / "failures")
    assert (
        result.records["T"] and result.clip_failure_share and not result.quality.filtered_episodes
    )
    assert "Each failure beside its source" in Path(run("report failures")["report"]).read_text()


def test_the_real_lerobot_and_robomimic_read_our_exports_and_we_read_lerobots(
    replays, tmp_path, monkeypatch
):
    if not round_trips.PYTHON.exists():
        pytest.skip("`make test-slow` installs lerobot")
    store = making.store_of(tmp_path / "store", replays[:5]).root
    monkeypatch.setattr(lerobot_writer, "_BATCH_EPISODES", 3)
    found = round_trips.measure(store, tmp_path)
    assert len([*tmp_path.glob("lerobot-h264/data/*/*")]) == 2

    assert found.pop("robomimic_reads")["equal"] and found["hdf5"]["psnr"]["front"] is None
    assert not any(each["unequal"] for each in found.values())
    for codec in ("h264", "av1"):
        assert found[f"lerobot_reads_{codec}"]["labels_equal"]
        assert found[f"lerobot_reads_{codec}"]["psnr"] > 28
        assert found[f"lerobot_writes_{codec}"]["greatest_pixel_difference_from_lerobot"] <= 2


def test_pusht_is_imported_value_for_value(run, tmp_path):
    folder = Path(os.environ.get("ROLLYARD_SAMPLES", "/nonexistent"), "pusht")
    if not folder.is_dir():
        pytest.skip("ROLLYARD_SAMPLES must name a folder that holds the PushT Zarr in pusht/")
    made = run(f"import {folder} --fps 10 --out pusht")
    found = pusht.differences(next(folder.glob("*.zarr")), tmp_path / "pusht")
    assert (made["episodes"], made["frames"], made["licence"]) == (206, 25650, "MIT License")
    assert found["values"] == found["source_values"] and not found["unequal"]


def test_sources_are_read_from_s3_in_pieces_and_exports_written_there(tmp_path, monkeypatch):
    if not WEED.exists():
        pytest.skip("`make test` installs SeaweedFS if micromamba is on the PATH")
    made, (folder, data) = sources.takes(), (tmp_path / "server", tmp_path / "data")
    for each in (folder, data):
        each.mkdir()
    sources.lerobot(data / "cubes", made, "v3.0")
    sources.robomimic(data / "lift.hdf5", made)
    shutil.make_archive(data / "push", "zip", sources.replay_buffer(data / "push.zarr", made))
    with S3Server(folder) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        s3._client.cache_clear()
        for file in (each for each in data.rglob("*") if each.is_file()):
            locate(f"s3://data/in/{file.relative_to(data)}").upload(file)

        for name in ("cubes", "lift.hdf5", "push.zarr", "push.zip"):
            rate = {"fps": 10} if "push" in name else {}
            episode = imported(f"s3://data/in/{name}", tmp_path / "out", **rate)[2]
            assert sources.numbers_shown(episode.views["wrist"].frames) == [*range(16)]
        stored(data / "cubes", tmp_path / "store")
        for format in ("lerobot", "robomimic"):
            out = exported(tmp_path / "store", format, locate(f"s3://data/{format}"))
            back = imported(out, tmp_path / "out")[1]
            np.testing.assert_array_equal(back.channels["action"], made[1]["action"])
    s3._client.cache_clear()
