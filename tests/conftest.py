import os
import time
from pathlib import Path

import making
import pytest
from hypothesis import settings

from rollyard.actors.session import ray_session
from rollyard.platform.records.builder import EpisodeUnit, GeneralUnit, build_shard
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import Part, write_part

# Ray would lower its workers' priority, and the tests that run beside them would starve them.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# Test files run side by side, and the threads of one would spin while they wait for a core.
os.environ["OMP_NUM_THREADS"] = "1"

_POLICY, _PRIORITY = os.sched_getscheduler(0), os.sched_getparam(0)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    deadline = float(os.environ.get("ROLLYARD_TEST_DEADLINE", "inf"))
    if item.get_closest_marker("slow") and time.time() > deadline:
        pytest.skip("this machine is too slow for all the slow tests in the hour of .ci/run")


@pytest.fixture(autouse=True)
def priority_is_kept():
    """At real-time priority, a later test's busy child would starve everything else."""
    yield
    left = os.sched_getscheduler(0)
    os.sched_setscheduler(0, _POLICY, _PRIORITY)
    assert left == _POLICY, "this test or a fixture changed its thread's scheduling policy"


@pytest.fixture(scope="session")
def ycb():
    folder = Path(os.environ.get("ROLLYARD_SAMPLES", "/nonexistent"), "ycb")
    if not folder.is_dir():
        pytest.skip("ROLLYARD_SAMPLES must name a folder that holds the YCB objects in ycb/")
    return folder


@pytest.fixture(scope="session")
def episodes():
    return [making.run(case, draw=True) for case in making.cases(32, image_size=48)]


@pytest.fixture(scope="session")
def store(episodes, tmp_path_factory):
    return making.store_of(tmp_path_factory.mktemp("episodes"), episodes[:20], episodes[20:])


@pytest.fixture(scope="session")
def failures(store, tmp_path_factory):
    root = tmp_path_factory.mktemp("failures")
    contents = making.replayer(store.root).produce(range(32))
    with open_output(root, making.manifest(root)) as output:
        output.commit(write_part(root, range(32), contents))
        return output.finish()


@pytest.fixture(scope="session")
def replays(failures):
    return list(EpisodeStore(failures.root))


@pytest.fixture(scope="session")
def shards(store, tmp_path_factory):
    root = tmp_path_factory.mktemp("shards")
    groups = [
        [EpisodeUnit(store.root, "", index, 99) for index in range(4)],
        [GeneralUnit("train", 0, 8)],
    ]
    commits = [write_part(root, range(1), build_shard(each, RecordConfig(), 48)) for each in groups]
    return [Shard.read(Part(root, commit)) for commit in commits]


@pytest.fixture(scope="session")
def sys1(shards, tmp_path_factory):
    import networks

    return networks.sys1_checkpoint(shards, tmp_path_factory.mktemp("sys1"))


@pytest.fixture(scope="module")
def local_ray():
    with ray_session(None):
        yield


@pytest.fixture(scope="session")
def qwen(tmp_path_factory):
    """Settings for a tiny random Qwen3.5, with recurrent and attention layers."""
    import torch
    import transformers
    from random_qwen import save_without_weights

    folder = tmp_path_factory.mktemp("qwen")
    config = save_without_weights("tiny", folder, ["Pick up the red cube. Which is it? A B"] * 2)
    torch.manual_seed(0)
    transformers.Qwen3_5ForConditionalGeneration(config).save_pretrained(folder)
    return {"backbone": str(folder), "backbone_image_size": 64}


@pytest.fixture(scope="session")
def smolvlm():
    return {"backbone": "HuggingFaceTB/SmolVLM-256M-Instruct", "backbone_image_size": 128}


@pytest.fixture(params=["compact", "qwen", "smolvlm"])
def backbone(request):
    return {} if request.param == "compact" else request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["compact", "convolutional", "guided", "wan", "minimax-h3"])
def video_backbone(request, tmp_path_factory):
    compact = {"compact": {}, "convolutional": {"channels": 8}, "guided": {"guided": True}}
    if request.param in compact:
        return {"layers": 2, **compact[request.param]}
    import video_models

    return video_models.save(request.param, tmp_path_factory.mktemp(request.param))
