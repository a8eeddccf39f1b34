"""Sys1's stages, arms and probes, through the commands."""

import json

import pytest

import rollyard
from rollyard.models.card import WEIGHTS, read_card
from rollyard.platform.evaluation.rollout_row import read_rows

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(local_ray, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    config = rollyard.StudyConfig(
        out=out, preset="debug", arms=["T+B+G", "O", "G1"], seeds=1, trials=8, side_by_side=2
    )
    return out, config, rollyard.study(config)


def train(study, out, preset, **settings):
    settings = {"model": "sys1", "shards": study[0] / "shards", "workers": 1} | settings
    return rollyard.train(rollyard.TrainConfig(out=out, preset=preset, **settings))


@pytest.mark.long
def test_the_study_table_holds_each_arms_own_rollouts(study):
    out, config, result = study
    rows = read_rows(out / "run")
    for score in (each for each in result.results if each.task == "all"):
        own = [row.success for row in rows if row.policy.endswith(f"/{score.arm}-0")]
        assert len(own) == 8 and score.by_seed == [score.rate] == [sum(own) / 8]

    policies = json.loads((out / "run/results.json").read_text())["policies"]
    assert [each["privileged"] for each in policies] == [False, True, False]
    assert "O (privileged)" in result.report.read_text()
    assert {(c.arm, c.against) for c in result.contrasts} == {("O", "T+B+G"), ("G1", "T+B+G")}
    assert [(p.kind, p.questions, p.same_when_reordered) for p in result.probes[:2]] == [
        ("B", 12, 1),
        ("G", 12, 1),
    ]
    assert rollyard.study(config) == result


def test_an_arm_is_refused_where_its_inputs_are_missing(study, tmp_path):
    with pytest.raises(rollyard.RollyardError, match="Add --geometry G1"):
        rollyard.evaluate(rollyard.EvaluateConfig(policy=f"sys1:{study[0]}/G1-0", out=tmp_path))
    with pytest.raises(rollyard.RollyardError, match="object poses"):
        rollyard.serve(rollyard.ServeConfig(policy=f"sys1:{study[0]}/O-0"))
    with pytest.raises(rollyard.RollyardError, match="true object poses"):
        rollyard.Sys1.load(study[0] / "O-0").decide(rollyard.Sys1Request([]))


def test_settings_that_cannot_be_trained_are_named(study, tmp_path):
    for preset, settings, message in (
        ("debug,lora", {}, "need a pretrained backbone"),
        ("debug,G1", {"init": study[0] / "T+B+G-0"}, "cannot become G1"),
        ("debug", {"models": {"sys1": {"learning": {"anchor_weight": 1}}}}, "no anchor"),
    ):
        with pytest.raises(rollyard.RollyardError, match=message):
            train(study, tmp_path, preset, **settings)
    with pytest.raises(ValueError, match=r"T\+B\+G"):
        rollyard.TrainConfig(model="sys1", shards=".", out=".", preset="gpu,TBG")


def test_qwen_goes_through_both_stages_on_two_workers_and_plans(study, qwen, tmp_path):
    first, second, native = (tmp_path / name for name in ("first", "second", "native"))
    train(study, first, "debug", models={"sys1": qwen})
    anchored = {"sys1": {"learning": {"anchor_weight": 0.1}}}
    result = train(
        study,
        second,
        "debug,lora",
        init=first,
        workers=2,
        models=anchored,
        steps=10**6,
        time_limit=8,
    )
    assert read_card(second).steps == 2 + result.steps < 1000
    assert (second / WEIGHTS).stat().st_size > (first / WEIGHTS).stat().st_size

    asked = rollyard.Sys1Request(
        [rollyard.TextBlock("It is red.")], [rollyard.Question("Red?", [*"AB"])]
    )
    assert train(study, native, "N", models={"sys1": qwen}).steps == 0
    answers = [
        rollyard.Sys1.load(each).decide(asked).answers[0] for each in (first, second, native)
    ]
    assert len({each.probabilities[0] for each in answers}) == 3

    suite = tmp_path / "short.yaml"
    suite.write_text("conditions: [{task: {time_limit: 0.3}}]")
    policies = [f"sys1:{second}", f"sys1:{native}"]
    run = rollyard.EvaluateConfig(policy=policies, suite=str(suite), trials=1, out=tmp_path / "run")
    assert rollyard.evaluate(run).results[1].outcomes == {"malformed": 1}
    assert "untrained" in rollyard.report(rollyard.ReportConfig(paths=native)).report.read_text()
