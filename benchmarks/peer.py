"""The same LIBERO rollouts in `vla-eval` and in `rollyard evaluate`, each with its start-up.

    python benchmarks/peer.py PYTHON --out out/peer

PYTHON has LIBERO and `vla-eval`. The policy reads both views and gives chunks of 10 actions. Only
Rollyard stores video, since `vla-eval` by default does not.
"""

import argparse
import json
import subprocess
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import yaml
from measured_command import result_of
from s3_server import free_ports

_CHUNK = [[0.05, 0, -0.05, 0, 0, 0, -1]] * 10
_SERVER = """
import sys, numpy
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve

class Drift(PredictModelServer):
    def predict(self, observation, context):
        return {"actions": numpy.array(%s)}

    def get_action_spec(self):
        return {}

    get_observation_spec = get_action_spec

serve(Drift(chunk_size=10), "127.0.0.1", int(sys.argv[1]))
"""


class Drift:
    def act(self, observation: dict) -> np.ndarray:
        assert {"agentview_image", "robot0_eye_in_hand_image"} <= observation.keys()
        return np.array(_CHUNK)


def theirs(given: argparse.Namespace) -> dict[str, object]:
    port, file = free_ports(1)[0], given.out / "theirs.yaml"
    benchmark = {
        "benchmark": "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark",
        "params": {"suite": "libero_object", "send_wrist_image": True, "send_state": True},
        "max_tasks": 1,
        "episodes_per_task": given.trials,
        "max_steps": given.steps,
    }
    settings = {"server": {"url": f"ws://127.0.0.1:{port}"}, "benchmarks": [benchmark]}
    file.write_text(yaml.safe_dump(settings | {"output_dir": str(given.out / "theirs")}))
    command = [given.python.with_name("vla-eval"), "run", "--no-docker", "--config", file]
    command += ["--render", "gpu" if given.renderer == "egl" else "cpu", "--eval-id", "peer"]
    command += ["--num-shards", str(given.workers), "--shard-id"]

    with subprocess.Popen([given.python, "-c", _SERVER % _CHUNK, str(port)]) as server:
        began = time.perf_counter()
        shards = [
            subprocess.Popen([*command, str(each)], stdout=2) for each in range(given.workers)
        ]
        codes = [each.wait() for each in shards]
        server.terminate()
    return {"seconds": round(time.perf_counter() - began, 1), "exit_codes": codes}


def ours(given: argparse.Namespace) -> dict[str, object]:
    file, began = given.out / "ours.yaml", time.perf_counter()
    file.write_text(yaml.safe_dump({"step_limit": given.steps, "python": str(given.python)}))
    flags = {"trials": given.trials, "workers": given.workers, "renderer": given.renderer}
    flags |= {"env": f"libero:object-0#{file}", "policy": "peer:Drift", "out": given.out / "ours"}
    with chdir(Path(__file__).parent):
        found = result_of("evaluate", *(f"--{name}={value}" for name, value in flags.items()))
    seconds = round(time.perf_counter() - began, 1)
    return {"seconds": seconds, "outcomes": found["results"][0]["outcomes"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=lambda path: Path(path).absolute())
    parser.add_argument("--out", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--steps", type=int, default=280)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--renderer", default="osmesa")
    given = parser.parse_args()
    given.out.mkdir(parents=True)
    print(json.dumps({"vla-eval": theirs(given), "rollyard": ours(given)}))


if __name__ == "__main__":
    main()
