import json
import re
import shutil
from pathlib import Path

import numpy as np
import policies_of_users
import pytest
from chat_server import chat_server

import rollyard
from rollyard.platform.storage.store import Store

pytestmark = pytest.mark.usefixtures("local_ray")

SHORT = {"name": "short", "time_limit": 2.4}


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(policies_of_users.__file__, "mine.py")

    def run(policy, out="run", tasks=(SHORT,), **settings):
        Path("suite.yaml").write_text(json.dumps({"conditions": [{"task": t} for t in tasks]}))
        settings = {"suite": "suite.yaml", "image_size": 48} | settings
        return rollyard.evaluate(rollyard.EvaluateConfig(policy=policy, out=out, **settings))

    return run


@pytest.mark.slow
def test_a_sys1_rollout_does_not_depend_on_workers_neighbours_or_order(evaluate, sys1):
    policies = [f"sys1:{sys1}", f"sys1:{sys1}+noise=0.01"]
    (one, _) = evaluate(policies, "one", trials=14, workers=1, worlds=1).results
    evaluate(policies, "many", trials=3, workers=2)
    (many, _) = evaluate(policies, "many", trials=14, workers=2).results

    assert Store(Path("one")).digest == Store(Path("many")).digest
    assert one.measures.mean_batch == 1 < many.measures.mean_batch
    assert (many.trials, many.measures.observations > 3) == (14, True)


@pytest.mark.slow
def test_faults_are_typed_and_counted_and_their_episodes_can_be_built_and_reported(evaluate):
    words = {
        "fine": "miss",
        "hang": "hung",
        "raise": "crashed",
        "exit": "crashed",
        "nan": "malformed",
    }
    tasks = [SHORT | {"name": word, "wordings": [word + " {object}"]} for word in words]
    found = evaluate(["mine:Stateless", "mine:Diverged"], tasks=tasks, trials=5, policy_timeout=2)
    assert [each.outcomes for each in found.results] == [
        {outcome: 1} for outcome in [*words.values(), *["malformed"] * 5]
    ]
    assert set(found.infrastructure) == {"the policy's process was restarted"}

    built = rollyard.build(rollyard.BuildConfig(stores="run", out="shards", general={}))
    assert built.quality.filtered_episodes == {"no_motion": 5} and built.records["T"]
    assert (
        "no reply in 2 s" in rollyard.report(rollyard.ReportConfig(paths="run")).report.read_text()
    )


def test_the_manuals_example_runs_and_an_edit_is_not_mixed_into_its_run(evaluate):
    manual = (Path(__file__).parents[2] / "docs/policies.md").read_text()
    code = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert len(code.splitlines()) < 20
    Path("my_policy.py").write_text(code)
    (score,) = evaluate("my_policy:Centre", suite="basic", trials=2).results
    assert set(score.outcomes) <= {"miss", "wrong_object", "success", "slip"}
    assert rollyard.EpisodeStore("run")[0].info.frames_of("close")

    Path("my_policy.py").write_text(code.replace("0.55", "0.6"))
    with pytest.raises(rollyard.RollyardError, match="other settings or inputs"):
        evaluate("my_policy:Centre", suite="basic", trials=2)


def test_a_module_that_is_missing_is_named(evaluate):
    with pytest.raises(rollyard.RollyardError, match="No module named 'nobody'"):
        evaluate("nobody:Policy", trials=1)


@pytest.mark.slow
def test_an_llm_run_records_its_model_and_never_its_key(evaluate, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    said = iter(['{"status": "escalate"}'])
    with chat_server(lambda _: next(said, "I would move left.")) as (url, calls):
        Path("llm.yaml").write_text(f"url: {url}\nmodel: m\nkey_variable: MY_KEY")
        found = evaluate("llm:llm.yaml", trials=3, workers=1, worlds=1)
        assert found.results[0].measures.usage["format_errors"] == len(calls) - 1 == 4
        with pytest.raises(rollyard.RollyardError, match="Every reply of llm"):
            evaluate("llm:llm.yaml", "prose", trials=1)

    assert {"model": "m", "calls_per_rollout": 40}.items() <= found.policies[0].settings.items()
    assert calls[0].headers["Authorization"] == "Bearer sk-secret"
    assert not any(b"sk-secret" in f.read_bytes() for f in Path("run").rglob("*") if f.is_file())


@pytest.mark.slow
def test_two_runs_agree_case_by_case_and_the_longer_one_is_corrected(evaluate):
    ladder = ["teacher", "teacher+bias=0.03", "teacher+bias=0.08"]
    few = evaluate(ladder, "few", suite="basic", trials=6, image_size=32)
    many = evaluate([*ladder, "mine:Counting"], "many", suite="basic", trials=16, image_size=32)
    found = rollyard.agree(rollyard.AgreeConfig(paths=["few", "many"]))

    rates = [[each.rate for each in run.results[:3]] for run in (few, many)]
    assert (found.n, found.pearson) == (3, pytest.approx(np.corrcoef(rates)[0, 1]))
    assert (found.per_case.cases, found.per_case.same_outcome) == (18, 1)
    assert [(each.paired, each.unpaired) for each in found.corrected] == [(6, 10)] * 3
    assert found.unmatched == ["mine:Counting on basic"]
    assert many.leaderboard[0].policy == "teacher" and many.comparisons[2].verdict == "better"
