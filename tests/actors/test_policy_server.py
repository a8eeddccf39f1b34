import json
import time
from pathlib import Path

import pytest
import ray

from rollyard.actors.policy_server import Serving, ask_actor, policy_servers
from rollyard.actors.policy_spec import PolicySpec
from rollyard.platform.rollout.rules import Rules

POLICY = """
class Policy:
    def __init__(self, table):
        with open({log!r}, "a") as log:
            print(len(table), file=log)

    def decide(self, requests):
        return []
"""


@pytest.mark.slow
def test_a_policy_with_large_settings_is_restarted(local_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(POLICY.format(log=str(log := tmp_path / "starts")))
    Path("big.yaml").write_text(json.dumps({"arguments": {"table": "x" * 200_000}}))
    spec = PolicySpec.parse("mine:Policy#big.yaml")

    with policy_servers([spec], Serving("mujoco", "cpu", 60, 1, Rules())) as names:
        ask = ask_actor(names[spec.name])
        assert ask([])() == []
        ray.kill(ray.get_actor(names[spec.name]), no_restart=False)
        for _ in range(100):  # the old actor may answer for a moment yet
            assert ask([])() == []
            if len(log.read_text().split()) > 1:
                break
            time.sleep(0.1)
    assert log.read_text().split() == ["200000"] * 2
