import json
import subprocess
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import ray
import yaml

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


def test_the_launchers_file_fits_rays_schema_and_the_slurm_script_parses():
    schema = json.loads(Path(ray.__path__[0], "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(yaml.safe_load((CLUSTER / "launcher.yaml").read_text()), schema)
    subprocess.run(["bash", "-n", CLUSTER / "slurm.sh"], check=True)


@pytest.mark.parametrize("file", sorted(CLUSTER.glob("recipes/*")), ids=lambda each: each.stem)
def test_a_recipe_keeps_all_its_outputs_under_the_url(file):
    outs = [str(config.out) for _, config in read_recipe(file, locate("s3://bucket/a"))]
    assert len(set(outs)) == len(outs) and all(each.startswith("s3://bucket/a/") for each in outs)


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
