import shutil

import environments_of_users
import gymnasium
import numpy as np
import psutil
import pytest
import yaml
from environments_of_users import Chunks, Mixing, TooWide, plain_loop

from rollyard import RollyardError
from rollyard.actors.environments.environment import Opening
from rollyard.actors.environments.names import environment_of
from rollyard.platform.core.world import Teacher
from rollyard.platform.policies.acting import Acting
from rollyard.platform.policies.reply import ask_of
from rollyard.platform.rollout.loop import Lane, roll_out, roll_out_one
from rollyard.platform.rollout.rules import Rules

LINE = "gym:environments_of_users:Line-v0"


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worlds = []

    def open_(name=LINE, stream="evaluate", **config):
        (tmp_path / "env.yaml").write_text(yaml.safe_dump(config))
        environment = environment_of(f"{name}#env.yaml")
        worlds.append(environment.open(Opening(None, "osmesa", "cpu")))
        return worlds[-1], environment.seeded_cases(stream, 5, "test").cases(None, range(3))

    yield open_
    for world in worlds:
        world.close()


def acted(policy, world, cases):
    return roll_out([Lane(world, ask_of(Acting(policy)))], "mine", cases, 1, Rules())


def test_a_dict_observation_becomes_named_channels_and_a_camera_of_its_own_shape(opened):
    robot = opened("gym:own_environment:Delivery-v0")[0].embodiment

    assert [(x.name, x.size) for x in robot.state] == [("hand.holding", 1), ("hand.position", 2)]
    assert [(x.name, x.height, x.width) for x in robot.cameras] == [("camera", 48, 64)]
    assert (robot.action[0].low, robot.rate) == ((-1, -1, -1), 20)


def test_a_config_may_run_only_some_tasks(opened):
    tasks = {name: {"instruction": f"Go {name}."} for name in ("near", "far", "back")}
    cases = opened(tasks=tasks, only=["back", "near"])[1]
    assert [(each.task, each.seed) for each in cases] == [("back", 5), ("near", 5), ("back", 6)]
    with pytest.raises(RollyardError, match="Did you mean 'near'"):
        opened(tasks=tasks, only=["naer"])


def test_numbers_that_stand_in_for_a_picture_are_privileged_unless_the_config_claims_them(opened):
    assert not opened()[0].embodiment.state

    world, cases = opened(state=[{"name": "at", "size": 1}], teacher="expert")
    episode = roll_out_one(Teacher(world), "teacher", world, cases[0])
    assert np.array_equal(episode.measured.vector, episode.channels["observation"][:, :1])
    assert episode.channels["observation"][0, 1] == np.random.default_rng(5).uniform(0.5, 1.5)


@pytest.mark.parametrize(
    ("stream", "looks", "steps"),
    [
        ("collect", False, range(0, 25, 2)),
        ("evaluate", False, range(0, 25, 4)),
        ("evaluate", True, range(0, 25, 3)),  # evenly between the ends of chunks of 6
    ],
)
def test_only_frames_that_are_read_or_kept_are_drawn(opened, stream, looks, steps):
    world, cases = opened(stream=stream, teacher="expert")
    world.drawing = "for_policy" if looks else "for_record"
    episode = roll_out_one(Chunks() if looks else Teacher(world), "mine", world, cases[0])

    view = episode.views["render"]
    assert view.times == pytest.approx(np.array(steps) / 40)
    assert view.frames.shape[1:] == (96, 160, 3)
    assert view.frames[:, 0, 0, 0].tolist() == list(range(1, len(steps) + 1))


def test_a_dict_action_reaches_the_environment_as_it_was_returned(opened):
    world, cases = opened("gym:environments_of_users:Mixer-v0")
    returns = [each.info.figures["return"] for each in acted(Mixing(), world, cases)]

    assert returns == [plain_loop(gymnasium.make("Mixer-v0"), Mixing(), x)[1] for x in (5, 6, 7)]


def test_an_action_of_the_wrong_size_is_named(opened):
    world, cases = opened()
    (episode,) = acted(TooWide(), world, cases[:1])

    assert episode.info.outcome == "malformed"
    assert "a chunk [H, 1], not array([0., 0.])" in episode.conduct.detail


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raises", r"raised ValueError: the cable snapped \(at .*environments_of_users.py:\d+"),
        ("dies", r"ended by SIGABRT, in File .*environments_of_users.py"),
        ("hangs", r"gave no answer in 1.1 s, in File .*environments_of_users.py.*raise `timeout`"),
        ("shape", r"of shape \(3,\), where its space says float64 of shape \(2,\)"),
    ],
)
def test_a_faulty_environment_is_explained_and_leaves_no_process(opened, fault, words):
    before = {*psutil.Process().children()}
    world, cases = opened(
        arguments={"fault": fault},
        teacher="expert",
        cameras={},
        timeout=0.1 if fault == "hangs" else 60,
    )
    first = world.reset({0: cases[0]})[0]

    with pytest.raises(RollyardError, match=words):
        world.step({0: [first.commanded]})
    assert {*psutil.Process().children()} <= before


@pytest.mark.parametrize(
    ("name", "config", "words"),
    [
        ("gym:", {}, "Name the environment"),
        ("gym:Nothing-v0", {}, "Write gym:MODULE:ID"),
        ("gym:nowhere:Line-v0", {}, "No module named 'nowhere'.*or put it in"),
        ("gym:CartPole-v1", {}, r"action is Discrete\(2\), and only Box and Dict"),
        ("metaworld:reech", {}, "reach-v3"),
        ("pusht:easy", {}, "Write pusht"),
        (LINE, {"sucess": "done"}, "sucess.*success"),
        (LINE, {"python": "/no/python"}, "no such program"),
        (LINE, {"arguments": {"colour": 1}}, "unexpected keyword argument 'colour'"),
        (LINE, {"cameras": {"top": "pixels"}}, "image 'pixels'"),
        (LINE, {"state": [{"name": "at", "size": 3}]}, "reaches past the 2 numbers"),
        (LINE, {"action": [{"name": "move", "size": 2}]}, "hold 2 numbers.*takes 1"),
        (LINE, {"teacher": "oracle"}, "no method 'oracle'"),
    ],
)
def test_a_bad_name_or_config_is_refused_before_any_rollout(opened, name, config, words):
    with pytest.raises(RollyardError, match=words):
        opened(name, **config)


def test_an_edit_of_the_module_or_the_config_makes_other_cases(opened, tmp_path):
    module = shutil.copy(environments_of_users.__file__, tmp_path / "mine.py")
    first = opened("gym:mine:Mixer-v0")[1]

    assert opened("gym:mine:Mixer-v0", timeout=5)[1] == first
    assert opened("gym:mine:Mixer-v0", step_limit=2)[1][0].id != first[0].id
    module.write_text(module.read_text() + "\n# edited\n")
    assert opened("gym:mine:Mixer-v0")[1][0].id != first[0].id
