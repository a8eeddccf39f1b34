"""What holds for every task that is made of skills."""

from collections import Counter
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import making
import mujoco
import networks
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from rollyard.models.judge.verdict import judged_outcome
from rollyard.platform.core.episode import EpisodeInfo
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.policy import Decision, Status
from rollyard.platform.core.stage import passed
from rollyard.platform.core.task import built_in_task, task_of
from rollyard.platform.core.world import Teacher
from rollyard.platform.records.build_plan import plan_build
from rollyard.platform.records.builder import add_episode, build_shard
from rollyard.platform.records.config import RecordConfig, Selection
from rollyard.platform.records.shard import Shard
from rollyard.platform.records.shard_layout import robots_of
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.rollout.suite import load_suite
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import build_family
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.skills.rivals import rivals_of
from rollyard.platform.skills.staged_task import StagedTask
from rollyard.platform.storage.episodes import Summary
from rollyard.platform.storage.part import Part, write_part
from rollyard.platform.worlds.mujoco.simulation import Simulation
from rollyard.platform.worlds.mujoco.world import BranchWorld

KINDS = [name for name in task_names() if isinstance(built_in_task(name), StagedTask)]
every_task = pytest.mark.parametrize("kind", KINDS)
SHORT = {"tidy": {"objects": (3, 3)}}


def variants(kind, *names, split="train"):
    config = SceneConfig(task={"kind": kind} | SHORT.get(kind, {}), split=split)
    return CaseList((config,), "test", variants=names).cases(Catalogue(), range(len(names)))


@cache
def taught(kind):
    """The teacher's episodes of one scene: as it is asked for, and with the referents swapped."""
    return [making.run(case) for case in variants(kind, "base", "other_target")]


def touching(episode):
    """The pairs of objects that MuJoCo finds in contact in the last frame. The robot is None."""
    simulation = Simulation(episode.info.case, Catalogue())
    simulation.show(episode.truth.integration_state[-1])
    model, data = simulation.model, simulation.data
    mujoco.mj_collision(model, data)
    names = {body: index for index, body in enumerate(simulation.object_bodies)} | {0: "table"}
    return {frozenset(map(names.get, pair)) for pair in model.geom_bodyid[data.contact.geom]}


def distance(episode, one, other):
    return np.linalg.norm(np.subtract(*episode.truth.object_poses[-1, [one, other], :2]))


def test_the_round_peg_does_not_swivel_out_of_the_teachers_fingers():
    cases = CaseList((SceneConfig(task="insert"),), "test").cases(Catalogue(), range(60))
    round_ones = [x for x in cases if any(y.asset == "round peg" for y in x.scene.objects)]
    assert len(round_ones) >= 8 and all(making.run(x).info.success for x in round_ones)


@every_task
def test_the_teacher_passes_each_stage_in_its_order(kind):
    episode = taught(kind)[0]
    case = episode.info.case
    flags = passed(task_of(case).stages(case), case, episode.measured, episode.truth)
    assert episode.info.success and flags[-1].all()
    assert episode.progress[0] == 0 and episode.progress[-1] == 1
    assert (np.diff(flags.argmax(axis=0)) >= 0).all()
    assert not any(None in pair for pair in touching(episode))
    assert EpisodeInfo.model_validate_json(episode.info.model_dump_json()) == episode.info


@every_task
def test_a_judge_is_also_taught_the_requests_that_were_not_made(kind):
    """The teacher is given a rival request, and its episode is then read as one of the first."""
    case = (episode := taught(kind)[0]).info.case
    marks, rivals = task_of(case).marks(episode), [*rivals_of(case)]
    assert marks.subjects == (case.subject_words, *(each.subject_words for each in rivals))
    assert rivals and {*marks.done[-1]} - {*marks.done[0]} == {case.subject_words}

    for rival in rivals:
        (new,) = {*rival.goals[0].referents} - {*case.goals[0].referents}
        thing, words = case.scene.objects[new], rival.subject_words
        assert thing.description in words and thing.description not in case.subject_words

    if kind in ("place", "insert", "carry"):
        other = making.run(rivals[-1])
        told = replace(other, info=other.info.model_copy(update={"case": case}))
        assert task_of(case).marks(told).done[-1] == (rivals[-1].subject_words,)


@pytest.mark.parametrize(
    ("asked", "in_full"),
    [
        ("Put the ball on the tray", "Put the red ball on the blue tray"),
        ("The red thing goes on the blue tray", "The red ball goes on the blue tray"),
        ("Move the ball bearing by the orange", "Move the orange ball bearing by the green orange"),
        (
            "Take the orange object, not the balloon",
            "Take the orange ball bearing, not the balloon",
        ),
        (r"Stack the a\1 (new) on the green thing", r"Stack the a\1 (new) on the green orange"),
    ],
)
def test_a_judge_is_told_the_colour_and_the_noun_of_each_object(asked, in_full):
    case = taught("place")[0].info.case
    things = [("red", "ball"), ("orange", "ball_bearing"), ("green", "orange"), ("blue", "tray")]
    objects = [
        case.subject.model_copy(update={"colour": colour, "asset": asset})
        for colour, asset in [*things, (None, r"a\1 (new)")]
    ]
    scene = case.scene.model_copy(update={"objects": objects})
    goal = case.goals[0].model_copy(update={"instruction": asked})
    assert case.model_copy(update={"scene": scene, "goals": (goal,)}).subject_words == in_full


def test_a_success_looks_as_its_words_say():
    tray, load, spot = (carried := taught("carry")[0]).info.case.goals[0].referents
    assert distance(carried, tray, spot) < 0.04 and frozenset((tray, load)) in touching(carried)

    baton = (passed_on := taught("handover")[0]).info.case.goals[0].referents[0]
    in_both = passed_on.truth.held_by[:, :, baton].all(axis=1)
    assert in_both.any() and passed_on.truth.object_poses[in_both, baton, 2].min() > 0.04

    for kind in ("place", "sweep", "handover"):
        *things, where = (episode := taught(kind)[0]).info.case.goals[0].referents
        assert all(distance(episode, each, where) < 0.06 for each in things)

    bottom, middle, top = (tower := taught("stack")[0]).info.case.goals[0].referents
    assert {*map(frozenset, [("table", bottom), (bottom, middle), (middle, top)])} < touching(tower)

    first, second, *bins = (tidied := taught("tidy")[0]).info.case.goals[0].referents
    assert distance(tidied, first, bins[0]) < 0.06 and distance(tidied, second, bins[1]) < 0.06

    peg, socket = (seated := taught("insert")[0]).info.case.goals[0].referents
    axis = Rotation.from_quat(seated.truth.object_poses[-1, peg, 3:], scalar_first=True)
    assert frozenset((peg, socket)) in touching(seated)
    assert 15 < np.degrees(np.arccos(axis.as_matrix()[2, 2])) < 41

    (drawer,) = (case := (slid := taught("drawer")[0]).info.case).goals[0].referents
    before, after = np.abs(slid.truth.object_poses[[0, -1], drawer, 1])  # the cabinet is at a side
    assert before - after == pytest.approx(0.09 if case.details["open"] else -0.09, abs=0.01)


@every_task
def test_doing_nothing_and_doing_the_other_thing_both_fail(kind):
    asked, other = taught(kind)
    case = asked.info.case
    assert other.info.success and other.info.case.scene == case.scene
    assert task_of(case).score(case, other.measured, other.truth) != "success"

    claims = SimpleNamespace(decide=lambda requests: [Decision(Status.COMPLETE)] * len(requests))
    idle = making.run(case, claims)
    assert not idle.info.success and not idle.progress.any()


@every_task
@pytest.mark.parametrize("share", [0.45, 1])
def test_the_teacher_takes_over_from_a_wrong_start(kind, share):
    asked, wrong = taught(kind)
    world = BranchWorld(Catalogue(), wrong)
    world.frame = round(share * (len(wrong) - 1))
    case = asked.info.case
    longer = case.model_copy(update={"time_limit": 2 * case.time_limit})
    assert roll_out_one(Teacher(world), "teacher", world, longer).info.success


@pytest.mark.parametrize(("kind", "doubt"), [("carry", 0.01), ("sweep", 0.006), ("insert", 0.002)])
def test_the_mean_of_the_teachers_plans_across_a_learners_doubt_succeeds(kind, doubt, monkeypatch):
    teach, shifts = StagedTask.teach, doubt * np.vstack([np.eye(2, 7), -np.eye(2, 7)])

    def blurred(task, request, truth):
        own, loose = teach(task, request, truth), ~truth.held[:, None] | (kind != "insert")
        guesses = [replace(truth, object_poses=truth.object_poses + x * loose) for x in shifts]
        plans = [plan for each in guesses if (plan := teach(task, request, each).plan)]
        if not (own.plan and plans):
            return own
        tcp = own.plan.tcp.copy()
        tcp[..., :3] = np.mean([each.tcp[..., :3] for each in plans], axis=0)
        gripper = np.quantile([each.gripper for each in plans], 0.5, axis=0, method="lower")
        return replace(own, plan=replace(own.plan, tcp=tcp, gripper=gripper))

    monkeypatch.setattr(StagedTask, "teach", blurred)
    assert making.run(*variants(kind, "base")).info.success


def inserted_by_a_misled_teacher(count, error, monkeypatch):
    teach = StagedTask.teach

    def misled(task, request, truth):
        poses = truth.object_poses.copy()
        poses[truth.case.goals[0].referents[1], 1] += error
        return teach(task, request, replace(truth, object_poses=poses))

    monkeypatch.setattr(StagedTask, "teach", misled)
    return [*map(making.run, making.cases(count, task={"kind": "insert", "time_limit": 20}))]


def test_a_peg_that_lands_on_the_rim_is_often_felt_into_the_hole(monkeypatch):
    """The play is 1 mm. Without the circles, none of these goes in."""
    episodes = inserted_by_a_misled_teacher(24, 0.003, monkeypatch)
    assert sum(each.info.success for each in episodes) >= 6


def test_a_peg_that_stays_on_the_rim_is_lifted_for_another_try(monkeypatch):
    for episode in inserted_by_a_misled_teacher(3, 0.008, monkeypatch):
        phases = [each.phase for each in episode.info.rounds]
        assert phases[phases.index("insert") :].count("recover") >= 2


@pytest.mark.parametrize("kind", ["place", "handover"])
def test_noise_pushes_the_hand_to_the_end_and_the_teacher_recovers(kind):
    noisy = {"kind": kind, "noise": 0.008}
    (case,), (quiet,) = (making.cases(1, task=x) for x in (noisy, {"kind": kind}))
    pushed, plain = making.run(case), making.run(quiet)
    assert case.scene == quiet.scene and pushed.info.success
    assert case.disturbances[-1].time >= case.time_limit - 1.7
    assert np.abs(pushed.measured.tcp[:30] - plain.measured.tcp[:30])[..., :3].max() > 0.003

    some = making.cases(40, task=noisy | {"noise_share": 0.5})
    assert 10 <= sum(bool(each.disturbances) for each in some) <= 30


def test_a_piece_that_was_lifted_was_not_swept():
    episode = taught("sweep")[0]
    case, poses = episode.info.case, episode.truth.object_poses.copy()
    poses[5, case.goals[0].referents[0], 2] += 0.02
    truth = replace(episode.truth, object_poses=poses)
    assert task_of(case).score(case, episode.measured, truth) == "lifted"


@every_task
def test_splits_share_no_wording_style_or_layout(kind):
    wordings = Counter(x for each in built_in_task(kind).wordings.values() for x in each)
    assert len(wordings) >= 15 and max(wordings.values()) == 1

    seen = []
    for split in ("train", "dev", "test"):
        base, reworded = variants(kind, "base", "reworded", split=split)
        assert base.goals[0].referents == reworded.goals[0].referents
        assert base.goals[0].instruction != reworded.goals[0].instruction
        seen += {base.scene.layout, *(x.asset for x in base.scene.objects)} - {"cabinet"}
    assert len(seen) == len(set(seen))


@every_task
def test_a_users_objects_are_on_the_table(kind):
    names = ("cube", "can", "pawn", "brick")
    catalogue = Catalogue(replace(build_family(name), name=f"my_{name}") for name in names)
    (case,) = making.cases(1, catalogue, {"kind": kind})
    loose = [each.asset for each in case.scene.objects if not each.assembly]
    assert loose and all(name.startswith("my_") for name in loose)


def test_the_suites_of_several_tasks_join():
    tasks = [SceneConfig(task=kind).task for kind in KINDS]
    assert {each.task.kind for each in load_suite("study", tasks).conditions} == set(KINDS)


@every_task
def test_every_round_gives_records(kind):
    episode, rows, counts = taught(kind)[0], [], Counter()
    blank = np.ones((len(episode), 2, 2, 3), np.uint8)
    views = {"front": SimpleNamespace(times=episode.times, frames=blank)}
    packer = SimpleNamespace(counts=counts, add_episode=lambda *row: rows.append(row))
    config = RecordConfig(replay_share=1)
    add_episode(packer, replace(episode, views=views), Catalogue(), config, 99)

    ((_, records, clips),) = rows
    paths = [each for each in records if each.kind == "T"]
    assert counts == {"checked.replay": 1} and len(paths) == len(episode.info.rounds)
    assert len(records) >= 3 * len(paths)
    early, late = ([clips[at].target in each for each in clips[at].raised] for at in (0, -1))
    assert not any(early) and all(late)
    (first,) = (each for each in paths[0].targets.objects if each.role == "target")
    stage = task_of(case := episode.info.case).stages(case)[0]
    assert first.description == case.scene.objects[stage.object].description
    partners = [i for i, x in enumerate(paths[0].targets.objects) if x.role == "partner"]
    assert partners == [stage.destination] * (kind != "drawer")

    if case.embodiment.hands > 1:
        assert {x.targets.plan.tcp.shape for x in paths if x.targets.tcp} == {(8, 2, 7)}


class Agreeable(torch.nn.Linear):
    """A judge that sees success in every frame."""

    def logits(self, views, target):
        return torch.ones(len(views), 2)


def test_a_judge_scores_only_a_task_that_it_has_seen_won_and_lost(tmp_path):
    placed, stacked = taught("place")[0], taught("stack")[0]
    lost = placed.info.model_copy(update={"outcome": "failed"})
    summaries = [Summary.of(info, 9) for info in (placed.info, lost, stacked.info)]
    judge = Agreeable(1, 1)
    judge.judged = robots_of([(tmp_path, 0, each) for each in summaries], False).judged

    for episode, outcome in ((placed, "success"), (stacked, "unjudged")):
        views = {"front": np.zeros((2, 2, 3), np.uint8)}
        seen = [replace(episode.observation(frame), views=views) for frame in range(len(episode))]
        assert judged_outcome(judge, episode.info.case, seen) == outcome


def test_a_store_of_several_tasks_builds_whole_and_gives_sys1_a_loss(tmp_path):
    cases = [making.cases(1, task={"kind": x}, image_size=48)[0] for x in ("sweep", "insert")]
    store = making.store_of(tmp_path / "episodes", [making.run(x, draw=True) for x in cases])
    config = RecordConfig(general={"train": 4})
    plan = plan_build([store], Selection(), config, ())
    made = [build_shard(units, config, 48) for units in plan.shards]
    assert not plan.filtered and not [x for each in made for x in each.counts if "filtered" in x]

    commits = [write_part(tmp_path, range(1), each) for each in made]
    _, network, batch = networks.prepared("sys1", [Shard.read(Part(tmp_path, x)) for x in commits])
    assert torch.isfinite(networks.loss_of(network(batch(16))))
