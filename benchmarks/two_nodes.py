"""A recipe as a job on two Ray nodes that share only S3, while a node and the server are killed.

It needs root and iproute2. Everything runs in new network namespaces, with no way out.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from s3_server import S3Server

HEAD, WORKER = "10.99.0.1", "10.99.0.2"
_RECIPES = Path(__file__).parents[1] / "cluster/recipes"
_OUTPUTS = ("episodes", "failures", "shards", "sys1")
_API = ("--address", "http://127.0.0.1:8265")
_METRICS_PORT = 8090


def shell(line: str) -> None:
    subprocess.run(line, shell=True, check=True)


def start_node(flags: str, *enter: str) -> subprocess.Popen:
    """Its home and its temporary files are its own, and all its processes end with this one."""
    # The file tells Ray's head where it runs, so that it asks no cloud.
    line = (
        "mount -t tmpfs none /mnt && cd /mnt && export HOME=/mnt TMPDIR=/mnt && "
        "echo 'provider: {type: local}' > ray_bootstrap_config.yaml && "
        f"ray start --block --disable-usage-stats --object-store-memory 300000000 {flags}"
    )
    apart = ("unshare", "--pid", "--mount-proc", "--kill-child")
    return subprocess.Popen([*enter, *apart, "sh", "-c", line], stdout=sys.stderr)


def rollyard(*words: Any, **variables: str) -> subprocess.Popen:
    command = ["rollyard", str(words[0]), "--json", *map(str, words[1:])]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables)


def result(command: subprocess.Popen) -> dict[str, Any]:
    return json.loads(command.communicate()[0])


def digests(out: str) -> dict[str, object]:
    """A run's own digest covers its policies' names, and a checkpoint's name is its path."""
    from rollyard.platform.storage.digest import digest_arrays
    from rollyard.platform.storage.episodes import EpisodeStore, arrays_of
    from rollyard.platform.storage.location import locate
    from rollyard.platform.storage.store import Store

    found: dict[str, object] = {name: Store(locate(out) / name).digest for name in _OUTPUTS}
    rollouts = EpisodeStore(locate(out) / "run")
    return found | {"run": [digest_arrays(x.info.outcome, arrays_of(x)) for x in rollouts]}


def metrics() -> set[str]:
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    request = urllib.request.Request(f"http://{HEAD}:{_METRICS_PORT}", headers=token)
    with urllib.request.urlopen(request) as page:
        return {x.partition("{")[0] for x in page.read().decode().split() if "ray_rollyard_" in x}


def measure(scratch: Path, stack: ExitStack) -> dict[str, Any]:
    network = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
    stack.callback(network.kill)
    time.sleep(1)
    enter = ("nsenter", f"--net=/proc/{network.pid}/ns/net")
    shell(f"ip link add wire type veth peer name wire netns {network.pid}")
    for prefix, address in (("", HEAD), (shlex.join(enter), WORKER)):
        shell(f"{prefix} ip address add {address}/24 dev wire")
        shell(f"{prefix} ip link set wire up && {prefix} ip link set lo up")

    server = stack.enter_context(S3Server(scratch, HEAD))
    os.environ.update(server.variables, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    own = f"--node-ip-address {HEAD} --metrics-export-port {_METRICS_PORT}"
    stack.callback(start_node(f"--head --num-cpus 1 {own}").kill)

    def start_worker() -> subprocess.Popen:
        node = start_node(f"--address {HEAD}:6379 --node-ip-address {WORKER} --num-cpus 1", *enter)
        stack.callback(node.kill)
        return node

    worker = start_worker()
    while rollyard("status", *_API).wait():
        time.sleep(2)

    recipe = ("run", "small.yaml", "--out", "s3://data/job")
    job = rollyard("submit", *_API, "--working-dir", _RECIPES, "--", *recipe)
    disturbed, exported = [], set()
    for name in ("episodes", "shards", "sys1", "run"):
        # Each step is struck at its first part, since a fast machine outruns any fixed wait.
        prefix = f"job/{name}/parts/"
        while not server.client.list_objects_v2(Bucket="data", Prefix=prefix)["KeyCount"]:
            if job.poll() is not None:
                raise SystemExit(f"The job ended before {name}: {result(job)}")
            time.sleep(0.1)
        if name == "sys1":
            time.sleep(1)  # for that checkpoint to be whole
        manifest = server.client.get_object(Bucket="data", Key=f"job/{name}/manifest.json")
        disturbed += [name] * (not json.load(manifest["Body"])["finished"])
        worker.kill()
        worker = start_worker()
        exported |= metrics()

    server.process.terminate()
    server.process.wait()
    time.sleep(15)
    server.start()
    ended = result(job)

    local = ("collect", "--episodes", 1, "--out", "/mnt/own")
    no_gpu = ("train", "sys1", "s3://data/job/shards", "--preset", "gpu", "--out", "s3://data/gpu")
    asleep = result(rollyard("submit", *_API, "--no-wait", "--", "sleep", 600))["job_id"]
    plain = ("ray", "job", "submit", *_API, "--", "rollyard", "verify", "s3://data/job/shards")
    found = {
        "job": ended["status"],
        "a job after stop": result(rollyard("stop", asleep, *_API))["status"],
        "a node was killed in": disturbed,
        "metrics": sorted(exported),
        "exit status": {
            "wrong token": rollyard("status", *_API, RAY_AUTH_TOKEN="wrong").wait(),
            "plain ray job submit": subprocess.call(plain, stdout=sys.stderr),
            "local path": rollyard("submit", *_API, "--", *local).wait(),
            "no GPU": rollyard("submit", *_API, "--", *no_gpu).wait(),
            "doctor": rollyard("submit", *_API, "--", "doctor", "--storage", "s3://data/d").wait(),
        },
    }
    result(rollyard("run", _RECIPES / "small.yaml", "--out", scratch / "alone"))
    ours, theirs = digests("s3://data/job"), digests(str(scratch / "alone"))
    return found | {"same digest as one machine": {k: ours[k] == theirs[k] for k in ours}}


def main() -> None:
    os.unshare(os.CLONE_NEWNET)
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        print(json.dumps(measure(Path(scratch), stack), indent=1))


if __name__ == "__main__":
    main()
