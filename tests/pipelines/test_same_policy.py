"""A run holds the rollouts of one policy, which sees what it asks for and earns its score."""

import base64
import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from openpi_server import foreign

import rollyard
from rollyard import RollyardError
from rollyard.platform.storage.store import Store

pytestmark = pytest.mark.usefixtures("local_ray")

SHORT = {"name": "short", "time_limit": 1.2, "troubles": {}}
STILL = {"actions": np.zeros((4, 4))}
LAZY = """
import os, rollyard
from safetensors.numpy import load_file

class Policy:
    def decide(self, requests):
        self.weights = getattr(self, "weights", None) or load_file("w.safetensors")
        if os.path.exists("next.safetensors") and requests[0].history:
            os.replace("next.safetensors", "w.safetensors")
            os._exit(1)
        return [rollyard.Decision("observe") for _ in requests]
"""


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.yaml").write_text(json.dumps({"conditions": [{"task": SHORT}]}))

    def run(policy, out="run", **settings):
        settings = {"suite": "suite.yaml", "image_size": 32, "trials": 1, "workers": 1} | settings
        return rollyard.evaluate(rollyard.EvaluateConfig(policy=policy, out=out, **settings))

    return run


def weights(value, name="w"):
    from safetensors.numpy import save_file

    save_file({"w": np.array([value])}, f"{name}.safetensors")


def mapped(url, **settings):
    actions = {"space": "delta", "open": -1, "closed": 1}
    Path("map.yaml").write_text(json.dumps({"actions": actions, "complete_after": 0.8} | settings))
    return f"{url}#map.yaml"


def test_other_weights_are_another_policy(evaluate):
    Path("lazy.py").write_text(LAZY)
    weights(1)
    first = evaluate("lazy:Policy").policies[0]
    assert evaluate("lazy:Policy", trials=2).policies[0] == first

    weights(2)
    for more in ({"trials": 2}, {"trials": 3, "same_policy": True}):
        with pytest.raises(RollyardError, match=r"w\.safetensors has changed"):
            evaluate("lazy:Policy", **more)
    assert Store(Path("run")).manifest.finished
    assert evaluate("lazy:Policy", "other").policies[0].identity != first.identity
    with pytest.raises(RollyardError, match="no policy and task in common"):
        rollyard.agree(rollyard.AgreeConfig(paths=["run", "other"]))


def test_weights_that_are_swapped_before_a_restart_are_not_collected(evaluate):
    Path("lazy.py").write_text(LAZY)
    weights(1)
    weights(2, "next")
    settings = {"policy": "lazy:Policy", "task": SHORT, "episodes": 1, "image_size": 32}
    with pytest.raises(RollyardError, match=r"w\.safetensors has changed"):
        rollyard.collect(rollyard.CollectConfig(out="store", **settings))
    assert not Store(Path("store")).entries


def test_a_server_that_gives_no_digest_must_be_vouched_for(evaluate):
    answers = iter([STILL, None])
    with foreign(lambda _: next(answers, STILL), {"version": "1"}) as url:
        with pytest.raises(RollyardError, match=r"connection was lost.*--same-policy"):
            evaluate(mapped(url))
        evaluate(mapped(url))
        with pytest.raises(RollyardError, match=r"no digest.*--same-policy"):
            evaluate(mapped(url))
        assert evaluate(mapped(url), same_policy=True).results[0].trials == 1


def test_one_that_gives_a_digest_is_held_to_it(evaluate):
    metadata, answers = {"step": 1}, []

    def infer(_):
        return metadata.update(answers.pop()) if answers else STILL

    with foreign(infer, metadata) as url:
        name = mapped(url, version="step")
        assert evaluate(name) == evaluate(name)
        answers.append({"step": 2})
        with pytest.raises(RollyardError, match="version was 1, and is 2"):
            evaluate(name, trials=2, same_policy=True)
    assert len(Store(Path("run")).entries) == 1


def test_a_server_that_remembers_gets_whole_rollouts_and_its_password_is_stored_nowhere(
    evaluate, capfd
):
    seen, requests = [], []
    with foreign(
        lambda now: seen.append(now) or STILL, on_connection=lambda x: requests.append(x.request)
    ) as url:
        address = url.replace("//", "//me:hunter2@") + "/?token=hunter3"
        found = evaluate(mapped(address, reset="new"), trials=4, workers=2)
    assert [each["new"] for each in seen] == [True, False, False] * 4
    assert len([*groupby(each["prompt"] for each in seen)]) <= 4

    assert requests[0].path == "/?token=hunter3"
    assert base64.b64decode(requests[0].headers["Authorization"].split()[1]) == b"me:hunter2"
    rollyard.report(rollyard.ReportConfig(paths="run", videos=0))
    written = [each.read_bytes() for each in Path().rglob("*") if each.is_file()]
    said = f"{found} {capfd.readouterr()} {rollyard.EpisodeStore('run')[0].info}"
    assert not any(b"hunter" in each for each in [*written, said.encode()])


@pytest.mark.slow
def test_each_policy_is_drawn_its_own_pictures_of_the_same_cases(evaluate, sys1):
    seen = []
    with foreign(lambda now: seen.append(now["image"]) or STILL) as url:
        served = mapped(url, images={"image": "side"}, image_size=224)
        evaluate(["teacher", f"sys1:{sys1}", served], image_size=None)
    teacher, learned, server = episodes = list(rollyard.EpisodeStore("run"))
    assert [(len(x.views), x.views["front"].frames.shape[1]) for x in episodes] == [
        (2, 96),
        (2, 48),
        (3, 224),
    ]
    assert teacher.info.case.id == learned.info.case.id == server.info.case.id
    assert teacher.info.case.scene.objects == server.info.case.scene.objects

    evaluate("teacher", "large", image_size=224, views=3)
    np.testing.assert_array_equal(
        seen[0], rollyard.EpisodeStore("large")[0].views["side"].frames[0]
    )
    with pytest.raises(RollyardError, match="select --policy"):
        rollyard.build(rollyard.BuildConfig(stores="run", out="shards"))
    assert len(rollyard.list(rollyard.ListConfig(store="run", policy=[served])).episodes) == 1
    assert rollyard.report(rollyard.ReportConfig(paths="run")).report.exists()


def test_a_policy_whose_every_reply_has_the_wrong_shape_gets_no_score(evaluate):
    Path("wide.py").write_text("class Policy:\n  def act(self, observation): return [0] * 5")
    with pytest.raises(RollyardError, match=r"Every reply of wide:Policy.*8 numbers"):
        evaluate(["teacher", "wide:Policy"], trials=2)

    reply = {"actions": np.zeros((4, 32))}
    with foreign(lambda _: reply) as url:
        with pytest.raises(RollyardError, match=r"\[H, 4\], not \[4, 32\]"):
            evaluate(mapped(url))
        reply["actions"] = np.full((4, 4), np.nan)
        assert evaluate(mapped(url)).results[0].outcomes == {"malformed": 1}
