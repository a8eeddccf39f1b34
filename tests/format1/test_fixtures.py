"""What the release of stored format 1 wrote still opens whole, and still works as an input.

Only the command line and the public names are used, so no change of the internals needs one here.
"""

import json
import re
import runpy
import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from commands import Command
from format1 import facts

import rollyard

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text("utf-8"))
SUITE = "--suite inputs/suite.yaml --workers 1"
TINY = "--preset debug --workers 1"

on_ray = pytest.mark.usefixtures("local_ray")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    facts.unpack(folder)
    return folder


@pytest.fixture
def run(unpacked, tmp_path, monkeypatch, capfd):
    """Runs a command among copies of the fixtures that it names, and gives its JSON."""
    monkeypatch.chdir(tmp_path)

    def command(line, may_refuse=False):
        for name in {*re.split(r"[ :/]", line)} & {each.name for each in unpacked.iterdir()}:
            if not Path(name).exists():
                (shutil.copy if Path(name).suffix else shutil.copytree)(unpacked / name, name)

        capfd.readouterr()
        monkeypatch.setattr("sys.argv", ["rollyard", *line.split(), "--json"])
        with pytest.raises(SystemExit) as ended:
            runpy.run_module("rollyard", run_name="__main__")
        out, err = capfd.readouterr()
        if may_refuse and ended.value.code == 2:
            return err
        assert not ended.value.code, err + out
        return json.loads(out)

    return command


def assert_holds(found, expected, where=""):
    """A later release may add keys, and its arithmetic may round in another way."""
    if isinstance(expected, dict):
        for key, each in expected.items():
            assert key in found, f"{where} lacks {key}"
            assert_holds(found[key], each, f"{where} > {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where} > {index}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-4), where
    else:
        assert found == expected, where


def told(name, *keys):
    """Some facts of each episode of a fixture."""
    return [{key: each[key] for key in keys} for each in EXPECTED[name]["episodes"]]


@pytest.mark.parametrize("name", facts.NAMES)
def test_a_fixture_reads_as_it_did(name, unpacked):
    expected = EXPECTED[name]
    if name == "run-starts":  # its rollouts are unjudged, which that release reported as 0%
        no_rate = dict.fromkeys(("rate", "low", "high"))
        expected = expected | {"scores": [each | no_rate for each in expected["scores"]]}
    assert_holds(facts.facts_of(unpacked / name), expected, name)


@pytest.mark.parametrize("name", facts.FINISHED)
def test_a_fixture_is_undamaged(name, run):
    assert run(f"verify {name}")["ok"]
    assert_holds(run(f"inspect {name}"), EXPECTED[name]["inspect"])


def test_one_report_shows_them_all(run):
    made = run(f"report {' '.join(facts.FINISHED)} --examples 1 --videos 1 --out report.html")
    page = Path(made["report"]).read_text("utf-8")
    assert [name for name in facts.FINISHED if name not in page] == []
    assert "False failures" in page and "camera lost" in page


@on_ray
@pytest.mark.parametrize("name", ["episodes", "episodes-objects"])
def test_episodes_replay_into_failures(name, run):
    assert run(f"perturb {name} --count 1 --mix no_close --workers 1 --out new")["failures"] == 1

    (replay,) = rollyard.EpisodeStore("new")
    change = replay.info.perturbation
    (source,) = (each for each in rollyard.EpisodeStore(name) if each.info.id == change.source)
    same = slice(change.start_frame + 1)
    np.testing.assert_allclose(replay.measured.tcp[same], source.measured.tcp[same], atol=1e-4)
    assert replay.info.outcome == "miss"


@on_ray
def test_episodes_and_failures_build_and_simulate_again_as_recorded(run):
    built = run("build episodes-varied failures --general train=0 --replay-share 1 --out new")
    assert built["records"]["T"] and built["records"]["B"] and built["clips"]
    assert built["quality"]["replays_checked"] and not built["quality"]["filtered_episodes"]


@on_ray
def test_imports_and_runs_build(run):
    built = run("build import-arm import-robomimic --general train=0 --out new")
    assert built["records"]["T"] and built["clips"] and not built["quality"]["filtered_episodes"]
    built = run("build run-sim run-rig --origin simulated twin --no-records --out runs")
    assert built["clips"] and built["quality"]["episodes"] == 8


@on_ray
@pytest.mark.parametrize(
    ("name", "format"),
    [("episodes-varied", "lerobot"), ("import-vectors", "robomimic"), ("run-rig", "robomimic")],
)
def test_episodes_export(name, format, run):
    made = run(f"export {name} --format {format} --workers 1 --out new")
    assert made["episodes"] == len(EXPECTED[name]["episodes"])
    assert made["frames"] == EXPECTED[name]["inspect"]["frames"]


@on_ray
@pytest.mark.parametrize("name", ["export-lerobot", "export-robomimic.hdf5"])
def test_an_export_gives_back_the_failures_that_it_was_made_of(name, run, unpacked):
    run(f"import {name} --workers 1 --out new")

    expected = told("failures", "outcome", "instructions", "perturbation", "objects", "arrays")
    for each in expected:
        each["arrays"] = {k: v for k, v in each["arrays"].items() if not k.startswith("view.")}
    assert_holds(facts.episodes_of("new"), expected)

    stores = (rollyard.EpisodeStore(each) for each in ("new", unpacked / "failures"))
    for back, original in zip(*stores, strict=True):
        for view, track in original.views.items():
            error = np.abs(back.views[view].frames.astype(int) - track.frames).mean()
            assert error <= (8 if name == "export-lerobot" else 0)


@on_ray
@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("sys1 shards --init sys1", 82),
        pytest.param("world shards --init world", 14, marks=pytest.mark.slow),
        pytest.param("world shards-vectors --init world-imported", 4, marks=pytest.mark.slow),
        pytest.param("judge shards --init judge", 4, marks=pytest.mark.slow),
        pytest.param("world shards shards-arm shards-robomimic", 2, marks=pytest.mark.slow),
    ],
)
def test_shards_train_and_checkpoints_continue(line, steps, run):
    assert np.isfinite(run(f"train {line} {TINY} --out new")["loss"])
    assert json.loads(Path("new/card.json").read_text())["steps"] == steps


@on_ray
def test_a_new_run_in_simulation_agrees_with_the_old_one(run):
    run(f"evaluate --policy teacher teacher+bias=0.08 sys1:sys1 {SUITE} --out new")
    assert_holds(facts.episodes_of("new"), told("run-sim", "case.id", "policy", "instructions"))

    found = run("agree run-sim new")
    assert (found["n"], found["per_case"]["cases"], found["per_case"]["same_outcome"]) == (3, 6, 1)


@on_ray
def test_a_world_model_rolls_out_with_its_old_calibration_and_an_old_paired_run(run, unpacked):
    trust = run(
        f"evaluate --policy sys1:sys1 --env world:world {SUITE} --trials 3 "
        "--calibration calibration --paired run-sim --out new"
    )["trust"]
    assert trust["calibration"]["replays"] == 2
    assert [(each["paired"], each["unpaired"]) for each in trust["corrected"]] == [(2, 1)]
    assert_begin_alike("new", unpacked / "run-world")


@on_ray
def test_a_world_model_of_imports_rolls_out_from_an_old_import(run, unpacked):
    shutil.copy(unpacked / "inputs/still.py", ".")
    run(
        "evaluate --policy still:Still --env world:world-imported --starts import-vectors "
        "--trials 2 --workers 1 --out new"
    )
    assert_begin_alike("new", unpacked / "run-starts")


def assert_begin_alike(*runs):
    """The first generated chunk. Later ones would magnify any difference in rounding."""
    for new, old in zip(*map(rollyard.EpisodeStore, runs), strict=True):
        assert new.info.case.id == old.info.case.id
        for name, view in old.views.items():
            assert np.abs(new.views[name].frames[:5].astype(int) - view.frames[:5]).mean() < 1


@on_ray
@pytest.mark.slow
def test_a_world_model_and_a_separate_judge_calibrate(run):
    found = run("calibrate world episodes failures --judge judge --replays 2 --workers 1")
    assert found["replays"] == 2 and run("verify world/calibration")["ok"]


@on_ray
def test_an_unfinished_collection_resumes_or_is_refused_with_a_remedy(run):
    line = "collect --config inputs/plain.yaml --episodes 2 --workers 1 --out unfinished"
    result = run(line, may_refuse=True)
    found, (kept,) = facts.episodes_of("unfinished"), EXPECTED["unfinished"]["episodes"]
    if isinstance(result, str):
        assert "--out" in result
    else:
        assert len({each["id"] for each in found}) == 2 and run("verify unfinished")["ok"]
    assert_holds(next(each for each in found if each["id"] == kept["id"]), kept)


def test_a_rigs_trials_can_still_be_judged(run):
    run("inspect run-rig-unjudged")
    command = Command("robot", "judge", "run-rig-unjudged", "--judge", "test")
    try:
        said = (re.search(r"http://127\.0\.0\.1:\S+", line) for line in command.process.stderr)
        url = next(filter(None, said))[0]
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as page:
            assert page.get("state").json()["state"]["verdicts"] == [None, None]
            assert page.get("video/0").json()["film"]["frames"] > 30
            for path in ("video/0/success", "video/1/slip"):
                page.post(path, json={"shown": None}).raise_for_status()
            page.post("finish", json={"shown": ["success", "slip"]}).raise_for_status()
        assert command.result()["ok"]
    finally:
        command.process.kill()

    judged = facts.episodes_of("run-rig-unjudged")
    assert sorted(each["outcome"] for each in judged) == ["slip", "success"]
    attempts = EXPECTED["run-rig-unjudged"]["attempts"]
    assert all(each["arrays"] in [x["arrays"] for x in attempts] for each in judged)
    assert run("verify run-rig-unjudged")["ok"]
    assert facts.scores_of(Path("run-rig-unjudged"))[0]["rate"] == 0.5


def test_old_runs_state_the_rule_that_scored_them(run):
    run(f"report {' '.join(facts.RUNS)} --examples 1 --videos 0 --out report.html")
    runs = json.loads(Path("report-figures.json").read_text())["runs"]
    rules = {each["run"].split()[0]: each["results"][0]["rule"] for each in runs}
    assert rules["run-sim"].startswith("The right object, and no other, is at least 50 mm up")
    assert rules["run-world"] == f"As a learned judge reads the generated video: {rules['run-sim']}"
    assert rules["run-rig"].startswith("As a person reads the video: The right object")
    assert rules["run-starts"] == "Nothing says whether a rollout succeeded."


@pytest.mark.parametrize("name", [*facts.STORES, *facts.RUNS])
def test_old_episodes_fit_the_embodiment_that_they_are_given(name, run):
    assert run(f"check {name}")["ok"]
