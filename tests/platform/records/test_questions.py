import json
import re
from collections import Counter, defaultdict

import making
import numpy as np
import pytest
from PIL import Image, ImageColor

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.builder import GeneralUnit, build_shard
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.moment import inputs_at
from rollyard.platform.records.questions.general import make_general
from rollyard.platform.records.questions.user_file import read_questions
from rollyard.platform.records.record import Record
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.tables import from_table
from rollyard.platform.tasks.pick.records.bridge import PickQuestions


def answer(record):
    return record.inputs.candidates[record.targets.answers[0]]


def test_each_moment_has_two_to_four_questions_that_agree_with_its_t_label(built):
    moments = {(e.info.id, r.inputs.frame): r for e, r in built.records("T") if not r.pair}
    asked = Counter((e.info.id, r.inputs.frame) for e, r in built.records("B"))
    assert set(asked.values()) == {2, 3, 4} and moments.keys() <= asked.keys()
    assert len({record.topic for _, record in built.records("B")}) == 6

    for episode, record in built.records("B"):
        moment = moments.get((episode.info.id, record.inputs.frame))
        if moment and record.topic == "held" and answer(record) != "unknown":
            assert (answer(record) == "yes") == (moment.targets.phase in ("lift", "verify"))
        if (
            moment
            and record.topic == "aligned"
            and answer(record) == "yes"
            and not episode.info.case.goals[0].approach
        ):
            assert moment.targets.phase != "approach"
        assert not re.search(
            rf"\b{answer(record)}\b", " ".join([*record.inputs.notes, record.inputs.instruction])
        )


def test_held_now_is_not_will_succeed(built, replays):
    slip = next(each for each in replays if each.info.perturbation.family == "slip")
    lifting = next(each for _, each in built.records("T") if each.targets.phase == "lift")
    before = inputs_at(slip, slip.info.perturbation.start_frame)
    moment, random = lifting.model_copy(update={"inputs": before}), np.random.default_rng(0)

    asked = [
        each for _ in range(9) for each in PickQuestions(slip, moment, Catalogue()).records(random)
    ]
    assert {answer(each) for each in asked if each.topic == "held"} == {"yes"}
    assert not slip.info.success


def test_what_blank_views_cannot_show_is_unknown(label):
    cases = making.cases(12, task=making.PLAIN | {"troubles": {"view_drops": 1}}, image_size=32)
    case = next(each for each in cases if len(each.disturbances[0].views) == 2)
    records = label([making.run(case, draw=True)]).records("B")
    dark = [
        record for _, record in records if case.disturbances[0].covers(record.inputs.observed_until)
    ]
    assert dark and {answer(record) for record in dark} <= {"unknown", "wait and look again"}


@pytest.fixture(scope="module")
def general():
    contents = build_shard([GeneralUnit("train", 0, 3000)], RecordConfig(), 32)
    return from_table(Record, contents.tables["G"])


def candidates_only_gain(records):
    """How far a softmax over candidate text, position and length beats the majority answer."""
    import torch

    words = {
        text: i for i, text in enumerate(sorted({c for r in records for c in r.inputs.candidates}))
    }
    features = torch.zeros(len(records), 8, len(words) + 10)
    for row, record in enumerate(records):
        lengths = [len(text) for text in record.inputs.candidates]
        for place, text in enumerate(record.inputs.candidates):
            features[row, place, [words[text], len(words) + place]] = 1
            features[row, place, -2:] = torch.tensor(
                [len(text) == max(lengths), len(text) == min(lengths)]
            )
    answers = torch.tensor([record.targets.answers[0] for record in records])

    half, weights = len(records) // 2, torch.zeros(features.shape[-1], requires_grad=True)

    def scores(rows):
        return (features[rows] @ weights).masked_fill(~features[rows].any(-1), -1e9)

    for _ in range(150):
        loss = torch.nn.functional.cross_entropy(scores(slice(half)), answers[:half])
        weights.data -= torch.autograd.grad(loss, weights)[0]
    learned = (scores(slice(half, None)).argmax(-1) == answers[half:]).float().mean().item()

    common = defaultdict(Counter)
    for record in records[:half]:
        common[record.topic][answer(record)] += 1
    majority = [
        max(r.inputs.candidates, key=common[r.topic].__getitem__) == answer(r)
        for r in records[half:]
    ]
    return learned - np.mean(majority)


def test_the_candidates_alone_do_no_better_than_the_majority_answer(built, general):
    bridge = [record for _, record in built.records("B")]
    # Where yes and no are about as common, one halving can give the majority answer bad luck.
    orders = (np.random.default_rng(seed).permutation(len(bridge)) for seed in range(5))
    assert np.mean([candidates_only_gain([bridge[i] for i in x]) for x in orders]) < 0.03
    assert candidates_only_gain(general) < 0.03  # two standard errors

    planted = [
        each.model_copy(update={"targets": each.targets.model_copy(update={"answers": (0,)})})
        for each in general
    ]
    assert candidates_only_gain(planted) > 0.5


def test_general_splits_share_no_source():
    sources = [
        {make_general(0, split, i, 32).source for i in range(400)}
        for split in ("train", "dev", "test")
    ]
    assert sum(map(len, sources)) == len(set().union(*sources))


def test_general_answers_follow_from_their_evidence():
    corners = {
        "top left": (16, 16),
        "top right": (16, 48),
        "bottom left": (48, 16),
        "bottom right": (48, 48),
    }
    for each in (make_general(0, "dev", index, 64) for index in range(200)):
        (right,), question = each.choice.answers, each.choice.question
        if each.choice.topic == "text":
            thing = re.search(r"is the (\w+)", question)[1]
            assert re.findall(rf"{thing} was (?:in|taken to) the (\w+)", each.context)[-1] == right
        elif each.choice.topic == "constraints":
            colour, weight = re.search(rf"{right} is (\w+) and (\w+)", each.context).groups()
            assert colour in question and (weight in question) != ("not" in question)
        elif each.choice.topic == "reference":
            assert (each.picture[corners[right]] == each.reference[32, 32]).all()
        else:
            (place,) = [
                k for k, v in corners.items() if tuple(each.picture[v]) == ImageColor.getrgb(right)
            ]
            assert place.startswith("top") or "above" not in question
            assert place.endswith("left") or "left of" not in question


QUESTION = {"question": "Which is a tool?", "candidates": ["saw", "pear"], "answer": "saw"}


def test_a_question_file_from_windows_reads_as_a_clean_one(tmp_path):
    (tmp_path / "clean.jsonl").write_text(json.dumps(QUESTION) + "\n")
    loose = {key.title(): value for key, value in QUESTION.items()} | {"Image": None}
    (tmp_path / "loose.jsonl").write_text(f"\r\n{json.dumps(loose)}\r\n\r\n", encoding="utf-8-sig")
    assert read_questions(tmp_path / "loose.jsonl") == read_questions(tmp_path / "clean.jsonl")


def test_a_users_image_is_letterboxed_and_keeps_its_questions_in_one_split(tmp_path):
    Image.new("L", (80, 40), 200).save(tmp_path / "a.png")
    lines = [
        QUESTION | {"image": "a.png", "split": "test"},
        QUESTION | {"image": "a.png", "answer": 1},
    ]
    (file := tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    first, second = (each.as_general(file, 32) for each in read_questions(file))
    assert (first.split, second.split, second.choice.answers) == ("test", "test", ["pear"])
    assert first.picture[:, 16, 0].tolist() == [0] * 8 + [200] * 16 + [0] * 8


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{'question': 1}", "not JSON"),
        (json.dumps(QUESTION | {"answer": "axe"}), "not one of"),
        (json.dumps(QUESTION | {"candidates": [1, 2], "answer": 1}), "an index or a text"),
        (json.dumps(QUESTION | {"contxt": ""}), "Did you mean 'context'"),
    ],
)
def test_a_bad_question_is_named_by_its_line(tmp_path, line, cause):
    (tmp_path / "q.jsonl").write_text(f"{json.dumps(QUESTION)}\n{line}")
    with pytest.raises(RollyardError, match=f"(?s)q.jsonl, line 2: .*{cause}"):
        read_questions(tmp_path / "q.jsonl")
