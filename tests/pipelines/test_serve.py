import json
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
from commands import Command
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import rollyard
from rollyard.platform.policies.openpi import wire

TESTS = Path(__file__).parents[1]
OPENPI_PYTHON = TESTS.parent / ".tools/openpi/bin/python"
OPENPI_CLIENT = """
import json, sys, numpy as np
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy
client = WebsocketClientPolicy("127.0.0.1", int(sys.argv[1]), api_key="sesame")
observation = dict(np.load(sys.argv[2]), prompt="Pick up the cube.")
observation["observation/gripper"] = np.float64(0.1)
whole, broker = client.infer(observation), ActionChunkBroker(client, 4)
steps = [broker.infer(observation)["actions"].tolist() for _ in range(4)]
try:
    client.infer({"prompt": "and no state"})
except RuntimeError as error:
    print(json.dumps([client.get_server_metadata(), whole["actions"].tolist(), steps, str(error)]))
"""


@contextmanager
def serving(*arguments):
    command = Command("serve", *arguments, "--port", 0, cwd=TESTS)
    try:
        yield next(m[0] for line in command.process.stderr if (m := re.search(r"ws://\S+", line)))
    finally:
        command.process.send_signal(signal.SIGTERM)
        result = command.result()
    assert result["url"].startswith("ws://127.0.0.1:") and command.processes() == []


@pytest.fixture(scope="module")
def guarded(sys1):
    with serving(f"sys1:{sys1}", "--key", "sesame", "--max-message-mb", 0.1) as url:
        yield url


@pytest.mark.skipif(not OPENPI_PYTHON.exists(), reason="`make test` installs the openpi client")
def test_the_real_openpi_client_gets_the_plan_that_sys1_makes(guarded, sys1, episodes, tmp_path):
    now = episodes[0].observation(0)
    arrays = {f"observation/images/{name}": view for name, view in now.views.items()}
    arrays |= {"observation/tcp": now.state.tcp, "observation/joints": now.state.joints}
    np.savez(tmp_path / "o.npz", **arrays)
    command = [OPENPI_PYTHON, "-I", "-c", OPENPI_CLIENT, guarded.split(":")[-1], tmp_path / "o.npz"]
    metadata, actions, steps, error = json.loads(subprocess.check_output(command, timeout=60))

    from rollyard.models.sys1.policy import Sys1Policy

    request = rollyard.Request("r", "Pick up the cube.", 0, now, 0)
    (own,) = Sys1Policy(sys1, episodes[0].info.case.scene.rig.gripper, "cpu", None).decide(
        [request]
    )
    np.testing.assert_allclose(np.array(actions)[:, :7], own.plan.tcp, atol=1e-5)
    assert (metadata["views"], steps) == (["wrist", "front"], actions[:4])
    assert "has no 'observation/joints'" in error


def test_health_is_open_and_the_policy_is_not(guarded):
    assert httpx.get(guarded.replace("ws", "http") + "/healthz").status_code == 200
    right = {"Authorization": "Api-Key sesame"}
    for headers, status in (
        ({}, 401),
        ({"Authorization": "Api-Key x"}, 401),
        (right | {"Origin": "http://page"}, 403),
    ):
        with pytest.raises(InvalidStatus, match=str(status)):
            connect(guarded, additional_headers=headers)


@pytest.mark.parametrize(
    ("frame", "code"),
    [(bytes(200_000), 1009), (b"\xc1", 1011), ("text", 1011), (wire.pack({}), 1011)],
    ids=str.split("large junk text empty"),
)
def test_a_bad_message_closes_its_own_connection(guarded, frame, code):
    with connect(guarded, additional_headers={"Authorization": "Api-Key sesame"}) as connection:
        connection.recv()
        with pytest.raises(ConnectionClosed) as closed:
            connection.send(frame)
            assert connection.recv().startswith("Cannot answer: ")
            connection.recv()
    assert closed.value.rcvd.code == code


def assert_same_rollouts(policies, folder, task):
    (folder / "s.yaml").write_text(
        json.dumps({"conditions": [{"task": task | {"time_limit": 2.4}}]})
    )
    settings = {"suite": str(folder / "s.yaml"), "trials": 12, "image_size": 48, "geometry": "G1"}
    found = rollyard.evaluate(
        rollyard.EvaluateConfig(policy=policies, out=folder / "run", **settings)
    )
    episodes = list(rollyard.EpisodeStore(folder / "run"))
    for local, remote in zip(episodes[::2], episodes[1::2], strict=True):
        assert (local.info.outcome, local.info.rounds) == (remote.info.outcome, remote.info.rounds)
        np.testing.assert_array_equal(local.measured.tcp, remote.measured.tcp)
    return found.results[1]


@pytest.mark.slow
def test_sys1_gives_the_same_rollouts_over_the_wire(
    guarded, sys1, local_ray, tmp_path, monkeypatch
):
    with pytest.raises(rollyard.RollyardError, match="refused the key"):
        assert_same_rollouts([guarded], tmp_path, {})
    monkeypatch.setenv("ROLLYARD_API_KEY", "sesame")
    task = {"naming": {"reference": 1, "colour": 1}, "change_share": 0.5}
    assert assert_same_rollouts([f"sys1:{sys1}", guarded], tmp_path, task).measures.observations > 3


def test_so_does_a_users_class_with_its_handicap_and_its_faults(local_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(TESTS)
    name, task = (
        "policies_of_users:Stateless+delay=0.1",
        {"wordings": ["nan {object}", "fine {object}", "raise {object}"]},
    )
    with serving(name) as url:
        assert len(assert_same_rollouts([name, url], tmp_path, task).outcomes) == 3
