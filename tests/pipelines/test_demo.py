"""The whole loop once, as a user runs it, with its processes and sockets watched throughout."""

import ipaddress
import re
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from commands import Command

import rollyard
from rollyard.models.card import read_card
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


def test_two_workers_train_and_the_losses_fall(demo):
    assert max(demo.trainers) == 2
    sys1 = demo.result["training"]["sys1"]
    assert sys1["loss"] < sys1["first_loss"]


def test_every_output_is_whole_and_says_how_it_was_made(demo):
    folders = [each for each in demo.out.iterdir() if each.is_dir()]
    assert len(folders) == 6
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


def test_the_report_stands_alone_and_says_what_was_done_and_found(demo):
    page = Path(demo.result["report"]).read_text()
    for scores in (demo.result["sim"], demo.result["world_model"]):
        assert scores[0]["policy"] == "sys1:reference" and scores[0]["successes"]
        assert f"succeeded in {scores[0]['successes']} of 2 rollouts" in page
    assert "can be believed for ranking" in demo.result["answer"][-1]
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )

    for words in ("for 80 steps", "came with Rollyard", "Source: Success", "Loss curves"):
        assert words in page
    failure = next(x.failure for x in rollyard.EpisodeStore(demo.out / "failures").infos())
    assert failure.explanation in page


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
        ("teacher", "reference", "object poses"),
        (f"sys1:{demo.out}/sys1", demo.out / "sys1", "is a sys1 checkpoint"),
    ):
        config = rollyard.EvaluateConfig(policy=policy, env=f"world:{world}", out=tmp_path)
        with pytest.raises(rollyard.RollyardError, match=message):
            rollyard.evaluate(config)
