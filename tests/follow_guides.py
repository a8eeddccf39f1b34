"""Types each `rollyard` command of the README and the guides, with the one in FOLDER/env.

The cluster is one node and a SeaweedFS, in a network of their own. That takes root.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import h5py
import httpx
import numpy as np
from doc_blocks import BLOCKS, ROOT, is_followed_whole
from s3_server import WEED, S3Server
from two_nodes import HEAD, shell, start_node


def what_the_readme_assumes():
    (policy,) = (each.text for each in BLOCKS if each.file == "middle.py")
    Path("my_policy.py").write_text(policy.replace("Middle", "MyPolicy"))
    own = (ROOT / "examples/own_environment.py").read_text()
    Path("my_env.py").write_text(own.replace("Delivery", "MyEnv").replace("Courier", "MyPolicy"))

    with h5py.File("my_dataset", "w") as file:
        file.create_group("data").attrs["env_args"] = '{"env_kwargs": {"control_freq": 20}}'
        for name, shape in (("actions", (20, 7)), ("obs/joints", (20, 7))):
            file[f"data/demo_0/{name}"] = np.zeros(shape)
        file["data/demo_0/obs/front_image"] = np.zeros((20, 32, 32, 3), np.uint8)


def start_cluster(stack, folder):
    shell(f"ip link add wire type veth peer name end && ip address add {HEAD}/24 dev wire")
    shell("ip link set wire up && ip link set end up")
    (folder := folder / "s3").mkdir()
    server = stack.enter_context(S3Server(folder, HEAD))
    server.client.create_bucket(Bucket="bucket")
    os.environ.update(server.variables)
    stack.callback(start_node(f"--head --num-cpus 2 --node-ip-address {HEAD}").kill)
    while subprocess.run(["rollyard", "status"], capture_output=True).returncode:
        time.sleep(2)


def view(line):
    with subprocess.Popen(line.split(), stdout=subprocess.PIPE, text=True) as server:
        print(said := server.stdout.readline(), end="")
        try:
            with httpx.Client(base_url=re.search(r"http\S+", said)[0], trust_env=False) as page:
                for asset in ("", "player.js", "viewer.js"):
                    page.get(asset).raise_for_status()
                place = page.get("episodes").json()["rows"][0]["sides"][0]["place"]
                assert page.get("episode", params=place, timeout=60).json()["film"]["frames"]
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def follow(blocks, stack, has_cluster):
    for block in blocks:
        if block.file:
            Path(block.file).parent.mkdir(exist_ok=True)
            Path(block.file).write_text(block.text)
        for line in block.text.splitlines() if block.language == "sh" else ():
            if line.startswith("export ") and has_cluster:
                os.environ.update(each.split("=", 1) for each in line.split()[1:])
                start_cluster(stack, Path.cwd())
            elif line.startswith("rollyard "):
                print(f"\n$ {line}", flush=True)
                if "s3://" in line and not has_cluster:
                    print("Skipped: the cluster needs root, iproute2 and SeaweedFS.")
                else:
                    (view if line.startswith("rollyard view") else shell)(line)


def main(work):
    os.environ["PATH"] = f"{work}/env/bin:{os.environ['PATH']}"
    os.environ.pop("PYTHONPATH", None)
    if has_cluster := os.geteuid() == 0 and shutil.which("ip") and WEED.exists():
        os.unshare(os.CLONE_NEWNET)
        shell("ip link set lo up")

    blocks = [*filter(is_followed_whole, BLOCKS)]
    # The cluster's variables are set last.
    for page in sorted({each.page for each in blocks}, key=lambda page: "cluster" in page):
        (folder := work / Path(page).stem).mkdir()
        with chdir(folder), ExitStack() as stack:
            if page == "README.md":
                what_the_readme_assumes()
            follow([each for each in blocks if each.page == page], stack, has_cluster)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
