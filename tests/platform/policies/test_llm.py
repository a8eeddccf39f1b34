import base64
import io
import json
import time
from collections import Counter
from email.utils import formatdate
from threading import Event
from types import SimpleNamespace

import making
import numpy as np
import pytest
from chat_server import chat_server
from PIL import Image

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.camera import project
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.llm.endpoint import Endpoint
from rollyard.platform.policies.llm.policy import LlmPolicy
from rollyard.platform.robots.rizon import RIZON
from rollyard.platform.robots.sys0_config import Sys0Config

(CASE,) = making.cases(
    1, task=making.PLAIN | {"families": ["ball"], "objects": [1, 1]}, image_size=32
)
DONE, WAIT = '{"status": "complete"}', '{"status": "observe"}'


def run(*answers, geometry="G0", timeout=120, **settings):
    """The answers in turn, and the last one ever after."""
    script = iter(answers)

    def answer(body):
        said = next(script, answers[-1])
        return said(body) if callable(said) else said

    with chat_server(answer) as (url, calls):
        policy = LlmPolicy(
            LlmConfig(url=url, model="m", **settings), "secret", timeout, Sys0Config(), RIZON
        )
        return *making.served(policy, [CASE], draw=True, geometry=geometry), calls


def move(z, gripper):
    x, y = CASE.scene.objects[0].position
    waypoint = {"t": 0.4, "x": x, "y": y, "z": z, "yaw": 0, "gripper": gripper}
    return f"I move.\n```json\n{json.dumps({'status': 'execute', 'waypoints': [waypoint]})}\n```"


def test_a_model_that_answers_well_lifts_the_object_and_sees_what_any_policy_sees():
    script = [move(0.15, 0.1), move(0.1, 0.1), move(0.02, 0.1), *[move(0.02, 0)] * 2, move(0.12, 0)]
    episode, calls = run(*script, DONE, settings={"temperature": 0})
    assert episode.info.success
    assert episode.conduct.usage == {"calls": 7, "tokens": 700, "answered by m-2026": 7}

    call = calls[1]
    assert (call.path, call.headers["Authorization"]) == ("/v1/chat/completions", "Bearer secret")
    assert (call.body["model"], call.body["temperature"]) == ("m", 0) and "tools" not in call.body
    facts, _, wrist, *_ = call.body["messages"][1]["content"]
    picture = Image.open(io.BytesIO(base64.b64decode(wrist["image_url"]["url"].partition(",")[2])))
    np.testing.assert_array_equal(picture, episode.views["wrist"].frames[4])
    facts = json.loads(facts["text"])
    assert (facts["instruction"], len(facts["history"])) == (CASE.goals[0].instruction, 1)
    assert "cameras" not in facts


@pytest.mark.parametrize(
    ("answers", "settings", "outcome", "usage"),
    [
        (["Sure!", DONE], {}, "miss", {"format_errors": 1, "calls": 2}),
        (['{"status": "execute"}'], {}, "malformed", {"format_errors": 2}),
        ([move(float("nan"), 0)], {"format_retries": 0}, "malformed", {"format_errors": 1}),
        ([{"refusal": "I cannot."}], {}, "refused", {"refusals": 1}),
        ([WAIT], {"calls_per_rollout": 3}, "over_budget", {"calls": 3}),
        (["?"], {"calls_per_rollout": 2, "format_retries": 9}, "over_budget", {"calls": 2}),
        ([WAIT], {"tokens_per_rollout": 450}, "over_budget", {"tokens": 500}),
        ([429, 503, DONE], {}, "miss", {"retries": 2, "calls": 1}),
    ],
)
def test_errors_refusals_and_budgets_count(answers, settings, outcome, usage):
    episode, _ = run(*answers, **settings)
    assert episode.info.outcome == outcome
    assert usage.items() <= episode.conduct.usage.items()


def test_a_model_that_does_not_answer_is_hung_and_not_asked_again():
    over = Event()
    episode, _ = run(lambda _: over.wait(120) and DONE, timeout=1)
    over.set()
    assert (episode.info.outcome, episode.conduct.usage["calls"]) == ("hung", 1)


@pytest.mark.parametrize(
    ("answer", "settings", "message"),
    [
        (401, {}, "answered 401.*the key"),
        (500, {"retries": 1}, "answered 500.*again"),
        (WAIT, {"total_calls": 2}, "spent its total_calls of 2"),
        (WAIT, {"total_tokens": 150}, "spent its total_tokens"),
    ],
)
def test_what_is_not_the_models_fault_stops_the_run(answer, settings, message):
    with pytest.raises(RollyardError, match=message):
        run(answer, **settings)


@pytest.mark.parametrize("view", [0, 1])
def test_the_tool_finds_the_point_that_a_pixel_shows(view):
    tcp, camera = making.run(CASE).measured.tcp[0, 0], CASE.scene.rig.cameras[view]
    point = np.array([tcp[0] + 0.01, tcp[1] - 0.03, 0.02])
    right, down = project(camera, point, tcp, 1)
    arguments = json.dumps({"view": camera.name, "right": right, "down": down, "z": 0.02})
    call = {"tool_calls": [{"id": "1", "function": {"name": "locate", "arguments": arguments}}]}

    episode, calls = run(call, DONE, mode="tools", geometry="G1")
    result = calls[1].body["messages"][-1]
    assert (result["tool_call_id"], episode.conduct.usage["tool_calls"]) == ("1", 1)
    np.testing.assert_allclose(list(json.loads(result["content"]).values()), point, atol=1e-4)


def test_a_tool_call_goes_back_with_its_thought_signature():
    arguments = json.dumps({"view": "front", "right": 0.5, "down": 0.5, "z": 0})
    call = {"id": "1", "type": "function", "function": {"name": "locate", "arguments": arguments}}
    call["extra_content"] = {"google": {"thought_signature": "EjQKMg=="}}
    said = {"role": "assistant", "tool_calls": [call], "reasoning_details": [{"data": "opaque"}]}
    _, calls = run(said, DONE, mode="tools", geometry="G1")
    assert calls[1].body["messages"][-2] == said


@pytest.mark.parametrize(
    ("retry_after", "least", "most"),
    [("45", 45, 45), ("a date", 80, 90), ("soon", 0.25, 0.25), ("nan", 0.25, 0.25)],
)
def test_a_rate_limit_is_waited_out_for_as_long_as_it_asks(retry_after, least, most, monkeypatch):
    waits, answers = [], iter([429, DONE])
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waits.append))
    value = formatdate(time.time() + 90, usegmt=True) if retry_after == "a date" else retry_after
    with chat_server(lambda _: next(answers), {"Retry-After": value}) as (url, _):
        message, _ = Endpoint(LlmConfig(url=url, model="m"), None, 60).complete([], Counter())
    assert message.content == DONE
    assert len(waits) == 1 and least <= waits[0] <= most


def test_a_quota_that_returns_tomorrow_stops_the_run():
    with chat_server(lambda _: 429, {"Retry-After": "86400"}) as (url, calls):
        endpoint = Endpoint(LlmConfig(url=url, model="m"), None, 60)
        with pytest.raises(RollyardError, match="asks for 86,400 s"):
            endpoint.complete([], Counter())
    assert len(calls) == 1
