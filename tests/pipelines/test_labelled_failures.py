"""Two arms and their failures through every command, to the real lerobot and both models."""

import subprocess
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import round_trips
from commands import run_here
from torch.utils.data import default_collate

import rollyard

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("local_ray")]

TOUCH = """
import numpy as np
import rollyard
from own_task import Point

class Over(rollyard.Stage):
    kind = "reach"

    def holds(self, case, measured, truth):
        return Point().progress(case, measured, truth) >= 1

class Staged(Point):
    def stages(self, case):
        return [Over(case.goals[0].referents[0])]
"""


@pytest.fixture(scope="module")
def folder(local_ray, tmp_path_factory):
    root = tmp_path_factory.mktemp("labelled")
    tasks = {"task": ["handover", "carry"], "image_size": 48}
    rollyard.collect(rollyard.CollectConfig(**tasks, episodes=4, out=root / "episodes"))
    settings = {"mix": {"late_arm": 1, "drop": 1}, "corrections": True, "count": 4}
    made = rollyard.perturb(
        rollyard.PerturbConfig(store=root / "episodes", out=root / "failures", **settings)
    )
    assert (made.failures, made.kept, made.corrections) == (4, 4, 4)
    return root


@pytest.fixture
def run(folder, capfd, monkeypatch):
    monkeypatch.chdir(folder)
    return partial(run_here, capfd)


def test_list_and_both_exports_hold_every_label(run, tmp_path):
    episodes = list(rollyard.EpisodeStore("failures"))
    rows = run("list failures")["episodes"]
    assert [x["corrects"] for x in rows[1::2]] == [x["id"] for x in rows[::2]]
    assert [x["failure"]["time"] for x in rows[::2]] == [x.info.failure.time for x in episodes[::2]]

    run("export failures --format robomimic --out failures.hdf5")
    with h5py.File("failures.hdf5") as file:
        assert {*file["mask"]} >= {"correction", "failure"} and "success" not in file["mask"]
        for index, episode in enumerate(episodes):
            demo, failure = file[f"data/demo_{index}"], episode.info.failure
            assert demo.attrs["failure_explanation"] == failure.explanation
            assert demo["has_failed"][()].argmax() == failure.frame

    run("export failures --format lerobot --out lerobot")
    assert run("import lerobot --out back")["episodes"] == len(episodes)
    assert rollyard.EpisodeStore("back")[1].info.correction == episodes[1].info.correction
    if not round_trips.PYTHON.exists():
        pytest.skip("`make test-slow` installs lerobot")
    script = Path(round_trips.__file__).with_name("other_side.py")
    subprocess.run(
        [round_trips.PYTHON, script, "read", "lerobot", tmp_path / "read.npz"], check=True
    )
    read = np.load(tmp_path / "read.npz")
    for index, episode in enumerate(episodes):
        own, info = read["episode_index"] == index, episode.info
        assert {*read["failure_explanation"][own]} == {info.failure.explanation}
        assert {*read["failure_stage"][own]} == {info.failure.stage}
        np.testing.assert_allclose(read["failure_time"][own], info.failure.time, atol=1e-6)
        np.testing.assert_allclose(read["progress"][own], episode.progress, atol=1e-6)
        taught = len(episode) - info.correction.frame if info.correction else 0
        assert read["is_correction"][own].sum() == taught


@pytest.mark.long
def test_both_models_learn_two_arms_and_roll_out(run):
    built = run("build episodes failures --general train=8 --replay-share 1 --out shards")
    assert not built["quality"]["filtered_episodes"] and built["records"]["B"]
    data = rollyard.ShardDataset("shards", "T")
    batch = default_collate([data[index] for index in range(len(data))])
    assert batch["target_tcp"].shape[1:] == (8, 2, 7)
    assert batch["is_correction"].any() and batch["has_failed"][batch["is_correction"]].all()
    assert {*batch["failure_family"]} == {"", "late_arm", "drop"}
    assert rollyard.ShardDataset("shards", "clips")[0]["progress"].shape == (22,)

    refused = run("evaluate --policy sys1:reference-open --task carry --out no", fails=True)
    assert "has not learned the robot rizon4_pair" in refused
    for model in ("sys1", "world"):
        run(f"train {model} shards --preset debug --steps 4 --workers 1 --out {model}")
    Path("short.yaml").write_text("task: {kind: carry, time_limit: 1.2}")
    for out, env in (("in-sim", "sim"), ("in-world", "world:world")):
        run(f"evaluate --config short.yaml --policy sys1:sys1 --env {env} --trials 2 --out {out}")
        episode = rollyard.EpisodeStore(out)[0]
        assert episode.measured.tcp.shape[1:] == (2, 7) and episode.info.rounds
        assert episode.info.outcome not in ("malformed", "crashed")
    page = Path(run("report failures shards in-sim")["report"]).read_text()
    assert rollyard.EpisodeStore("failures")[0].info.failure.explanation in page


def test_a_users_task_with_stages_is_perturbed_once_it_is_named(run):
    Path("touch.py").write_text(TOUCH)
    examples = Path(__file__).parents[2] / "examples"
    Path("own_task.py").write_text((examples / "own_task.py").read_text())
    run("collect --task touch:Staged --episodes 2 --image-size 32 --out touched")
    assert "--task touch:Staged" in run("perturb touched --out no", fails=True)
    made = run("perturb touched --task touch:Staged --corrections --out stalled")
    assert (made["families"], made["corrections"]) == ({"stall": 2}, 2)
    assert run("list stalled")["episodes"][0]["failure"]["explanation"].startswith("The robot stop")
