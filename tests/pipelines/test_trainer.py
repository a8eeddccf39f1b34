"""However a training is split, sharded or interrupted, it follows one loss curve."""

import json
from dataclasses import replace

import numpy as np
import psutil
import pytest
import safetensors.torch
import torch
import video_models
from random_qwen import save_without_weights
from sharding import watching_weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from worker_group import changed, fit_all

import rollyard
from rollyard.models.card import LOSSES
from rollyard.models.config import TrainerConfig
from rollyard.models.training.train_job import TrainJob
from rollyard.pipelines.training import checkpoints
from rollyard.pipelines.training.first_card import first_card
from rollyard.platform.records.shard import ShardSet

pytestmark = pytest.mark.slow

STAGES = (1, 2, 3)
KINDS = ("sys1", "world", "judge", "lora", "muon", "wan")
STAGED = [
    *(("sys1", stage) for stage in STAGES),
    ("world", 3),
    ("judge", 2),
    ("lora", 3),
    ("wan", 3),
]
STAGED += [("muon", stage) for stage in STAGES]


@pytest.fixture(scope="module")
def data(local_ray, tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for split in ("train", "dev"):
        rollyard.collect(
            rollyard.CollectConfig(out=root / split, split=split, episodes=4, image_size=32)
        )
    general = {"train": 16, "dev": 8, "test": 0}
    stores = [root / "train", root / "dev"]
    rollyard.build(rollyard.BuildConfig(stores=stores, out=root / "shards", general=general))
    return root / "shards"


def settings(data, out, model="sys1", **own):
    defaults = {"preset": "debug", "steps": 4, "batch": 4, "checkpoint_every": 2}
    return rollyard.TrainConfig(model=model, shards=data, out=out, **defaults | own)


@pytest.fixture(scope="module")
def runs(data, qwen, tmp_path_factory):
    def job(**own):
        config = settings(data, tmp_path_factory.mktemp("training"), **own)
        card = first_card(config, [ShardSet(data).info], None)
        trainer = TrainerConfig(**config.model_dump(include=set(TrainerConfig.model_fields)))
        return TrainJob(card, (data,), trainer, None, config.out)

    def resumed(job, found):
        return replace(job, resume=found[1][0])

    base = {kind: job(model=kind) for kind in KINDS[:3]}
    base["lora"] = job(preset="debug,lora", models={"sys1": qwen}, batch=2, steps=3)
    base["muon"] = job(model="world", optimiser="muon", models={"world": {"guided": True}})
    wan = video_models.save("wan", tmp_path_factory.mktemp("wan"))
    wan |= {"context": 1, "learning": {"own_share": 0, "chunks": 1}}
    base["wan"] = job(model="world", optimiser="muon", models={"world": wan}, steps=3)
    staged = {(kind, stage): changed(base[kind], zero_stage=stage) for kind, stage in STAGED}
    staged["wan", "recomputed"] = changed(staged["wan", 3], activation_checkpointing=True)
    two = fit_all(2, staged, watching_weights)

    # A share has its own noise, so two passes of one worker stand for two workers.
    alone = {(kind, "whole"): changed(each, accumulation=2) for kind, each in base.items()}
    alone |= {
        (kind, "recomputed"): changed(alone[kind, "whole"], activation_checkpointing=True)
        for kind in KINDS
    }
    alone |= {
        ("resumed", stage): resumed(changed(each, accumulation=2), two["sys1", stage])
        for (kind, stage), each in staged.items()
        if kind == "sys1"
    }
    alone["wan", "resumed"] = resumed(alone["wan", "whole"], two["wan", 3])
    alone["one pass"] = base["lora"]  # which draws no noise
    alone["compiled"] = changed(alone["muon", "whole"], compile=True)
    alone["diverged"] = changed(base["sys1"], learning_rate=1e30)
    one = fit_all(1, alone)

    back = {("resumed", s): resumed(staged["sys1", s], one["sys1", "whole"]) for s in STAGES}
    back["wan", "resumed"] = resumed(staged["wan", 3], one["wan", "whole"])
    return one, two | fit_all(2, back)


def assert_same(found, wanted):
    found, wanted = found[0], wanted[0]
    np.testing.assert_allclose(*(each.history.losses["total"] for each in (found, wanted)), 2e-3)
    ours, theirs = (safetensors.torch.load(each.weights) for each in (found, wanted))
    assert ours.keys() == theirs.keys()
    # Adam moves a weight by the learning rate a step even where its gradient is only rounding.
    assert torch.cat([(ours[name] - theirs[name]).flatten() for name in ours]).abs().mean() < 1e-5


@pytest.mark.parametrize(("kind", "stage"), STAGED)
def test_two_workers_match_one(runs, kind, stage):
    assert_same(runs[1][kind, stage], runs[0][kind, "whole"])


def test_compiling_changes_nothing(runs):
    assert_same(runs[0]["compiled"], runs[0]["muon", "whole"])


def test_accumulation_changes_nothing(runs):
    assert_same(runs[0]["lora", "whole"], runs[0]["one pass"])


@pytest.mark.parametrize("kind", KINDS)
def test_activation_checkpointing_changes_nothing(runs, kind):
    assert_same(runs[0][kind, "recomputed"], runs[0][kind, "whole"])


@pytest.mark.parametrize("stage", STAGES)
def test_a_checkpoint_goes_on_along_the_curve_on_another_worker_count(runs, stage):
    for each in runs:
        assert_same(each["resumed", stage], runs[0]["sys1", "whole"])


@pytest.mark.parametrize("variant", ["resumed", "recomputed"])
def test_a_sharded_backbone_resumes_from_another_stage_and_is_recomputed(runs, variant):
    weights = safetensors.torch.load(runs[0]["wan", "whole"][0].weights).values()
    assert sum(each.numel() for each in weights) % 2, "two workers' shares should be unequal here"
    for each in runs:
        assert_same(each["wan", variant], runs[0]["wan", "whole"])


@pytest.mark.parametrize("key", [("lora", 3), ("wan", 3), ("wan", "recomputed")])
def test_zero_3_holds_a_share_of_a_backbone_and_gathers_one_matrix_at_a_time(runs, key):
    for worker in runs[1][key][2]:
        assert 0 < worker["gathered"] <= worker["largest"] + 64
        assert worker["held"] < 0.85 * worker["whole"]  # our own layers are much of a tiny model


def test_an_adapter_from_zero_3_is_trained_and_holds_no_frozen_weight(runs):
    saved = safetensors.torch.load(runs[1]["lora", 3][0].weights)
    assert any("lora_B" in name and each.any() for name, each in saved.items())
    assert not any("base_layer" in name or "embed_tokens" in name for name in saved)


def test_a_training_that_diverges_stops_before_its_checkpoint(runs):
    error, commits, _ = runs[0]["diverged"]
    assert "Lower --learning-rate" in str(error) and not commits


def test_a_killed_worker_restarts_from_a_checkpoint(data, runs, tmp_path, monkeypatch, capfd):
    add, kept = checkpoints.Checkpoints.add, []

    def add_and_kill(self, commit):
        add(self, commit)
        kept.append(len(list(tmp_path.glob("parts/*.json"))))
        if len(kept) == 1:
            ours = psutil.Process().children(recursive=True)
            next(each for each in ours if "RayTrainWorker" in " ".join(each.cmdline())).kill()

    monkeypatch.setattr(checkpoints.Checkpoints, "add", add_and_kill)
    config = settings(data, tmp_path, steps=90, checkpoint_every=10, validate_every=45, workers=1)
    result = rollyard.train(config)
    assert "Starting again" in " ".join(capfd.readouterr().err.split())
    assert len(kept) == 8 and max(kept) == config.keep_checkpoints
    assert result.steps == 90 and not list(tmp_path.glob("parts/*"))

    log = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    losses = json.loads((tmp_path / LOSSES).read_text())["total"]
    assert [each.value for each in log.Scalars("train/total")] == pytest.approx(losses)
    checks = {each.step: each.value for each in log.Scalars("validation/total")}
    assert list(checks) == [45, 90] and checks[90] == pytest.approx(result.validation_loss)


def test_a_dry_run_counts_the_trained_weights_and_refuses_what_cannot_fit(data, runs, tmp_path):
    memory = rollyard.train(settings(data, tmp_path / "out", dry_run=True)).memory
    network = safetensors.torch.load(runs[0]["sys1", "whole"][0].weights)
    assert memory.trained_parameters == sum(each.numel() for each in network.values())
    with pytest.raises(rollyard.RollyardError, match="Raise --accumulation"):
        rollyard.train(settings(data, tmp_path / "out", dry_run=True, batch=10**7))
    assert not (tmp_path / "out").exists()


def test_a_dry_run_says_whether_qwen_9b_fits_16_a100s(data, tmp_path):
    save_without_weights("9b", tmp_path, ["Pick up the red cube."] * 2)

    def memory(**own):
        own |= {"preset": "qwen3.5-9b", "models": {"sys1": {"backbone": str(tmp_path)}}}
        config = settings(data, tmp_path / "out", dry_run=True, batch=16, workers=16, **own)
        return rollyard.train(config).memory

    whole, sharded = memory(), memory(zero_stage=3)
    assert 18 < whole.weights_gb < 20  # 9.4 billion in bf16
    table = 248_320 * 4096 * 2 / 1e9  # its vocabulary's
    assert sharded.weights_gb == pytest.approx(whole.weights_gb / 16 + table, rel=0.05)
    assert whole.on_16_a100s.each_gb == pytest.approx(whole.total_gb, abs=0.05)
    assert whole.on_16_a100s.fits_40_gb
    with pytest.raises(rollyard.RollyardError, match="On 16 A100s each would need"):
        memory(gpu_memory_gb=10)
