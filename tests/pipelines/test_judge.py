"""A judge learns from recordings with only their outcomes, and scores other recordings."""

import networks
import numpy as np
import pytest
import torch
from exchanging import built
from labelling import label

import rollyard
from rollyard.cli.main import main
from rollyard.models.card import checkpoint_folder, read_card
from rollyard.models.exposure import exposure_file
from rollyard.models.judge.examples import JudgeExamples
from rollyard.models.judge.loading import load_judge
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.judge.verdict import judged_progress
from rollyard.pipelines.training.first_card import first_card
from rollyard.platform.records.shard import Shard, ShardSet
from rollyard.platform.storage.store import Store

FRAMES = 13


def record(out, takes, source="glasses", camera="top", shift=0):
    """A take fills the red or the blue glass. It succeeds if that is the one asked for."""
    with rollyard.EpisodeWriter(out, fps=10, source=source, action=["pour"]) as writer:
        for take, is_labelled in takes:
            asked, poured = take % 2, take // 2 % 2
            video = np.random.default_rng(take).integers(90, 110, (FRAMES, 32, 32, 3), np.uint8)
            video[:, shift : shift + 4] = 255
            for level, picture in enumerate(video):
                picture[32 - 2 * level :, 8:24] = (0, 0, 255) if poured else (255, 0, 0)
            writer.add(
                f"take {take}",
                {"pour": np.linspace(0, 1, FRAMES)[:, None]},
                {camera: video},
                instruction=f"Fill the {('red', 'blue')[asked]} {source}.",
                success=asked == poured if is_labelled else None,
            )
    return out


def trained(work, takes, steps):
    built(work / "shards", record(work / "takes", takes), records=False, failure_share=0.5)
    config = rollyard.TrainConfig(model="judge", shards=work / "shards", out=work, preset="debug")
    card = first_card(config, [ShardSet(work / "shards").info], None)
    examples = JudgeExamples([*map(Shard.read, Store(work / "shards").parts())], card)
    torch.manual_seed(0)
    network, random = JudgeNetwork(card := examples.fitted(card)), np.random.default_rng(0)
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(steps):
        optimiser.zero_grad()
        networks.loss_of(network(examples.batch(card, random, 32, slice(None)))).backward()
        optimiser.step()
    notes = exposure_file("judge", [work / "shards"], None)
    return networks.checkpoint(card, network, work / "judge", notes)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("judge"), [(x, True) for x in range(40)], 400)


def judged(judge, store):
    return rollyard.judge(rollyard.JudgeConfig(checkpoint=str(judge), store=store))


def test_it_reads_the_instruction_and_the_video_of_unlabelled_recordings(judge, tmp_path):
    found = judged(judge, record(tmp_path / "new", [(x, False) for x in range(100, 108)]))
    assert [x.judged for x in found.episodes] == ["success", "failed", "failed", "success"] * 2
    assert (found.success.value, found.success.count, found.false_success) == (0.5, 8, None)
    assert "Nothing here shows how often the judge is right" in found.notices[0]

    episode = rollyard.EpisodeStore(tmp_path / "new")[0]
    seen = [*map(episode.observation, range(FRAMES))]
    progress = judged_progress(load_judge(judge, "cpu"), episode.info.case, seen)
    np.testing.assert_allclose(progress, np.linspace(0, 1, FRAMES), atol=0.15)
    assert found.episodes[0].progress == pytest.approx(progress[-1], abs=1e-3)


def test_its_errors_are_counted_only_on_what_it_did_not_learn(judge, tmp_path):
    found = judged(judge, record(tmp_path / "mixed", [(x, True) for x in (0, 1, 100, 101, 102)]))
    assert [x.learned for x in found.episodes] == [True, True, False, False, False]
    assert (found.false_success.count, found.false_failure.count, found.success.count) == (2, 1, 5)
    assert found.false_success.value == found.false_failure.value == 0 and not found.notices


def test_it_says_when_the_labels_contradict_it(judge, tmp_path):
    store = record(tmp_path / "new", [(100, False), (101, False)])
    label(store, {0: {"outcome": "failed"}, 1: {"outcome": "failed"}})
    found = judged(judge, store)
    assert found.false_success.value == 0.5 and "passes 50% of 2 recorded" in found.notices[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"source": "cups"}, "not trained on their tasks (cups)"),
        ({"camera": "side"}, "not trained on their cameras (side)"),
        ({"shift": 12}, "no first frames like theirs"),
    ],
)
def test_it_gives_no_verdict_on_what_it_has_not_seen(judge, tmp_path, change, words):
    found = judged(judge, record(tmp_path / "other", [(100, True), (101, True)], **change))
    assert (found.uncovered, found.success, found.false_success) == (2, None, None)
    assert {(x.judged, x.progress) for x in found.episodes} == {("unjudged", None)}
    assert words in found.notices[0]


def test_a_judge_that_saw_only_successes_gives_no_verdict(tmp_path, capsys):
    judge = trained(tmp_path, [(0, True), (3, True)], 0)
    assert main(["judge", str(judge), str(tmp_path / "takes")]) == 0
    assert "both succeed and fail" in capsys.readouterr().out


def test_a_policy_is_no_judge(store, sys1):
    with pytest.raises(rollyard.RollyardError, match="rollyard train judge"):
        judged(sys1, store.root)


def test_a_new_judge_is_grounded_and_a_continued_one_stays_as_it_is(judge):
    shards = judge.parent / "shards"

    def grounded(init=None, model="judge", **settings):
        models = {"judge": settings}
        config = rollyard.TrainConfig(model=model, shards=shards, out="out", models=models)
        return first_card(config, [ShardSet(shards).info], init).models.judge.grounded

    assert grounded() and grounded(model="world") and grounded(judge)
    assert not grounded(grounded=False)
    with pytest.raises(rollyard.RollyardError, match="--init cannot change that"):
        grounded(judge, grounded=False)


@pytest.mark.slow
def test_a_judge_goes_on_from_the_one_that_a_world_model_carries(judge, tmp_path):
    flags = "--init reference --steps 1 --batch 2 --learning-rate 1e-9 --workers 1"
    command = ["train", "judge", str(judge.parent / "shards"), "--out", str(tmp_path / "own")]
    assert main([*command, *flags.split()]) == 0

    carried = load_judge(checkpoint_folder("reference", "world"), "cpu").state_dict()
    own = load_judge(tmp_path / "own", "cpu").state_dict()
    torch.testing.assert_close({name: own[name] for name in carried}, carried)
    assert read_card(tmp_path / "own").kind == "judge" and "progress_head.0.bias" in own


def test_successes_and_failures_may_lie_in_shard_sets_of_their_own(tmp_path):
    sets = []
    for name, takes in (("won", (0, 3, 4, 7)), ("lost", (1, 2, 5, 6))):
        store = record(tmp_path / name, [(x, True) for x in takes])
        built(tmp_path / f"{name}-shards", store, records=False, failure_share=0.99)
        sets.append(ShardSet(tmp_path / f"{name}-shards").info)

    config = rollyard.TrainConfig(model="judge", shards=tmp_path, out=tmp_path / "judge")
    assert not first_card(config, sets[:1], None).judged
    assert first_card(config, sets, None).judged == (sets[0].embodiments[0].key,)
