"""The policies that an evaluator brings, and the daily work with them."""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import environments_of_users
import numpy as np
import pytest
import wired
import yaml
from openpi_server import foreign
from PIL import Image

import rollyard
from rollyard import EpisodeStore, RollyardError
from rollyard.platform.core.transforms import Letterbox
from rollyard.platform.storage import pace
from rollyard.platform.storage.output import Output

OTHER_PYTHON = Path(__file__).parents[2] / ".tools/openpi"  # it has NumPy 1, and no Rollyard
LEROBOT = OTHER_PYTHON.with_name("lerobot")
needs_other_python = pytest.mark.skipif(not OTHER_PYTHON.is_dir(), reason="`make test` builds it")
ENV = "gym:wired:Grasp-v0#grasp.yaml"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(wired.__file__, ".")
    saved("grasp", **wired.GRASP)


def saved(name, **values):
    Path(f"{name}.yaml").write_text(yaml.safe_dump(values))
    return f"{name}.yaml"


def evaluate(policy, out="run", **settings):
    settings = {"env": ENV, "workers": 0, "trials": 4} | settings
    return rollyard.evaluate(rollyard.EvaluateConfig(policy=policy, out=out, **settings))


def reacher(name="reacher", **arguments):
    return f"wired:Reacher#{saved(name, arguments=arguments)}"


def test_with_no_workers_the_policy_and_the_environment_run_in_this_process():
    (score,) = evaluate(reacher(log="calls")).leaderboard

    assert score.successes == 4
    assert not [each for each in Path("run").glob("*.json") if "calls" in each.read_text()]
    assert {*Path("calls").read_text().split()} == {str(os.getpid())}
    assert {*EpisodeStore("run")[0].channels["env.reward"][1:]} == {os.getpid()}


def test_images_that_an_environment_puts_off_are_drawn_only_to_be_read_or_kept():
    saved("grasp", **wired.GRASP, orientation="half_turn", teacher="expert")
    evaluate("teacher", trials=1)

    view = (episode := EpisodeStore("run")[0]).views["eye"]
    assert view.times == pytest.approx([*episode.times[:-1:2], episode.times[-1]])
    assert view.frames[:, 0, 0, 0].tolist() == [*range(1, len(view.times) + 1)]
    assert (view.frames[:, -8:, -8:] == 255).all()


@needs_other_python
@pytest.mark.usefixtures("local_ray")
@pytest.mark.slow
def test_a_class_runs_in_its_own_python_and_is_known_by_the_files_that_it_reads_there(capsys):
    Path("weights").write_text("1")
    talker = {"python": str(OTHER_PYTHON), "rows": 1, "arguments": {"weights": "weights"}}
    policies = [f"wired:Talker#{saved('talker', **talker)}", "wired:Batched"]
    talker["arguments"]["trouble"] = "raises"
    policies.append(f"wired:Talker#{saved('broken', **talker)}")
    results = evaluate(policies, workers=1)

    scores = {each.policy: each for each in results.leaderboard}
    assert [scores[each].successes for each in policies] == [4, 4, 0]
    assert scores["wired:Batched"].measures.mean_batch > 2
    first, _, broken, second = (EpisodeStore("run")[i].conduct.printed for i in range(4))
    assert re.match(r"seed \d+ numpy 1 False\nGrasp it. \(48, 64, 3\)\n", first)
    assert first.split()[1] != second.split()[1]
    assert 'raise KeyError("wrist")' in broken
    assert 'raise KeyError("wrist")' in capsys.readouterr().err
    page = rollyard.report(rollyard.ReportConfig(paths="run")).report.read_text()
    assert "raise KeyError(&#34;wrist&#34;)" in page

    Path("weights").write_text("0.5")
    with pytest.raises(RollyardError, match="weights has changed"):
        evaluate(policies, workers=1)


@pytest.mark.slow
@pytest.mark.skipif(not LEROBOT.is_dir(), reason="`make test-slow` builds it")
def test_a_lerobot_checkpoint_acts_as_in_lerobots_own_loop(monkeypatch):
    program = Path(wired.__file__).with_name("lerobot_checkpoints.py")
    subprocess.run([LEROBOT / "bin/python", "-E", program], check=True)
    monkeypatch.setenv("ROLLYARD_LEROBOT_PYTHON", str(LEROBOT))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    saved("grasp", **wired.GRASP, step_limit=12)

    evaluate(["lerobot:chunks", "lerobot:steps"], trials=1)
    for episode, name in zip(EpisodeStore("run"), ("chunks", "steps"), strict=True):
        np.testing.assert_allclose(episode.executed.vector[1:], np.load(f"{name}.npy"), atol=1e-5)

    evaluate("lerobot:arm", "arm-run", env="sim", trials=1)
    (episode,) = EpisodeStore("arm-run")
    assert episode.views["front"].frames.shape[1:] == (64, 64, 3)
    np.testing.assert_allclose(episode.requested.tcp[0, 0], [0.55, 0, 0.2, 0, 1, 0, 0], atol=1e-3)
    assert episode.requested.gripper[0, 0] == pytest.approx(0.1)
    with pytest.raises(RollyardError, match="must see every step"):
        evaluate("lerobot:steps", "refused", env="sim")


def test_a_simulator_that_crashes_costs_one_retried_rollout():
    shutil.copy(environments_of_users.__file__, "lines.py")
    runs, apart = {}, {"teacher": "expert", "cameras": {}, "python": "./python"}
    Path("python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    Path("python").chmod(0o755)
    for fault in ("none", "dies once"):
        config = saved("line", arguments={"fault": fault}, **apart)
        results = evaluate("teacher", fault, env=f"gym:lines:Line-v0#{config}")
        runs[fault] = [each.figures for each in EpisodeStore(fault).infos()]

    assert runs["dies once"] == runs["none"]
    assert results.infrastructure == {"its simulator crashed or hung": 1}

    config = saved("line", arguments={"fault": "dies"}, **apart)
    with pytest.raises(RollyardError, match=r"seed 0 never ends.*SIGABRT"):
        evaluate("teacher", env=f"gym:lines:Line-v0#{config}")


def test_a_policy_is_added_to_a_finished_run_without_running_the_others(monkeypatch):
    old, new = reacher("old", log="calls"), reacher("new", scale=-1)
    evaluate(old, trials=2)
    evaluate(old, same_policy=True)  # two parts
    before, calls = [*EpisodeStore("run").infos()], own_calls()

    with pytest.raises(RollyardError, match=r"policy list is wired:Reacher#old.yaml\. To add one"):
        evaluate(new)
    with pytest.raises(RollyardError, match="wrong shape"):
        evaluate([old, reacher("new", extra=1)], same_policy=True)
    with pytest.raises(RollyardError, match="seed was 0"):
        evaluate([old, new], seed=1)
    assert rollyard.status(rollyard.StatusConfig(job_id="run")).outcomes == {"success": 4}
    assert rollyard.inspect(rollyard.InspectConfig(path="run")).finished

    reacher("new", scale=-1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        commit = Output.commit
        patch.setattr(Output, "commit", lambda *x: (commit(*x), interrupt()))
        evaluate([old, new], same_policy=True)
    results = evaluate([old, new], same_policy=True)

    assert own_calls() == calls
    assert [*EpisodeStore("run").infos()][::2] == before
    assert rollyard.verify(rollyard.VerifyConfig(path="run")).ok
    assert len([*Path("run/parts").iterdir()]) == 4
    together = evaluate([old, new], "together")
    assert [(x.policy, x.successes) for x in results.leaderboard] == [(old, 4), (new, 0)]
    assert results.comparisons == together.comparisons
    digests = {rollyard.inspect(rollyard.InspectConfig(path=x)).digest for x in ("run", "together")}
    assert len(digests) == 1


def own_calls():
    return Path("calls").read_text().split().count(str(os.getpid()))


def interrupt():
    raise KeyboardInterrupt


def test_status_gives_the_time_left_at_this_commands_own_rate(monkeypatch):
    evaluate(reacher(), trials=1)
    asked, clock = rollyard.StatusConfig(job_id="run"), [1000.0]
    assert rollyard.status(asked).state == "finished"

    monkeypatch.setattr(pace, "_BEAT", 0.01)
    monkeypatch.setattr(pace, "time", type("Clock", (), {"time": lambda: clock[0]}))
    with pytest.raises(KeyboardInterrupt), pace.paced(Path("run"), "evaluate", 100, 40, int) as add:
        clock[0] += 10
        add(20)
        clock[0] += 3
        while (found := rollyard.status(asked)).done != 60:
            time.sleep(0.01)
        interrupt()
    assert (found.state, found.total, found.seconds_left) == ("running", 100, 17)

    time.sleep(0.05)
    clock[0] += 60
    assert rollyard.status(asked).state != "running"
    with pytest.raises(RollyardError, match="no folder nothing"):
        rollyard.status(rollyard.StatusConfig(job_id="nothing", address=""))


def test_results_go_to_weights_and_biases(monkeypatch):
    wandb = pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_DIR", "WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(name, str(Path.cwd()))
    evaluate([reacher(), reacher("wrong", scale=-1)], wandb="arms")
    wandb.teardown()

    (file,) = Path("wandb").glob("offline-run-*/files/media/table/*.json")
    rows = json.loads(file.read_text())["data"]
    assert [row[2:5] for row in rows] == [[4, 4, 1], [0, 4, 0]]


def doctor(policy):
    found = rollyard.doctor(rollyard.DoctorConfig(policy=policy, env=ENV))
    return found, " ".join(each.detail for each in found.checks if not each.ok)


@pytest.mark.parametrize(
    ("mistake", "teacher", "words"),
    [
        ({}, "expert", ""),
        ({"grip": -1}, "expert", "Number 0 has the opposite sign"),
        ({"grip": -1}, None, "The hand closed in its first second"),
        ({"scale": 0.05}, None, "Is it in metres?"),
        ({"extra": 4}, None, "an action of 4 numbers"),  # a quaternion that it does not take
    ],
)
def test_the_doctor_names_a_mistaken_convention(mistake, teacher, words):
    saved("grasp", **wired.GRASP, teacher=teacher)
    found, suspicions = doctor(reacher(**mistake))

    assert found.ok == (not words) and words in suspicions
    assert {"eye": "uint8 [48, 64, 3]", "hand": "float64 [3]"}.items() <= {
        (each.key, each.form) for each in found.sent
    }


@pytest.mark.parametrize(("scale", "warnings"), [(1, 0), (0.05, 1)])
def test_a_run_warns_once_of_moves_in_the_wrong_unit(scale, warnings, capfd):
    evaluate(reacher(scale=scale))

    assert " ".join(capfd.readouterr().err.split()).count("Is it in metres?") == warnings


@pytest.mark.parametrize(("chunk", "steps"), [(10, [10, 20]), (24, [8, 16, 24, 32])])
def test_a_recording_draws_nothing_just_beside_a_frame_that_the_policy_reads(chunk, steps):
    saved("grasp", **wired.GRASP, frame_every=8)
    Path(f"still{chunk}.py").write_text(
        f"import numpy\nclass Still:\n def act(self, seen): return numpy.zeros(({chunk}, 4))"
    )
    evaluate(f"still{chunk}:Still", trials=1)

    episode = EpisodeStore("run")[0]
    assert episode.views["eye"].times[1:][: len(steps)] == pytest.approx(episode.times[steps])


def test_the_doctor_shows_the_very_picture_that_a_server_got_and_refuses_a_wrong_key():
    got = []
    mapping = {"images": {"image": "eye"}, "image_size": 32, "actions": {"space": "native"}}
    saved("grasp", **wired.GRASP, orientation="upside_down")
    with foreign(lambda message: got.append(message) or {"actions": np.full((5, 4), -9.0)}) as url:
        found, suspicions = doctor(f"{url}#{saved('mapping', **mapping)}")
        with pytest.raises(RollyardError, match=r"Unknown part 'hands'\. Did you mean 'hand'"):
            doctor(f"{url}#{saved('mapping', **mapping, state={'state': ['hands']})}")

    (shown,) = re.findall(r"data:image/png;base64,([^\"]+)", found.page.read_text())
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(shown))), got[0]["image"])
    assert got[0]["image"][25, 1, 0] == 255  # the flip is there to see
    assert "100% of its numbers are out of range" in suspicions
    assert "data:video/mp4" in found.page.read_text()


@needs_other_python
def test_pictures_are_fitted_to_a_square_as_openpis_own_client_fits_them():
    random, shapes = np.random.default_rng(0), [(256, 256), (480, 640), (180, 320), (301, 77)]
    pictures = {f"{h}x{w}": random.integers(256, size=(h, w, 3), dtype=np.uint8) for h, w in shapes}
    np.savez("given.npz", **pictures)
    program = (
        "import numpy as np; from openpi_client.image_tools import resize_with_pad as fit; "
        "np.savez('fitted', **{k: fit(v, 224, 224) for k, v in np.load('given.npz').items()})"
    )
    subprocess.run([OTHER_PYTHON / "bin/python", "-I", "-c", program], check=True)

    for name, theirs in np.load("fitted.npz").items():
        assert np.array_equal(Letterbox(name, 224)(pictures)[name], theirs)
