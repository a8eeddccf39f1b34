from collections import defaultdict
from dataclasses import replace

import making
import numpy as np
import pytest

from rollyard import Decision, Plan, Status


def test_targets_are_the_measured_future_on_the_grid_of_the_plans_start(built):
    recorded = [(e, r) for e, r in built.records("T") if r.provenance.teacher == "recording"]
    assert len(recorded) > 200
    for episode, record in recorded:
        assert record.inputs.plan_start == record.inputs.observed_until + episode.info.case.delay
        if record.targets.mask.path:
            grid = record.inputs.plan_start + np.linspace(0.1, 0.8, 8)
            expected = [
                np.interp(grid, episode.times, episode.measured.tcp[:, 0, i]) for i in range(3)
            ]
            np.testing.assert_allclose(np.array(record.targets.tcp)[:, :3].T, expected, atol=1e-9)
            assert set(record.targets.gripper) <= {0, 0.1}


def test_inputs_hold_nothing_from_later_and_no_id_or_split(built):
    for episode, record in built.records("T") + built.records("B"):
        inputs = record.inputs
        assert episode.times[inputs.frame] == inputs.observed_until
        assert all(step.time < inputs.observed_until for step in inputs.history)
        text = inputs.model_dump_json()
        assert not any(each in text for each in (episode.info.id, episode.info.case.id, '"train"'))


def test_failed_motion_is_never_a_target(built):
    corrections = [(e, r) for e, r in built.records("T") if e.info.perturbation]
    assert {record.provenance.teacher for _, record in corrections} == {"correction"}

    shut_on_nothing = [
        record
        for episode, record in corrections
        if episode.measured.gripper[record.inputs.frame, 0] < 0.002
    ]
    assert shut_on_nothing
    assert all(
        each.targets.gripper[0] == 0.1 and each.targets.phase == "recover"
        for each in shut_on_nothing
    )


def pairs_of(built, kind):
    pairs = defaultdict(list)
    for episode, record in built.records("T"):
        if record.pair and record.pair.kind == kind:
            pairs[record.pair.id].append((episode, record))
    assert pairs
    return [(episode, first, second) for (episode, first), (_, second) in pairs.values()]


def test_a_counterfactual_heads_for_the_object_that_it_names(built):
    for episode, first, second in pairs_of(built, "target"):
        assert first.inputs.frame == second.inputs.frame
        assert first.inputs.instruction != second.inputs.instruction
        words = second.inputs.instruction.split(",")[0].split(". ")[0]
        (named,) = [each for each in episode.info.case.scene.objects if each.description in words]
        if "side" not in second.inputs.instruction:
            start = episode.measured.tcp[second.inputs.frame, 0, :2]
            before, after = (
                np.linalg.norm(np.subtract(p, named.position))
                for p in (start, second.targets.tcp[-1][:2])
            )
            assert after < max(before - 0.02, 0.03)


def test_constraints_make_pairs_too(built):
    for kind in ("approach", "keep_out"):
        for _, first, second in pairs_of(built, kind):
            assert first.inputs.frame == second.inputs.frame
            assert first.inputs.instruction != second.inputs.instruction
            assert second.provenance.teacher == "counterfactual"


def test_a_history_pair_differs_only_in_the_past(built):
    for _, first, second in pairs_of(built, "history"):
        assert first.inputs.model_dump(exclude={"notes"}) == second.inputs.model_dump(
            exclude={"notes"}
        )
        assert first.inputs.notes != second.inputs.notes
        assert np.abs(np.subtract(first.targets.tcp, second.targets.tcp)).max() > 0.01


def test_irrelevant_old_text_changes_no_label(label, episodes):
    one, two = (label(episodes[:6], seed=seed, pair_share=0).records("T") for seed in (1, 2))
    assert any(a.inputs.notes != b.inputs.notes for (_, a), (_, b) in zip(one, two, strict=True))
    assert [record.targets for _, record in one] == [record.targets for _, record in two]


class Wanderer:
    """Rises for a while, and then claims success."""

    def decide(self, requests):
        (now,) = (request.observation for request in requests)
        path = now.state.tcp[:3] + np.arange(1, 9)[:, None] * (0, 0, 0.005)
        return [
            Decision(Status.EXECUTE, Plan.top_down(path, 0, 0.1))
            if now.time < 1.5
            else Decision(Status.COMPLETE)
        ]


def test_the_teacher_relabels_a_students_states(label):
    (case,) = making.cases(1, task=making.PLAIN, image_size=32)
    records = label([making.run(case, Wanderer(), draw=True)]).records("T")
    assert len(records) == 5
    for episode, record in records:
        assert (record.provenance.teacher, record.targets.status) == ("relabel", "execute")
        assert record.targets.tcp[-1][2] < episode.measured.tcp[record.inputs.frame, 0, 2] - 0.02

    some = label([episode], relabel_share=0.5, pair_share=0).records("T")
    whole = {record.inputs.frame: record.targets for _, record in records}
    assert 0 < len(some) < len(records)
    assert all(record.targets == whole[record.inputs.frame] for _, record in some)


def paths_of(collected):
    records = [record for _, record in collected.records("T") if record.targets.mask.path]
    return {record.inputs.frame: record.targets for record in records}


@pytest.mark.parametrize("kind", ["pick", "insert", "carry"])
def test_a_planned_path_is_the_teachers_own_whether_recorded_or_relabelled(label, kind):
    task = making.PLAIN if kind == "pick" else {"kind": kind}
    (case,) = making.cases(1, task=task | {"noise": 0.006}, image_size=32)
    episode = making.run(case, draw=True)
    assert any(each.disturbed for each in episode.info.rounds)
    as_a_students = replace(episode, info=episode.info.model_copy(update={"policy": "student"}))
    own, again = (label([x], paths="planned", pair_share=0) for x in (episode, as_a_students))
    assert {record.provenance.teacher for _, record in own.records("T")} == {"recording"}

    own, again = paths_of(own), paths_of(again)
    sent = episode.requested.tcp.reshape(len(own), 8, -1)
    np.testing.assert_array_equal([each.tcp for each in own.values()], sent)
    np.testing.assert_allclose([each.tcp for each in again.values()], sent, atol=1e-5)
    assert [each.gripper for each in own.values()] == [each.gripper for each in again.values()]
