"""Sys1 on robots with channels of their own."""

import networks
import numpy as np
import pytest
import sources
import torch
from exchanging import built, stored
from scipy.spatial.transform import Rotation

import rollyard
from rollyard import Channel, ChannelBlock, Embodiment, ImageBlock, Request, RollyardError
from rollyard.actors.policy_spec import PolicySpec
from rollyard.models.card import Port, Scale
from rollyard.models.sys1.channels import Codec
from rollyard.models.sys1.layers.channel_readout import ChannelReadout
from rollyard.models.sys1.learning.example import examples_of
from rollyard.models.sys1.learning.examples import Sys1Examples
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.sys1.policy import Sys1Policy
from rollyard.pipelines.evaluation.run_policies import require_drivers
from rollyard.pipelines.training.train import job_of
from rollyard.platform.core.scene import Gripper
from rollyard.platform.records.shard import Shard
from rollyard.platform.storage.store import Store

ROWS, FPS = 31, 50
ARM = {
    "position": {"key": "pose[0:3]", "unit": "m"},
    "rotation": {"key": "pose[3:7]", "form": "quat_wxyz"},
    "opening": {"key": "pose[7]", "closed": 0, "open": 0.1},
    "stroke": 0.1,
    "T_base_frame": [0, 0, 0, 1, 0, 0, 0],
    "T_tool_tcp": [0, 0, 0, 1, 0, 0, 0],
}


def two_arm_takes():
    """Fourteen joints move steadily. Only the picture tells in which direction."""
    made, random = sources.takes([ROWS] * 6, (32, 48)), np.random.default_rng(0)
    for index, take in enumerate(made):
        sign = (-1) ** index
        path = random.normal(size=14) + sign * 0.01 * np.arange(ROWS + 1)[:, None]
        take["state"], take["action"] = path[:-1], path[1:]
        take["front"][:] = 0
        take["front"][:, :16, :, 0 if sign > 0 else 2] = 255
    return made


def fitted(shards, out, steps):
    config = rollyard.TrainConfig(
        model="sys1", shards=shards, out=out, preset="debug", models={"sys1": {"width": 64}}
    )
    card = job_of(config).card
    examples = Sys1Examples([Shard.read(part) for part in Store(shards).parts()], card)
    card, random = examples.fitted(card), np.random.default_rng(0)
    torch.manual_seed(0)
    network = Sys1Learner(card)
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        networks.loss_of(network(examples.batch(card, random, 8, slice(None)))).backward()
        optimiser.step()
        schedule.step()
    return networks.checkpoint(card, network, out)


def decided(checkpoint, episode, frame, **more):
    now = episode.observation(frame)
    request = Request("r", "Do it.", 0, now, now.time, embodiment=episode.embodiment, **more)
    return Sys1Policy(checkpoint, Gripper(), "cpu", None).decide([request])[0]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    work = tmp_path_factory.mktemp("two-arms")
    stored(sources.replay_buffer(work / "a.zarr", two_arm_takes()), work / "episodes", fps=FPS)
    built(work / "shards", work / "episodes", image_size=32)
    fitted(work / "shards", work / "model", 200)
    return work


def test_a_record_holds_the_actions_that_followed_its_frame_at_their_own_rate(work):
    take, records = two_arm_takes()[0], rollyard.ShardDataset(work / "shards")
    for index, count in ((0, 20), (1, 20), (5, 5)):
        item, row = records[index], index * FPS // 10
        assert item["has_action"].sum() == count
        np.testing.assert_allclose(item["measured.vector"], take["state"][row], atol=1e-6)
        wanted = take["action"][row : row + count]
        np.testing.assert_allclose(item["target_actions"][:count], wanted, atol=1e-6)


def test_two_arms_learn_fourteen_joints_from_the_picture(work):
    episodes = rollyard.EpisodeStore(work / "episodes")
    for take, episode in zip(two_arm_takes(), episodes, strict=True):
        actions = decided(work / "model", episode, 7).plan.actions
        # Going the wrong way would be 0.16 off by the last of these, and staying 0.08.
        np.testing.assert_allclose(actions, take["action"][7:15], atol=0.04)
    assert len(decided(work / "model", episode, 7, lasts=0.4).plan.actions) == 0.4 * FPS


def test_the_library_takes_a_robots_numbers_and_names_a_misfit(work):
    take, model = two_arm_takes()[1], rollyard.Sys1.load(work / "model")
    views = [ImageBlock(take[name][0], name) for name in ("front", "wrist")]
    reply = model.decide(rollyard.Sys1Request([*views, ChannelBlock(take["state"][0])]))
    np.testing.assert_allclose(reply.plan.actions[:8], take["action"][:8], atol=0.04)
    with pytest.raises(RollyardError, match=r"3 numbers.*unnamed, with 14"):
        model.decide(rollyard.Sys1Request([*views, ChannelBlock([1, 2, 3])]))


def test_a_model_drives_no_robot_that_it_has_not_learned(work):
    spec = PolicySpec.parse(f"sys1:{work / 'model'}")
    robot = rollyard.EpisodeStore(work / "episodes")[0].embodiment
    require_drivers([spec], robot.model_copy(update={"name": "aloha"}), "G0")
    for change, words in (
        ({"state": (Channel(name="s", size=5),)}, "has not learned"),
        ({"rate": 25}, "at 50 Hz"),
        ({"cameras": ()}, "reads the cameras"),
    ):
        with pytest.raises(RollyardError, match=words):
            require_drivers([spec], robot.model_copy(update=change), "G0")


def test_two_poses_survive_the_codec_and_never_jump_in_it():
    arms = [Channel(name=x, size=7, kind="tcp_pose", arm=x) for x in ("left", "right")]
    grip = Channel(name="grip", kind="gripper", low=(0,), high=(1,))
    codec = Codec(Embodiment(name="two", state=arms, action=[arms[0], grip, arms[1]], rate=10))
    turns = Rotation.from_rotvec(np.linspace(0, 4 * np.pi, 200)[:, None] * (0.6, 0, 0.8))
    poses = np.column_stack([np.ones((200, 3)), turns.as_quat(canonical=True, scalar_first=True)])
    rows = codec.actions(np.column_stack([poses, np.full(200, 1.5), poses[::-1]]))
    assert np.abs(np.diff(rows, axis=0)).max() < 0.1 < np.abs(np.diff(poses, axis=0)).max()

    back = codec.plan(rows).actions
    for found, wanted in ((back[:, 3:7], turns), (back[:, 11:], turns[::-1])):
        assert Rotation.from_quat(found, scalar_first=True).approx_equal(wanted, 1e-6).all()
    assert (back[:, 7] == 1).all()


def test_of_two_ways_round_it_takes_one_and_not_their_mean():
    torch.manual_seed(0)
    unit = Scale(mean=(0,), spread=(1,))
    readout = ChannelReadout(Port(state=unit, action=unit, anchors=(None,), horizon=4), 16, 4, 1)
    optimiser, summary = torch.optim.Adam(readout.parameters(), 3e-3), torch.zeros(20, 32)
    ways = torch.tensor([1.0] * 12 + [-1.0] * 8)[:, None, None].expand(20, 4, 1)
    for _ in range(200):
        optimiser.zero_grad()
        readout.errors(summary, ways).mean().backward()
        optimiser.step()
    assert (readout.sample(summary[:1]) - 1).abs().max() < 0.2


@pytest.mark.parametrize("tilt", [0, 70])
def test_a_tilted_hand_is_learned_as_it_was_held_and_never_as_from_above(tilt, tmp_path):
    made = sources.takes([21] * 2, (32, 32))
    held = Rotation.from_euler("xy", [180, tilt], degrees=True)
    for take in made:
        places = (0.5, 0, 0.2) + np.arange(21)[:, None] * (0.01, 0, 0)
        take["pose"] = np.hstack([places, [[*held.as_quat(scalar_first=True), 0.1]] * 21])
    mapping = {"fps": 10, "arm": ARM, "action": [], "instruction": "Reach", "delay": 0}
    episodes = stored(sources.replay_buffer(tmp_path / "a.zarr", made), tmp_path / "e", mapping)
    built(tmp_path / "shards", tmp_path / "e")
    model = fitted(tmp_path / "shards", tmp_path / "model", 30)

    card = PolicySpec.parse(f"sys1:{model}").card
    (shard,) = map(Shard.read, Store(tmp_path / "shards").parts())
    assert any(each.path is not None for each in examples_of(shard, card)) == (tilt == 0)
    planned = Rotation.from_quat(decided(model, episodes[0], 4).plan.tcp[:, 3:], scalar_first=True)
    assert planned.approx_equal(held, 0.05).all()


@pytest.mark.slow
@pytest.mark.usefixtures("local_ray")
def test_two_arm_data_goes_through_import_build_and_train(tmp_path):
    source = sources.lerobot(tmp_path / "aloha", two_arm_takes(), fps=FPS)
    episodes, shards, model = (tmp_path / name for name in ("episodes", "shards", "model"))
    rollyard.import_(rollyard.ImportConfig(path=source, out=episodes))
    made = rollyard.build(rollyard.BuildConfig(stores=episodes, out=shards, general={"train": 8}))
    assert made.records["T"] == 6 * 6
    rollyard.train(rollyard.TrainConfig(model="sys1", shards=shards, out=model, preset="debug"))
    assert decided(model, rollyard.EpisodeStore(episodes)[0], 0).plan.actions.shape == (8, 14)
