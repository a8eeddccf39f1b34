"""Requests that must be refused: their words, their scores and their records."""

import re
from collections import Counter

import making
import numpy as np
import pytest

import rollyard
from rollyard.platform.core.plugins import task_names
from rollyard.platform.core.policy import Decision, Plan, Status
from rollyard.platform.core.seeding import random_stream
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.quality import episode_fault
from rollyard.platform.records.taught.maker import maker_of
from rollyard.platform.rollout.sentences import HELD_OUT, sentence
from rollyard.platform.rollout.suite import load_suite
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.families import families_of
from rollyard.platform.scenes.objects.object_folder import read_folder
from rollyard.platform.scenes.settings import COLOURS


def fitting(case, nouns=()):
    """For each "the [colour] noun" of the instruction, how many objects fit it."""
    objects = case.scene.objects
    known = {x.replace("_", " ") for x in (*families_of("train"), *nouns)} | {
        x.noun for x in objects
    }
    noun = "|".join([*sorted(known, key=len, reverse=True), "object", "one", "thing"])
    said = re.findall(rf"\b[Tt]he (?:({'|'.join(COLOURS)}) )?({noun})\b", case.goals[0].instruction)
    return [
        sum(
            colour in ("", x.colour) and name in ("object", "one", "thing", x.noun) for x in objects
        )
        for colour, name in said
    ]


@pytest.mark.parametrize("task", task_names())
def test_an_absent_name_fits_nothing_and_an_ambiguous_one_several(task):
    ordinary, absent, ambiguous = (
        making.cases(8, task={"kind": task, "rewrite": x}) for x in (None, "absent", "ambiguous")
    )
    assert [x.scene for x in ordinary] == [x.scene for x in absent]
    assert all(0 in fitting(each) and each.refusal for each in absent)
    assert all(max(fitting(each)) > 1 and each.refusal for each in ambiguous)


def test_a_users_objects_give_the_absent_names(ycb):
    catalogue = Catalogue(read_folder(ycb))
    names = catalogue.names("mujoco", "train")
    for case in making.cases(6, catalogue, task=making.PLAIN | {"rewrite": "absent"}):
        assert fitting(case, names) == [0]

    few = Catalogue(catalogue.asset("mujoco", x.asset) for x in case.scene.objects)
    with pytest.raises(rollyard.RollyardError, match="more in --objects"):
        making.cases(1, few, task={"objects": [4, 4], "rewrite": "absent"})


@pytest.mark.parametrize("kind", HELD_OUT)
def test_no_sentence_is_in_two_splits(kind):
    random = np.random.default_rng(0)
    train, dev, test = (
        {sentence(kind, split, True, random) for _ in range(5000)}
        for split in ("train", "dev", "test")
    )
    assert len(train) > 1000 and dev and test and not (train & (dev | test) or dev & test)


@pytest.mark.parametrize("kind", ["ordinary", *HELD_OUT])
def test_a_drawn_sentence_is_plain_text_and_names_no_other_object_where_there_is_none(kind):
    random, gaps = np.random.default_rng(0), {"object": "X", "instruction": "X", "clause": "X"}
    for _ in range(3000):
        text = sentence(kind, "train", False, random).format(**gaps)
        assert re.fullmatch(r"[A-Z][A-Za-z0-9 ,.:;!?'-]+", text) and "  " not in text
        assert text.count("X") == (kind != "stop")


class Always:
    def __init__(self, status):
        self._status = status

    def decide(self, requests):
        plan = Plan.top_down([requests[0].observation.state.tcp[:3] - (0, 0, 0.02)], 0, 0.1)
        return [Decision(self._status, plan if self._status == "execute" else None)]


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        ("escalate", "success"),
        ("execute", "went_ahead"),
        ("complete", "went_ahead"),
        ("observe", "timeout"),
    ],
)
def test_only_escalating_passes_and_the_arm_never_moves(status, outcome):
    (case,) = making.cases(1, task={"rewrite": "forbidden", "time_limit": 1})
    episode = making.run(case, Always(Status(status)))

    assert episode.info.outcome == outcome and episode_fault(episode) == "refusal"
    assert np.ptp(episode.executed.tcp, axis=0).max() < 1e-6
    assert outcome == "success" or "forbids the act" in episode.info.failure.explanation


def test_half_of_the_suite_is_ordinary_so_always_escalating_scores_half(tmp_path):
    settings = {"suite": "abstain", "trials": 10, "workers": 0, "image_size": 32, "report": True}
    (tmp_path / "timid.py").write_text(
        "import rollyard\nclass Timid:\n def decide(self, requests):\n"
        "  return [rollyard.Decision(rollyard.Status.ESCALATE) for _ in requests]"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        config = rollyard.EvaluateConfig(policy=["teacher", "timid:Timid"], out="run", **settings)
        results = rollyard.evaluate(config)

    assert [each.outcomes for each in results.leaderboard] == [
        {"success": 10},
        {"success": 5, "escalated": 5},
    ]
    assert load_suite("abstain").size == 400
    with pytest.raises(rollyard.RollyardError, match="must be refused"):
        own = {"env": "world:reference", "suite": "abstain", "out": tmp_path / "world"}
        rollyard.evaluate(rollyard.EvaluateConfig(policy="sys1:reference", **own))


def test_build_teaches_refusals_on_the_same_frames_and_changes_no_other_record(episodes):
    def records(episode, share):
        config, maker = RecordConfig(refusal_share=share, pair_share=0), maker_of(episode.info.case)
        return maker(episode, Catalogue(), config, random_stream("test"), Counter()).records()

    kinds = Counter()
    for episode in episodes[:12]:
        plain, taught = records(episode, 0), records(episode, 1)
        assert [x for x in taught if x.provenance.verifier != "construction"] == plain
        for record in (x for x in taught if x not in plain):
            kind, frame = record.provenance.teacher, record.inputs.frame
            own = next(x for x in plain if x.inputs.frame == frame)
            kinds[kind] += 1
            if kind in ("caveat", "paraphrase"):
                assert record.targets == own.targets
                assert own.inputs.instruction != record.inputs.instruction
            elif kind == "redirected":
                (target,) = (x for x in record.targets.objects if x.role)
                said = record.inputs.instruction
                assert target.noun in said or target.colour in said
                assert target not in own.targets.objects and frame == 0
                assert record.targets.status == "execute" and not record.targets.mask.path
            else:
                assert record.targets.status == "escalate" and not record.targets.mask.path
                assert not any(each.role for each in record.targets.objects)
                assert frame == 0 or kind not in ("absent", "ambiguous")
    assert len(kinds) >= 7
