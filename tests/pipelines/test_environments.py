import json
import shutil
import subprocess
import sys
from pathlib import Path

import environments_of_users
import exchanging
import gymnasium
import numpy as np
import own_environment
import pytest
from environments_of_users import Pushing, Tiring, plain_loop
from metaworld import plain_loop as plain_metaworld

import rollyard
from rollyard import EpisodeStore
from rollyard.platform.core.task import task_of
from rollyard.platform.storage.store import Store

pytestmark = pytest.mark.usefixtures("local_ray")

LINE, DELIVERY = "gym:lines:Line-v0", "gym:own_environment:Delivery-v0"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(environments_of_users.__file__, "lines.py")
    shutil.copy(own_environment.__file__, ".")


def evaluate(policy, env, out="run", **settings):
    settings = {"workers": 1} | settings
    return rollyard.evaluate(rollyard.EvaluateConfig(policy=policy, env=env, out=out, **settings))


def collect(env, out="episodes", **settings):
    return rollyard.collect(rollyard.CollectConfig(env=env, out=out, workers=1, **settings))


def outcomes(store):
    return [(x.success, x.figures["return"]) for x in EpisodeStore(store).infos()]


@pytest.mark.slow
def test_an_own_environment_scores_as_in_a_plain_loop_at_any_number_of_workers():
    env, policy = gymnasium.make("Delivery-v0"), own_environment.Courier()
    truth = [plain_loop(env, policy, seed)[:2] for seed in range(3, 23)]
    assert {success for success, _ in truth} == {True, False}

    for workers in (1, 3):
        out = f"on{workers}"
        results = evaluate(
            "own_environment:Courier", DELIVERY, out, trials=20, seed=3, workers=workers
        )
        assert outcomes(out) == [(x, pytest.approx(y, abs=1e-12)) for x, y in truth]
    assert Store(Path("on1")).digest == Store(Path("on3")).digest
    assert results.results[0].successes == sum(success for success, _ in truth)
    assert all(each.case.at_any_step for each in EpisodeStore("on1").infos())
    assert Store(Path("on1")).manifest.packages["env.gymnasium"] == gymnasium.__version__


@pytest.mark.slow
def test_pusht_scores_as_in_a_plain_loop_at_any_number_of_workers(monkeypatch):
    monkeypatch.setenv("ROLLYARD_PUSHT_PYTHON", sys.executable)
    env = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
    truth = [plain_loop(env, Pushing(), seed) for seed in range(3)]
    coverages = [max(info["coverage"] for info in infos) for *_, infos in truth]
    assert max(coverages) > 0

    for workers in (1, 2):
        out = f"on{workers}"
        (score,) = evaluate("lines:Pushing", "pusht", out, trials=3, workers=workers).results
        assert outcomes(out) == [(x, pytest.approx(y)) for x, y, _ in truth]
        assert score.figures["best_coverage"] == pytest.approx(np.mean(coverages))
    robot = EpisodeStore(out)[0].embodiment
    assert (robot.key, robot.views, robot.side, robot.rate) == ("pusht-2-2", ("img",), 96, 10)


def test_success_counts_at_any_step_and_only_act_gets_the_privileged_numbers():
    results = evaluate(["lines:Tiring", "lines:Unprivileged"], LINE, trials=6)

    truth = []
    for seed in range(6):
        (policy := Tiring()).reset()
        truth.append(plain_loop(gymnasium.make("Line-v0"), policy, seed)[0])
    assert {*truth} == {True, False}
    assert [success for success, _ in outcomes("run")] == [y for x in truth for y in (x, True)]
    assert [each.privileged for each in results.policies] == [True, False]


def test_a_judge_is_told_the_steps_at_which_the_environment_said_done():
    evaluate("lines:Tiring", LINE, trials=6)

    undone = 0
    for seed, episode in enumerate(EpisodeStore("run")):
        (policy := Tiring()).reset()
        success, _, infos = plain_loop(gymnasium.make("Line-v0"), policy, seed)
        marks = task_of(episode.info.case).marks(episode)
        assert [*map(bool, marks.done)] == [False, *(each["success"] for each in infos)]
        assert marks.known.all()
        undone += success and not infos[-1]["success"]
    assert undone


def test_without_a_success_key_there_is_a_mean_return_and_no_rate():
    (score,) = evaluate("lines:Mixing", "gym:lines:Mixer-v0", trials=4).results

    env, policy = gymnasium.make("Mixer-v0"), environments_of_users.Mixing()
    assert score.mean_return == pytest.approx(
        np.mean([plain_loop(env, policy, x)[1] for x in range(4)])
    )
    assert (score.rate, score.low, score.high) == (None, None, None)
    rollyard.report(rollyard.ReportConfig(paths=["run"], out="report.html"))
    assert f"{score.mean_return:.2f}" in Path("report.html").read_text()


def test_mistakes_and_a_workers_failure_reach_the_user_as_errors():
    with pytest.raises(rollyard.RollyardError, match="has no teacher"):
        collect(LINE)
    with pytest.raises(rollyard.RollyardError, match="Leave --image-size out"):
        collect(DELIVERY, policy="own_environment:Courier", image_size=64)

    Path("env.yaml").write_text("{teacher: expert, arguments: {fault: raises}}")
    with pytest.raises(rollyard.RollyardError, match="the cable snapped"):
        collect(f"{LINE}#env.yaml", episodes=1)


def test_sparse_frames_go_through_perturb_export_and_import():
    channels = "state: [{name: at, size: 1}]\naction: [{name: move, meaning: delta}]"
    Path("env.yaml").write_text(f"teacher: expert\nframe_every: 5\n{channels}")
    env = f"{LINE}#env.yaml"
    assert collect(env, episodes=3, image_size=48).success_rate == 1
    config = rollyard.PerturbConfig(
        store="episodes", env=env, mix={"freeze": 1}, out="failures", workers=1
    )
    assert rollyard.perturb(config).failures == 3

    for format in ("lerobot", "robomimic"):
        out = exchanging.exported(
            Path("failures").absolute(), format, Path(format).absolute(), "h264"
        )
        again = exchanging.imported(out, Path(f"{format}-again").absolute())
        for one, two in zip(EpisodeStore("failures"), again, strict=True):
            assert np.array_equal(one.executed.vector, two.executed.vector)
            assert np.array_equal(one.views["render"].times, two.views["render"].times)
            assert two.views["render"].frames == pytest.approx(one.views["render"].frames, abs=3)

    # Each picture holds its own number, and no row may show a later one.
    (plain, *_) = exchanging.imported(out, Path("plain").absolute(), restore=False)
    assert plain.views["render"].frames[:11, 0, 0, 0].tolist() == [1] * 5 + [2] * 5 + [3]


@pytest.mark.slow
def test_metaworlds_own_cameras_share_a_shadow_map_and_keep_their_pixels():
    script = Path(__file__).parents[2] / "benchmarks/metaworld_speed.py"
    flags = ["--out=speed", "--trials=2", "--plain-trials=2", "--steps=20", "--workers=0"]
    printed = subprocess.check_output([sys.executable, script, *flags])
    assert json.loads(printed.splitlines()[-1])["equal_looks"] == "4 of 4"


@pytest.mark.slow
def test_metaworld_scores_as_in_a_plain_loop_and_collects_from_other_first_states():
    truth = plain_metaworld(goals=2, seed=1)
    for workers in (1, 2):
        evaluate("teacher", "metaworld:MT10", f"on{workers}", trials=20, seed=1, workers=workers)
    assert Store(Path("on1")).digest == Store(Path("on2")).digest

    for index, episode in enumerate(EpisodeStore("on2")):
        theirs, own = truth[episode.info.case.task][index // 10], episode.channels["observation"]
        assert (episode.info.success, len(episode) - 1) == (theirs["success"], theirs["steps"])
        assert own[0].tolist() == theirs["first"]
        assert np.array_equal(episode.measured.vector, own[:, :4])

    collect("metaworld:MT10", episodes=20, seed=1)
    firsts = [(x.info.case.task, *x.channels["observation"][0]) for x in EpisodeStore("episodes")]
    evaluated = {(task, *each["first"]) for task, goals in truth.items() for each in goals}
    assert len({*firsts} - evaluated) == 20

    # The marker of push-v3 is green, and nothing else in its scene is.
    push = EpisodeStore("episodes")[1].views
    for frame in (push["corner"].frames[0], push["front"].frames[0]):
        assert (frame[..., 1] > 3.0 * frame[..., 0] + 60).sum() >= 4

    failures = rollyard.perturb(rollyard.PerturbConfig(store="episodes", count=6, out="failures"))
    assert failures.failures == 6
