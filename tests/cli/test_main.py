import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import Command

import rollyard
from rollyard.cli.main import main
from rollyard.cli.printing import print_result
from rollyard.models.card import checkpoint_folder
from rollyard.platform.storage.user_files import load_config

TWIN = Path(__file__).parents[2] / "cluster/rigs/twin.yaml"


def test_help_and_a_collector_load_nothing_heavy():
    def loaded(statement):
        code = f"import sys\n{statement}\nprint(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    heavy = {"ray", "torch", "mujoco", "zarr", "scipy", "pyarrow"}
    assert not heavy & loaded("from rollyard.cli.main import _parser; _parser().format_help()")
    assert "torch" not in loaded("import rollyard.pipelines.data.collect")


def test_every_public_name_exists():
    assert all(getattr(rollyard, name).__name__ == name for name in rollyard.__all__)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("collect", "out: is required"),
        ("collect --out o --episodes 0", "episodes: Input should be greater than 0"),
        ("collect --out o --episodes 1000000000", "less than or equal to 10000000"),
        ("evaluate --policy teacher --out o --trials 1000000000", "less than or equal to"),
        ("perturb s --out o --count 1000000000", "less than or equal to"),
        ("build s --out o --set general.train=1000000000", "less than or equal to"),
        ("train sys1 s --out o --batch 1000000000", "Lower --batch"),
        ("train sys1 s --out o --loaders 1000000000", "less than or equal to"),
        ("study --out o --seeds 1000000000", "less than or equal to"),
        (f"robot freeze {TWIN} --policy sys1:reference --out o --trials 1000000", "Lower --trials"),
        ("collect --out o --split val", "'train', 'dev' or 'test'"),
        ("collect --out o --set task.nois=1", "Did you mean 'noise'"),
        ("collect --out o --set task.scale=[2,1]", "lower end first"),
        ("collect --out o --objects nowhere", "is not a folder"),
        ("collect --out o --config nowhere.yaml", "nowhere.yaml: No such file"),
        ("collect --out /proc/o", "Cannot write"),
        ("perturb nowhere --out o", "does not exist"),
        ("inspect .", "has no manifest.json"),
        ("train critic s --out o", "'sys1', 'world' or 'judge'"),
        ("evaluate --policy best --out o", "Unknown policy 'best'"),
        ("evaluate --policy teacher --out o --suite basik", "Did you mean 'basic'"),
        ("evaluate --policy teacher --out o --env moon", "Unknown environment"),
        ("evaluate --policy teacher+bais=0.01 --out o", "Did you mean 'bias'"),
        ("evaluate --policy teacher+bias=2 --out o", "less than or equal to 0.08"),
        ("evaluate --policy llm:nowhere.yaml --out o", "nowhere.yaml: No such file"),
        ("serve teacher", "object poses"),
        ("agree nowhere.csv", "Cannot read"),
        ("agree .", "or two runs"),
    ],
)
def test_a_mistake_exits_with_2_and_a_message(arguments, message, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([*arguments.split(), "--json"]) == 2
    out, err = capfd.readouterr()
    assert out == "" and message in err
    assert not list(tmp_path.iterdir())


def test_episodes_are_not_shards(store, capfd, tmp_path):
    assert main(["train", "sys1", str(store.root), "--out", str(tmp_path)]) == 2
    assert "Give the output of `rollyard build`" in capfd.readouterr().err


def test_inspect_counts_and_verify_exits_with_1_on_damage(store, episodes, tmp_path, capfd):
    copy = shutil.copytree(store.root, tmp_path / "copy")
    assert main(["inspect", str(copy), "--json"]) == 0
    found = json.loads(capfd.readouterr().out)
    assert (found["episodes"], found["frames"]) == (32, sum(map(len, episodes)))

    assert main(["verify", str(copy)]) == 0
    (chunk := next(copy.glob("parts/*/time/c*"))).unlink()
    assert main(["verify", str(copy)]) == 1
    assert f"{chunk} is missing" in capfd.readouterr().out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_saved_on_windows_loads_and_flags_win(tmp_path, encoding):
    text = "out: o\r\nseed: 3\r\n\r\ntask:\r\n  noise: 1e-2\r\n  name: grün\r\n"
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    config = load_config(
        rollyard.CollectConfig, tmp_path / "c.yaml", {"seed": "4", "task": {"time_limit": 9}}
    )
    (task,) = config.task
    assert (config.seed, task.noise, task.name, task.time_limit) == (
        4,
        0.01,
        "grün",
        9,
    )


def test_doctor_passes_here():
    result = Command("doctor").result()
    assert result["ok"] and [each["name"] for each in result["checks"]] == [
        "rendering",
        "training",
        "ray",
    ]


def test_a_long_nested_result_prints_a_figure_to_a_line(capsys):
    stored = checkpoint_folder("reference", "world") / "calibration/calibration.json"
    print_result({"notices": ["Mind it."], "calibration": json.loads(stored.read_text())})
    lines = capsys.readouterr().out.splitlines()
    assert "  Mind it." in lines and max(map(len, lines)) < 300
    for name in ("false_success", "agreement.pearson", "agreement.per_case"):
        assert any(each.startswith(f"calibration.{name}: ") for each in lines)


@pytest.mark.slow
def test_a_small_job_starts_no_ray_and_stores_what_ray_does(tmp_path):
    arguments = ("collect", "--episodes", 2, "--image-size", 32)
    small, processes = Command(*arguments, "--out", tmp_path / "small"), []
    small.wait_until(lambda: processes.extend(small.workers("raylet")))
    on_ray = Command(*arguments, "--workers", 1, "--out", tmp_path / "ray")
    assert on_ray.wait_until(lambda: on_ray.workers("raylet"))
    assert not processes and small.result()["digest"] == on_ray.result()["digest"]
