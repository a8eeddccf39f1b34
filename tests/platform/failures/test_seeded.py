from dataclasses import replace
from pathlib import Path

import making
import numpy as np
import own_robot
import pytest
import yaml
from own_environment import Courier, Delivery

import rollyard
from rollyard.actors.environments.environment import Opening
from rollyard.actors.environments.names import environment_of
from rollyard.platform.core.world import Teacher
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.seeded.families import usual_mix
from rollyard.platform.failures.seeded.replayer import SeedJob, changeable_channels
from rollyard.platform.policies.acting import Acting
from rollyard.platform.policies.reply import Trusted, ask_of
from rollyard.platform.rollout.loop import Lane, roll_out
from rollyard.platform.rollout.rules import Rules
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part

DELIVERY = "gym:own_environment:Delivery-v0"
CHANNELS = [{"name": "move", "size": 2, "meaning": "delta"}, {"name": "grip", "kind": "gripper"}]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def collected(name, policy=None, **config):
    if config:
        Path("env.yaml").write_text(yaml.safe_dump(config))
    environment = environment_of(f"{name}#env.yaml" if config else name)
    world = environment.open(Opening(None, "osmesa", "cpu"))
    ask = ask_of(Acting(policy) if policy else Trusted(Teacher(world)))
    cases = environment.seeded_cases("collect", 0, "train").cases(None, range(8))
    episodes = roll_out(
        [Lane(world, ask, environment=environment.replays_as)], "mine", cases, 1, Rules()
    )
    return world, [each for each in episodes if each.info.success]


def perturbed(world, episodes, count, out="failures", **settings):
    store = making.store_of(Path(f"{out}-sources").absolute(), episodes)
    config = ReplayConfig(mix=usual_mix(changeable_channels(world.embodiment)), **settings)
    job = SeedJob(store.root, tuple(range(len(episodes))), config, "osmesa", lambda: world)
    with open_output(root := Path(out).absolute(), making.manifest(root)) as output:
        output.commit(write_part(root, range(count), job.start().produce(range(count))))
        output.finish()
    return list(rollyard.EpisodeStore(root))


def test_each_failure_fails_in_a_plain_loop_even_if_the_robot_waits():
    world, sources = collected(DELIVERY, Courier(), action=CHANNELS)
    replays, by_id = perturbed(world, sources, 24), {each.info.id: each for each in sources}

    families = {each.info.perturbation.family for each in replays if each.info.failed}
    assert families >= {
        "offset",
        "noise",
        "undershoot",
        "freeze",
        "gripper_stuck",
        "gripper_reverts",
    }
    for replay in replays:
        env, actions, change = Delivery(), replay.executed.vector[1:], replay.info.perturbation
        env.reset(seed=replay.info.case.seed)
        waiting = [actions[-1] * [0, 0, 1]] * (20 - len(actions))
        succeeds = any(env.step(each)[2] for each in [*actions, *waiting])
        assert replay.info.success == succeeds != change.verified
        assert np.abs(actions).max() <= 1

        source, same = by_id[change.source], change.start_frame + 1
        assert np.array_equal(
            replay.views["camera"].frames[:same], source.views["camera"].frames[:same]
        )
        assert not np.array_equal(replay.executed.vector[same], source.executed.vector[same])


def test_a_users_own_world_is_perturbed_through_the_interface():
    replays = perturbed(*collected("own_robot:Reach"), 6)
    failures = [each for each in replays if each.info.failed]

    assert len(failures) == 6
    for each in failures:
        random = np.random.default_rng(each.info.case.seed)
        dots = own_robot.along(random.uniform((1.7, -1.6, 0.6, 0.5), (2.5, -0.5, 1.4, 1.6)))
        assert min(abs(own_robot.along(x) - dots).max() for x in each.measured.vector) >= 0.04


def test_an_environment_with_chance_of_its_own_is_said_not_to_replay():
    line = "gym:environments_of_users:Line-v0"
    world, sources = collected(line, teacher="expert", arguments={"fault": "unseeded"})

    with pytest.raises(rollyard.RollyardError, match=r"does not replay exactly.*differs at step 0"):
        perturbed(world, sources, 1)


def test_actions_that_the_store_has_widened_still_replay():
    world, sources = collected("gym:environments_of_users:Line-v0", teacher="expert")
    wide = [replace(x.executed, vector=x.executed.vector.astype(float)) for x in sources]
    widened = [replace(x, executed=y) for x, y in zip(sources, wide, strict=True)]

    for one, two in zip(
        perturbed(world, sources, 3), perturbed(world, widened, 3, "b"), strict=True
    ):
        assert np.array_equal(one.channels["observation"], two.channels["observation"])


@pytest.mark.parametrize("name", ["trap:World", "gym:trap:Trap-v0", "pusht#trap.yaml"])
def test_a_store_never_chooses_the_code_that_runs(name):
    Path("trap.py").write_text("open('sprung', 'w')")
    episode = collected("own_robot:Reach")[1][0]
    forged = replace(episode, info=episode.info.model_copy(update={"simulator": name}))
    store = making.store_of(Path("forged").absolute(), [forged])

    with pytest.raises(rollyard.RollyardError, match="Give that environment again as --env"):
        rollyard.perturb(rollyard.PerturbConfig(store=store.root, out="out"))
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env": DELIVERY}, "other tasks, channels or cameras"),
        ({"env": "own_robot:Reach", "mix": {"slip": 1}}, "family for these episodes"),
        ({"env": "own_robot:Reach", "offset": (0.01, 0.02)}, "Leave --offset out"),
    ],
)
def test_settings_that_do_not_fit_the_episodes_are_refused(settings, words):
    store = making.store_of(Path("reach").absolute(), collected("own_robot:Reach")[1])

    with pytest.raises(rollyard.RollyardError, match=words):
        rollyard.perturb(rollyard.PerturbConfig(store=store.root, out="out", **settings))


def test_a_failure_is_timed_by_its_departure_and_the_worlds_teacher_corrects_it():
    world, sources = collected("own_robot:Reach")
    episodes = perturbed(world, sources, 6, corrections=True)
    by_id = {each.info.id: each for each in [*sources, *episodes]}

    for replay in (each for each in episodes if each.info.failed):
        frame, source = replay.info.failure.frame, by_id[replay.info.source].measured.vector
        assert frame > replay.info.perturbation.start_frame
        assert not np.array_equal(
            replay.measured.vector[frame], source[min(frame, len(source) - 1)]
        )

    corrections = [each for each in episodes if each.info.correction]
    assert len(corrections) >= 4
    for each in corrections:
        same, failed = slice(each.info.correction.frame + 1), by_id[each.info.correction.of]
        np.testing.assert_array_equal(each.measured.vector[same], failed.measured.vector[same])
        random = np.random.default_rng(each.info.case.seed)
        dots = own_robot.along(random.uniform((1.7, -1.6, 0.6, 0.5), (2.5, -0.5, 1.4, 1.6)))
        assert abs(own_robot.along(each.measured.vector[-1]) - dots).max() < 0.04
