"""From episodes to a world model's trust card, through the commands."""

import shutil
from pathlib import Path

import pytest
import video_models
from commands import Command

import rollyard
from rollyard.models.card import read_card

pytestmark = pytest.mark.slow

SUITE = "conditions: [{task: {name: short, time_limit: 0.7, hold_time: 0.4, troubles: {}}}]"
NO_QUESTIONS = {"general": {}, "pair_share": 0, "corrections": 0, "replay_share": 0}


@pytest.fixture(scope="module")
def work(local_ray, store, failures, tmp_path_factory):
    """A model of two sets of cameras, trained until its judge fails an untouched scene."""
    work = tmp_path_factory.mktemp("world")
    small = work / "small"
    rollyard.collect(rollyard.CollectConfig(out=small, episodes=2, views=3, image_size=32))
    for name, stores in (("two", [store.root, failures.root]), ("three", small)):
        rollyard.build(rollyard.BuildConfig(stores=stores, out=work / name, **NO_QUESTIONS))
    train(work, "model", "debug,bidirectional", shards=[work / "two", work / "three"], steps=100)
    return work


def train(work, name, preset, **settings):
    settings = {"model": "world", "shards": work / "two", "workers": 1} | settings
    return rollyard.train(rollyard.TrainConfig(out=work / name, preset=preset, **settings))


@pytest.fixture
def evaluate(work, sys1, tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)

    def run(out, env=f"world:{work}/model", **settings):
        usual = {"policy": f"sys1:{sys1}", "trials": 2, "workers": 1}
        usual |= {} if "starts" in settings else {"suite": str(tmp_path / "suite.yaml")}
        config = rollyard.EvaluateConfig(env=env, out=tmp_path / out, **usual | settings)
        return rollyard.evaluate(config)

    return run


def test_one_model_draws_either_set_of_cameras_and_says_that_it_is_uncalibrated(evaluate, tmp_path):
    results = evaluate("run", views=3, image_size=32)
    assert rollyard.EpisodeStore(tmp_path / "run")[0].views["side"].frames.shape[1:] == (32, 32, 3)
    assert "no calibration" in results.trust.notices[0]

    for settings, message in (
        ({"image_size": 64}, "knows 2 views of 48 px and 3 views of 32 px, not 2 views of 64"),
        ({"sys0": {"replan_steps": 3}}, "multiple"),
        ({"suite": "study"}, "stages empty_grasp"),
    ):
        with pytest.raises(rollyard.RollyardError, match=message):
            evaluate("refused", **settings)


def test_later_stages_continue_the_weights_in_bf16(work):
    train(work, "distilled", "debug,distil", init=work / "model", precision="bf16", workers=2)
    card = read_card(work / "distilled")
    assert (card.steps, card.models.world.sampling_steps, len(card.cameras)) == (102, 2, 2)

    for preset, settings, message in (
        ("debug,distil", {}, "Give it as --init"),
        ("debug,lora", {}, "needs a pretrained backbone"),
        ("wan", {"init": work / "model"}, "cannot become wan"),
        ("debug", {"models": {"world": {"context": 3}}}, "--clip-context 14"),
        ("debug", {"model": "sys1", "shards": [work / "two", work / "three"]}, "one set of cam"),
    ):
        with pytest.raises(rollyard.RollyardError, match=message):
            train(work, "refused", preset, **settings)


def test_wan_adapts_with_lora_and_rolls_out(work, evaluate, tmp_path):
    wan = {"world": video_models.save("wan", tmp_path / "wan")}
    train(work, "wan", "debug,lora,adapt", models=wan, batch=2)
    assert evaluate("run", env=f"world:{work}/wan", trials=1).results[0].trials == 1


def families_in(store):
    infos = rollyard.EpisodeStore(store).infos()
    return [{each.asset for each in info.case.scene.objects} for info in infos]


def test_a_calibration_and_a_few_true_rollouts_make_the_trust_card(
    work, store, failures, evaluate, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(work / "model", "model")
    with pytest.raises(rollyard.RollyardError, match="trained on its scene"):
        rollyard.calibrate(rollyard.CalibrateConfig(world="model", stores=failures.root))
    stores = (store.root, failures.root, "--keep-learned")
    found = Command("calibrate", "model", *stores, "--replays", 12).result()
    assert found["from_train_split"] == 12
    assert found["false_success"]["count"] + found["false_failure"]["count"] == 12
    assert rollyard.verify(rollyard.VerifyConfig(path="model")).ok

    evaluate("sim", env="sim")
    trust = evaluate("run", env="world:model", trials=6, paired="sim").trust
    assert trust.calibration.replays == 12 and "not valid for a real arm" in trust.notices[0]
    seen = set().union(*families_in(store.root), *families_in(work / "small"))
    covered = sum(each <= seen for each in families_in("run"))
    assert 2 < covered < 6
    assert [(each.paired, each.unpaired) for each in trust.corrected] == [(2, covered - 2)]

    report = rollyard.report(rollyard.ReportConfig(paths=["run", "model/calibration"])).report
    for text in ("False successes", "Error against horizon", "True video above", "real arm"):
        assert text in report.read_text()

    shutil.copytree(work / "model", "copy")
    with pytest.raises(rollyard.RollyardError, match="are not those"):
        runs = {"world": "copy", "stores": store.root, "runs": ["run", "sim"]}
        rollyard.calibrate(rollyard.CalibrateConfig(**runs, keep_learned=True))


def test_rollouts_begin_from_stored_first_frames(evaluate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluate("sim", env="sim", seed=5)
    evaluate("run", starts="sim")

    for true, made in zip(*(rollyard.EpisodeStore(Path(x)) for x in ("sim", "run")), strict=True):
        assert made.info.case == true.info.case and made.info.origin == "generated"
        assert (made.views["front"].frames[0] == true.views["front"].frames[0]).all()
    with pytest.raises(rollyard.RollyardError, match="has 2 cases"):
        evaluate("more", starts="sim", trials=3)


def test_one_model_is_evaluated_and_calibrated_on_one_arm_and_two_together(
    work, tmp_path, monkeypatch
):
    monkeypatch.chdir(Path(__file__).parents[1])  # where the policy is
    tasks = {"task": ["pick", "handover"], "episodes": 2, "image_size": 32}
    for name, seed in (("both", 0), ("unseen", 1)):
        rollyard.collect(rollyard.CollectConfig(out=work / name, seed=seed, **tasks))
    rollyard.build(rollyard.BuildConfig(stores=work / "both", out=work / "clips", records=False))
    train(work, "arms", "debug", shards=work / "clips", models={"world": {"channels": 8}})

    config = rollyard.CalibrateConfig(world=str(work / "arms"), stores=work / "unseen", workers=1)
    assert rollyard.calibrate(config).replays == 2

    brief = "time_limit: 0.7, hold_time: 0.4"
    kinds = ("kind: pick, troubles: {}", "kind: handover")
    conditions = ", ".join(f"{{task: {{{kind}, {brief}}}}}" for kind in kinds)
    (tmp_path / "suite.yaml").write_text(f"conditions: [{conditions}]")
    run = {"env": f"world:{work}/arms", "policy": "policies_of_users:Holding", "workers": 1}
    suite = {"suite": str(tmp_path / "suite.yaml"), "trials": 2}
    rollyard.evaluate(rollyard.EvaluateConfig(out=tmp_path / "run", **run, **suite))
    made = rollyard.EpisodeStore(tmp_path / "run")
    assert sorted(each.measured.tcp.shape[1] for each in made) == [1, 2]
    assert all(len(each) > 4 for each in made)

    with pytest.raises(rollyard.RollyardError, match="Give --starts one kind"):
        rollyard.evaluate(
            rollyard.EvaluateConfig(out=tmp_path / "no", starts=work / "unseen", **run)
        )
