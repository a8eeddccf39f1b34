import json
import re
import shlex
import subprocess
from importlib.metadata import requires
from pathlib import Path

import botocore.session
import jsonschema
import kubernetes_validate
import pytest
import ray
import yaml
from botocore.validate import validate_parameters

from rollyard import RollyardError
from rollyard.pipelines.cluster.recipe import read_recipe
from rollyard.platform.storage.location import locate

CLUSTER = Path(__file__).parents[2] / "cluster"


def test_kuberays_pods_are_valid_and_hold_16_gpus():
    spec = yaml.safe_load((CLUSTER / "kuberay.yaml").read_text())["spec"]
    assert spec["authOptions"] == {"mode": "token"} and spec["rayVersion"] == ray.__version__
    gpus = 0
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.36", strict=True)
        limits = pod["spec"]["containers"][0]["resources"]["limits"]
        gpus += int(limits.get("nvidia.com/gpu", 0)) * group.get("minReplicas", 1)
    assert gpus == 16


def test_the_launchers_file_fits_rays_schema():
    schema = json.loads(Path(ray.__path__[0], "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(yaml.safe_load((CLUSTER / "launcher.yaml").read_text()), schema)


def test_kuberay_puts_the_rig_on_the_robots_node_with_its_devices_and_its_logbook():
    spec = yaml.safe_load((CLUSTER / "kuberay.yaml").read_text())["spec"]
    groups = (spec["headGroupSpec"], *spec["workerGroupSpecs"])
    (group,) = [each for each in groups if "resources" in each["rayStartParams"]]
    (resources,) = shlex.split(group["rayStartParams"]["resources"])
    rig = yaml.safe_load((CLUSTER / "rigs/bench.yaml").read_text())["name"]
    assert json.loads(resources) == {f"rig:{rig}": 1}

    pod = group["template"]["spec"]
    (container,) = pod["containers"]
    assert pod["nodeSelector"] == group["labels"] == {"rollyard-role": "robot"}
    on_host = {each["name"]: each["hostPath"]["path"] for each in pod["volumes"]}
    mounts = {each["mountPath"]: on_host[each["name"]] for each in container["volumeMounts"]}
    assert mounts["/dev"] == "/dev" and container["securityContext"]["privileged"]
    assert {each["name"]: each["value"] for each in container["env"]}["XDG_STATE_HOME"] in mounts


def test_each_of_the_launchers_nodes_is_a_valid_ec2_request_with_an_image_and_a_profile():
    ec2 = botocore.session.get_session().get_service_model("ec2")
    shape = ec2.operation_model("RunInstances").input_shape
    nodes = yaml.safe_load((CLUSTER / "launcher.yaml").read_text())["available_node_types"]
    for node in nodes.values():
        validate_parameters(node["node_config"] | {"MinCount": 1, "MaxCount": 1}, shape)
        assert {"ImageId", "IamInstanceProfile"} <= node["node_config"].keys()


@pytest.mark.parametrize(("nodes", "steps"), [(1, [1]), (4, [1, 3])])
def test_slurm_starts_one_ray_on_each_node(nodes, steps, tmp_path):
    """Without --ntasks, a step inherits the number of tasks of the whole job."""
    for name, code in {"srun": 'echo "$@"', "python": ":", "rollyard": ":"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / name).chmod(0o755)
    job = {"PATH": f"{tmp_path}:/usr/bin:/bin", "SLURMD_NODENAME": "a"}
    job["SLURM_JOB_NUM_NODES"] = str(nodes)
    calls = subprocess.check_output(["bash", CLUSTER / "slurm.sh", "doctor"], env=job, text=True)
    found = sorted(re.findall(r"--nodes=(\d+) --ntasks=(\d+) ", calls))
    assert found == [(str(each), str(each)) for each in steps]


def test_the_least_driver_that_the_files_name_is_that_of_torchs_cuda():
    (toolkit,) = [each for each in requires("torch") if each.startswith("cuda-toolkit")]
    cuda = re.search(r"==(\d+)", toolkit)[1]
    driver = {"12": "525", "13": "580"}[cuda]  # NVIDIA's table of minor version compatibility
    for name in ("Dockerfile", "kuberay.yaml", "launcher.yaml", "slurm.sh"):
        assert f"{driver} or later" in (CLUSTER / name).read_text()
    assert f'NVIDIA_REQUIRE_CUDA="cuda>={cuda}.0"' in (CLUSTER / "Dockerfile").read_text()


@pytest.mark.parametrize("file", sorted(CLUSTER.glob("recipes/*")), ids=lambda each: each.stem)
def test_a_recipe_keeps_all_its_outputs_under_the_url(file):
    outs = [str(config.out) for _, config in read_recipe(file, locate("s3://bucket/a"))]
    assert len(set(outs)) == len(outs) and all(each.startswith("s3://bucket/a/") for each in outs)


@pytest.mark.parametrize(
    ("step", "value"),
    [
        ("select: {stores: a, out: b, outcome: X}", "success"),
        ("select: {stores: a, out: b, family: X}", "slip"),
        ("build: {stores: a, out: b, split: X}", "train"),
        ("build: {stores: a, out: b, task: X}", "stack"),
    ],
)
def test_one_value_stands_for_a_list_of_one(step, value, tmp_path):
    steps = (f"- {step.replace('X', each)}\n" for each in (value, f"[{value}]"))
    (tmp_path / "r.yaml").write_text("steps:\n" + "".join(steps))
    alone, listed = read_recipe(tmp_path / "r.yaml", tmp_path)
    assert alone == listed


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("colect: {out: a}", "Did you mean 'collect'"),
        ("collect: {out: $uot/a}", r"write \$out"),
        ("collect: {out: a, episode: 3}", "Did you mean 'episodes'"),
        ("collect: {out: a, address: auto}", "share one cluster"),
    ],
)
def test_a_mistake_in_a_later_step_is_found_first(step, message, tmp_path):
    (tmp_path / "r.yaml").write_text(f"steps:\n- collect: {{out: $out/a}}\n- {step}\n")
    with pytest.raises(RollyardError, match=f"(?s)step 2.*{message}"):
        read_recipe(tmp_path / "r.yaml", tmp_path)
