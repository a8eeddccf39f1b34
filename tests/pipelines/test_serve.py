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
def serving(*arguments, cwd=TESTS, port=0):
    command = Command("serve", *arguments, "--port", port, cwd=cwd)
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


@pytest.mark.slow
def test_so_does_a_users_class_with_its_handicap_and_its_faults(local_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(TESTS)
    name, task = (
        "policies_of_users:Stateless+delay=0.1",
        {"wordings": ["nan {object}", "fine {object}", "raise {object}"]},
    )
    with serving(name) as url:
        assert len(assert_same_rollouts([name, url], tmp_path, task).outcomes) == 3


WORLD = """
import numpy as np
import rollyard
from rollyard import ArmState, Channel, Decision, Embodiment, Observation, Plan, Verdict, View


class Line(rollyard.World):
    embodiment = Embodiment(
        name="slider",
        state=(Channel(name="place", size=2),),
        action=(Channel(name="move", size=2, meaning="delta"),),
        cameras=(View(name="top", height=4, width=6),),
        rate=10,
    )
    time_limit = 0.6

    def __init__(self):
        self.now = {}

    def see(self, slot, time, place, move):
        views = {"top": np.zeros((4, 6, 3), np.uint8)}
        self.now[slot] = Observation(time, views, *map(ArmState.of_vector, (place, move)))
        return self.now[slot]

    def reset(self, cases):
        return {k: self.see(k, 0.0, [x.seed + 1.0, 2.0], [0.0, 0.0]) for k, x in cases.items()}

    def move(self, slot, by):
        return self.see(slot, self.now[slot].time + 0.1, self.now[slot].state.vector + by, by)

    def step(self, motions):
        return {slot: [self.move(slot, x.vector) for x in each] for slot, each in motions.items()}

    def score(self, slots):
        near = {slot: abs(self.now[slot].state.vector).max() < 0.5 for slot in slots}
        return {slot: Verdict("success" if each else "failed") for slot, each in near.items()}


class Homing:
    def __init__(self):
        self.gain, self.rounds = float(open("gain.txt").read()), {}

    def decide(self, requests):
        return [self.one(each) for each in requests]

    def one(self, request):
        self.rounds[request.rollout] = rounds = self.rounds.get(request.rollout, 0) + 1
        assert rounds == len(request.history) + 1, "another evaluation has used this memory"
        assert all(x.requested.plan.actions.shape == (2, 2) for x in request.history)
        place = request.embodiment.named_state(request.observation.state)["place"]
        return Decision("execute", Plan.of_actions([-self.gain * place] * 2))


class Acts:
    def act(self, observation):
        return [0, 0]
"""


@pytest.mark.slow
def test_a_served_policy_drives_an_environment_and_is_known_by_its_files(
    local_ray, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("line.py").write_text(WORLD)
    Path("gain.txt").write_text("0.25")

    def evaluate(policy, out):
        settings = {"env": "line:Line", "trials": 4, "workers": 1}
        return rollyard.evaluate(rollyard.EvaluateConfig(policy=policy, out=out, **settings))

    with serving("line:Homing", cwd=tmp_path) as url:
        first, second = evaluate(url, "first"), evaluate(url, "second")
        assert evaluate(url, "first") == first
    assert first.results[0].outcomes == second.results[0].outcomes == {"success": 3, "failed": 1}
    for seed, episode in enumerate(rollyard.EpisodeStore("second")):
        np.testing.assert_allclose(episode.measured.vector[-1], [(seed + 1) / 8, 2 / 8])

    Path("gain.txt").write_text("0.1")
    with (
        serving("line:Homing", cwd=tmp_path, port=url.split(":")[-1]),
        pytest.raises(rollyard.RollyardError, match=r"gain\.txt has changed"),
    ):
        evaluate(url, "first")
    with pytest.raises(rollyard.RollyardError, match="one rollout at a time"):
        rollyard.serve(rollyard.ServeConfig(policy="line:Acts", port=0))
