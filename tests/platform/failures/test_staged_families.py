"""Every family in every task, against a second reading of the stored poses and contacts."""

from collections import Counter
from dataclasses import replace
from functools import cache

import making
import numpy as np
import pytest
from failures import failures_of, write_sources
from second_reading import SecondReading

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.task import task_of
from rollyard.platform.failures.choice import replay_job
from rollyard.platform.failures.config import ReplayConfig
from rollyard.platform.failures.staged.source import Change, Source
from rollyard.platform.failures.staged.sources import FAMILIES
from rollyard.platform.records.quality import reproduces
from rollyard.platform.rollout.diagnosis.reading import Reading
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.worlds.mujoco.simulation import is_plausible

SHORT = {"tidy": {"objects": (3, 3)}, "pick": making.PLAIN}
# Those that only this task has, and at least four in all.
WANTED = {
    "pick": ["offset", "no_close", "slip", "stall"],
    "place": ["boundary", "drop", "early_release", "wrong_destination"],
    "stack": ["topple", "wrong_order", "moved_target", "off_mark"],
    "sweep": ["offset", "off_mark", "wrong_object", "wrong_destination"],
    "drawer": ["offset", "early_close", "drop", "wrong_object", "falls_short"],
    "insert": ["topple", "drop", "off_mark", "wrong_destination"],
    "tidy": ["no_close", "drop", "wrong_destination", "stall"],
    "handover": ["late_arm", "slip", "wrong_object", "early_release"],
    "carry": ["late_arm", "no_close", "drop", "off_mark"],
}
every_task = pytest.mark.parametrize("kind", task_names())


@cache
def taught(kind):
    return [making.run(x) for x in making.cases(3, task={"kind": kind} | SHORT.get(kind, {}))]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    @cache
    def of(kind):
        store = making.store_of(tmp_path_factory.mktemp(kind), taught(kind))
        return {name: each for name, each, _ in failures_of(store.root, 1, WANTED[kind])}

    return of


def test_the_sample_holds_every_family_but_one_that_pick_tests():
    assert {*FAMILIES} - {x for each in WANTED.values() for x in each} == {"wrong_yaw"}


@every_task
def test_a_replay_with_no_change_equals_its_source(kind):
    episode = taught(kind)[0]
    replay = Source(episode, task_of(episode.info.case), Catalogue(), 0.02).run(Change())
    assert (replay.start_frame, replay.outcome) == (0, "success")
    np.testing.assert_array_equal(replay.truth.integration_state, episode.truth.integration_state)
    np.testing.assert_array_equal(replay.measured.tcp, episode.measured.tcp)


@every_task
def test_each_label_is_what_a_second_reading_finds(kind, made):
    assert {*made(kind)} == {*WANTED[kind]}
    for family, episodes in made(kind).items():
        failure = episodes[0]
        case = failure.info.case
        assert task_of(case).score(case, failure.measured, failure.truth) != "success"
        assert failure.progress[-1] < 1 and reproduces(failure, Catalogue())
        assert not SecondReading(failure).problems(), (family, failure.info.failure)


@pytest.mark.parametrize(
    ("kind", "family", "words"),
    [
        (
            "carry",
            "late_arm",
            "The left gripper lifted the orange tray while the right gripper stayed lower.",
        ),
        (
            "drawer",
            "offset",
            "The gripper closed 4 cm short of and 2 cm to the right of the handle",
        ),
        ("tidy", "off_mark", "The orange duck never came to rest"),
    ],
    ids=["both hold", "shut on the cabinet", "rocking in the bin"],
)
def test_contact_that_misleads_does_not_move_a_label(kind, family, words, tmp_path):
    write_sources(tmp_path / "sources", kind, "dev", 8)
    count = {"carry": 10, "tidy": 18}.get(kind, 4)
    ((_, replays, _),) = failures_of(tmp_path / "sources", count, [family], corrections=False)
    failures = [each for each in replays if each.info.failed]
    assert any(each.info.failure.explanation.startswith(words) for each in failures)
    assert not [x for each in failures for x in SecondReading(each).problems()]


def test_a_slide_that_falls_short_ends_near_its_goal_with_the_hand_gone(made):
    failure = made("drawer")["falls_short"][0]
    drawer = failure.info.case.goals[0].referents[0]
    source = next(x for x in taught("drawer") if x.info.id == failure.info.source)
    ours, wanted = (
        np.linalg.norm(np.subtract(*x.truth.object_poses[[-1, 0], drawer, :3]))
        for x in (failure, source)
    )
    assert 0.003 < wanted - ours < 0.055 and not failure.truth.held[-1].any()
    assert failure.executed.gripper.tolist() == source.executed.gripper.tolist()


@pytest.mark.parametrize("fingers_meet", [False, True])
def test_what_slides_in_the_fingers_is_still_held_unless_they_meet(fingers_meet):
    (case,) = making.cases(1, task={"kind": "insert"})
    episode = making.run(case)
    peg, held = case.goals[0].referents[0], episode.truth.held.copy()
    sliding = np.flatnonzero(held[:, peg])[12:22]
    held[sliding], widths = False, episode.measured.gripper.copy()
    if fingers_meet:
        widths[sliding] = 0
    truth, measured = replace(episode.truth, held=held), replace(episode.measured, gripper=widths)
    read = Reading(replace(episode, truth=truth, measured=measured), task_of(case).stages(case))
    assert (read.held[sliding, peg] != fingers_meet).all()


@every_task
def test_a_correction_is_its_failure_and_then_a_success(kind, made):
    pairs = [
        (each[0], each[1]) for each in made(kind).values() if each[1:] and each[1].info.correction
    ]
    assert len(pairs) >= 3
    for failure, correction in pairs:
        info, same = correction.info, slice(correction.info.correction.frame + 1)
        assert info.correction.of == failure.info.id and info.case == failure.info.case
        assert info.failure.frame <= info.correction.frame == info.rounds[0].frame
        np.testing.assert_array_equal(*(x.truth.object_poses[same] for x in (failure, correction)))
        assert (
            task_of(info.case).score(info.case, correction.measured, correction.truth) == "success"
        )
        assert reproduces(correction, Catalogue())


@pytest.mark.parametrize(
    "planted", [{"time": 99.0}, {"explanation": "The gripper closed 9 cm below it."}]
)
def test_the_second_reading_notices_a_wrong_label(planted, made):
    failure = made("pick")["offset"][0]
    info = failure.info.model_copy(
        update={"failure": failure.info.failure.model_copy(update=planted)}
    )
    assert SecondReading(replace(failure, info=info)).problems()


def test_an_object_that_is_shot_away_is_no_failure():
    truth = taught("place")[0].truth
    poses = truth.object_poses.copy()
    poses[9:, 0, 2] += 2
    assert is_plausible(truth) and not is_plausible(replace(truth, object_poses=poses))


def test_each_family_goes_to_the_tasks_that_it_fits(tmp_path):
    store = making.store_of(tmp_path / "mixed", [taught(x)[1] for x in ("sweep", "carry", "stack")])
    summaries = EpisodeStore(store.root).summaries()
    job = replay_job(store.root, summaries, ReplayConfig(), "osmesa")
    assert (job.by_family["late_arm"], job.by_family["wrong_order"]) == ((1,), (2,))
    assert job.by_family["stall"] == (0, 1, 2) and 0 not in job.by_family["no_close"]
    with pytest.raises(RollyardError, match="family for these episodes"):
        replay_job(store.root, summaries[:1], ReplayConfig(mix={"late_arm": 1}), "osmesa")


def test_a_failure_is_the_same_with_its_correction_and_without(store):
    alone, both = (
        making.replayer(store.root, mix={"slip": 1}, corrections=x).make(0, Counter())
        for x in (False, True)
    )
    assert [x.info for x in alone] == [both[0].info]
    frames, frame = [x.views["front"].frames for x in both], both[1].info.correction.frame
    assert len(frames[1]) == len(both[1])
    np.testing.assert_array_equal(frames[0][: frame + 1], frames[1][: frame + 1])
    assert np.abs(frames[1][frame + 1].astype(int) - frames[1][frame]).mean() < 8
