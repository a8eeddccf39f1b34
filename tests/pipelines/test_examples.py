"""A user's own task and own robot, through the commands that a user would type."""

import ast
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import rollyard
from rollyard.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
POINT, REACH = "--task own_task:Point --image-size 32", "--env own_robot:Reach"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])

    def run(line, code=0):
        found = main([*line.split(), "--json"])
        out, said = capfd.readouterr()
        assert found == code, said + out
        return json.loads(out) if out else said

    return run


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_an_example_is_short_and_uses_public_names_alone(file):
    text = file.read_text()
    assert len(text.splitlines()) < 100
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Attribute(value=ast.Name(id="rollyard" | "ry"), attr=name):
                assert name in rollyard.__all__
            case ast.ImportFrom(module=module, names=names) if module.startswith("rollyard"):
                assert module == "rollyard" and {x.name for x in names} <= {*rollyard.__all__}
            case ast.Import(names=names):
                assert not any(each.name.startswith("rollyard.") for each in names)


def through_the_loop(run, what, rule):
    assert run(f"collect {what} --episodes 3 --workers 1 --out data")["success_rate"] == 1
    assert run("check data")["ok"]
    (score,) = run(f"evaluate {what} --policy teacher --trials 2 --workers 1 --out run")["results"]
    assert (score["successes"], score["trials"]) == (2, 2) and rule in score["rule"]
    assert rule in Path(run("report data run --out page.html")["report"]).read_text()

    episodes = [*rollyard.EpisodeStore("data")]
    run("export data --format lerobot --workers 1 --out exported")
    assert pq.read_table("exported/data").num_rows == sum(map(len, episodes))
    built = run("build data --set general.train=4 --workers 1 --out shards")
    assert built["records"]["T"] and built["clips"]
    return episodes


@pytest.mark.slow
def test_a_task(local_ray, run):
    for episode in through_the_loop(run, POINT, "just above the named object"):
        goal, hand = episode.info.case.goals[0], episode.measured.tcp[-1, 0]
        distances = np.linalg.norm(episode.truth.object_poses[-1, :, :2] - hand[:2], axis=1)
        nearest = episode.info.case.scene.objects[distances.argmin()]
        assert goal.instruction == f"Point at the {nearest.description}." and distances.min() < 0.02

    remedy = run("perturb data --out failures", code=2).split("`rollyard ")[1].split("`")[0]
    assert run(f"{remedy} --image-size 32 --episodes 3 --workers 1 --out x")["outcomes"]["failed"]


def test_a_robot(local_ray, run):
    for episode in through_the_loop(run, REACH, "within 4 cm"):
        assert episode.views["top"].frames.shape == (len(episode), 48, 80, 3)
        turns = np.diff(episode.measured.vector, axis=0)
        np.testing.assert_allclose(turns, episode.executed.vector[1:], atol=1e-6)


def test_a_mistake_on_a_worker_names_its_line(local_ray, run):
    Path("mistaken.py").write_text(
        "import own_robot\nclass Falls(own_robot.Reach):\n"
        "    def step(self, motions):\n        return 1 / 0\n"
    )
    said = run("collect --env mistaken:Falls --episodes 1 --out data", code=2)
    assert "Falls.step raised ZeroDivisionError" in said and "mistaken.py:4" in said


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ("--task own_task:Piont", "Did you mean 'Point'"),
        ("--task own_tsak:Point", "installed or in"),
        ("--task own_robot:Reach", "subclass of rollyard.Task"),
        ("--env own_task:Point", "subclass of rollyard.World"),
        ("--task rollyard:Task", "Give it a `draw` method"),
        ("--env rollyard:World", "Give it a `reset` method"),
        ("--task own_task:Point --set task.arguments.speed=2", "takes the arguments speed"),
    ],
)
def test_a_wrong_class_is_refused_before_anything_is_written(run, what, message):
    assert message in run(f"collect {what} --out data", code=2)
    assert not Path("data").exists()
