"""The whole loop once, as a user runs it, with its processes and sockets watched throughout."""

import base64
import io
import ipaddress
import re
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from commands import Command
from networks import loss_of
from PIL import Image

import rollyard
from rollyard.models.card import read_card
from rollyard.models.checkpoint import load_weights
from rollyard.models.config import TrainerConfig
from rollyard.models.training.batches import Batches
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.loss import WorldLearner
from rollyard.platform.records.shard import ShardSet
from rollyard.platform.storage.store import Store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    command = Command("demo", "--preset", "debug", "--out", out)
    addresses, statistics, trainers = set(), set(), [0]

    def watch():
        trainers.append(len(command.workers("RayTrainWorker")))
        for process in command.processes():
            with suppress(psutil.Error):
                sockets = process.net_connections()
                addresses.update(
                    end.ip for each in sockets for end in (each.laddr, each.raddr) if end
                )
                if process.name() in ("raylet", "gcs_server"):
                    statistics.add(process.environ().get("RAY_USAGE_STATS_ENABLED"))
        time.sleep(1)

    command.wait_until(watch)
    result, left = command.result(), command.processes()
    return SimpleNamespace(**locals())


def test_ray_stays_on_loopback_without_statistics_and_leaves_nothing_behind(demo):
    assert demo.addresses
    assert all(
        ipaddress.ip_address(each.removeprefix("::ffff:")).is_loopback for each in demo.addresses
    )
    assert demo.statistics - {None} == {"0"}
    assert demo.left == []


@torch.no_grad()
def world_losses_on_one_batch(out):
    """With the weights that its training began from, and with those that it saved."""
    card = read_card(out / "world")
    examples = Batches([ShardSet(out / "shards")], WorldExamples, card, TrainerConfig()).examples()
    batch = examples.batch(card, np.random.default_rng(0), 64, slice(None))
    for trained in (False, True):
        torch.manual_seed(0)
        learner = WorldLearner(card).train()
        if trained:
            load_weights(learner, out / "world")
        torch.manual_seed(1)
        yield loss_of(learner(batch)).item()


def test_two_workers_train_and_the_losses_fall(demo):
    assert max(demo.trainers) == 2
    sys1 = demo.result["training"]["sys1"]
    assert sys1["loss"] < sys1["first_loss"]
    # Over so few steps, the world model's curve follows how much moves in each batch.
    before, after = world_losses_on_one_batch(demo.out)
    assert after < before


def test_every_output_is_whole_and_says_how_it_was_made(demo):
    folders = [each for each in demo.out.iterdir() if each.is_dir()]
    assert len(folders) == 7
    for folder in folders:
        assert rollyard.verify(rollyard.VerifyConfig(path=folder)).ok
        manifest = Store(folder).manifest
        assert manifest.finished and manifest.format_version == 2 and "mujoco" in manifest.packages
    assert Store(demo.out / "sys1").manifest.inputs == {"shards": Store(demo.out / "shards").digest}


def test_both_worlds_begin_from_the_same_frames_and_only_one_has_truth(demo):
    real, imagined = (
        rollyard.EpisodeStore(demo.out / name)[0] for name in ("run-sim", "run-world")
    )
    assert (real.views["front"].frames[0] == imagined.views["front"].frames[0]).all()
    assert (imagined.info.origin, imagined.truth) == ("generated", None)
    assert real.truth is not None


def test_the_report_stands_alone_and_gives_the_true_score(demo):
    page = Path(demo.result["report"]).read_text()
    teacher, student = demo.result["sim"]
    assert (teacher["policy"], teacher["rate"]) == ("teacher", 1)
    assert f"is a weak policy: its true score is {student['successes']} of 2" in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )

    for title in ("Source: success", "Perturbed twin", "World-model rollouts", "Loss curves"):
        assert title in page
    videos = re.findall(r"image/webp;base64,([^\"]+)", page)
    assert max(Image.open(io.BytesIO(base64.b64decode(each))).n_frames for each in videos) > 30


def test_training_continues_from_a_checkpoint_on_one_worker(demo, tmp_path):
    arguments = ["train", "sys1", demo.out / "shards", "--preset", "debug", "--workers", 1]
    result = Command(
        *arguments, "--init", demo.out / "sys1", "--steps", 10, "--out", tmp_path
    ).result()
    assert result["steps"] == 10
    assert result["first_loss"] < demo.result["training"]["sys1"]["first_loss"]
    assert read_card(tmp_path).steps == 90


def test_a_world_model_refuses_the_teacher_and_a_policy_is_no_world(demo, tmp_path):
    for policy, world, message in (
        ("teacher", "world", "object poses"),
        (f"sys1:{demo.out}/sys1", "sys1", "is a sys1 checkpoint"),
    ):
        config = rollyard.EvaluateConfig(
            policy=policy, env=f"world:{demo.out / world}", out=tmp_path
        )
        with pytest.raises(rollyard.RollyardError, match=message):
            rollyard.evaluate(config)
