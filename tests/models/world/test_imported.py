"""Imported and real episodes, from a store to the world model's rollouts."""

from dataclasses import replace

import making
import networks
import numpy as np
import pytest
import sources
import torch
from exchanging import built, stored

import rollyard
from rollyard import Decision, Plan, RollyardError, Status
from rollyard.actors.environments.environment import Opening
from rollyard.actors.environments.learned import Learned
from rollyard.actors.world_replayer import WorldReplayJob
from rollyard.models.card import checkpoint_folder
from rollyard.models.checkpoint import load_weights
from rollyard.models.sys1.learning.examples import Sys1Examples
from rollyard.models.world.context import Rollout
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.loss import WorldLearner
from rollyard.pipelines.training.train import job_of
from rollyard.platform.core.episode import Outcome
from rollyard.platform.evaluation.trust.calibration import findings_of
from rollyard.platform.evaluation.trust.replay_row import ReplayRow
from rollyard.platform.records.shard import Shard
from rollyard.platform.records.starts import Starts
from rollyard.platform.rollout.loop import roll_out_one
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table

SPEED = np.array([0.1, -0.05, 0])  # m/s
ARM = {
    "position": {"key": "pose[0:3]", "unit": "m"},
    "rotation": {"key": "pose[3:7]", "form": "quat_wxyz"},
    "opening": {"key": "pose[7]", "closed": 0, "open": 0.1},
    "stroke": 0.1,
    "T_base_frame": [0, 0, 0, 1, 0, 0, 0],
    "T_tool_tcp": [0, 0, 0, 1, 0, 0, 0],
}
POSED = {"fps": 20, "arm": ARM, "action": [], "instruction": "Pick up the cup", "success": "done"}


def takes():
    """The hand moves steadily, and closes on something wide after 1 s. The last take fails."""
    made = sources.takes([41] * 3, (32, 40))
    for index, take in enumerate(made):
        times = np.arange(41)[:, None] / 20
        steady = np.tile([0, 1, 0, 0], (41, 1))
        take["pose"] = np.hstack([(0.5, 0, 0.2) + SPEED * times, steady, 0.1 - 0.03 * (times > 1)])
        take["done"] = np.full(41, index < 2)
    return made


def shards_of(root):
    return [Shard.read(part) for part in Store(root).parts()]


def prepared(out, *sets, model="world", **own):
    config = rollyard.TrainConfig(model=model, shards=sets, out=out, preset="debug", **own)
    card, kind = job_of(config).card, WorldExamples if model == "world" else Sys1Examples
    examples = kind([shard for each in sets for shard in shards_of(each)], card)
    return examples.fitted(card), examples


def untrained(out, shards, **own):
    card, _ = prepared(out, shards, **own)
    torch.manual_seed(0)
    network = WorldLearner(card)
    for weights in network.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    networks.checkpoint(card, network, out)
    return out


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A robot that its own actions drive, one that poses drive, and a model of both."""
    work = tmp_path_factory.mktemp("imported")
    source = sources.replay_buffer(work / "cups.zarr", takes())
    stored(source, work / "plain", fps=20)
    stored(source, work / "posed", POSED | {"delay": 0.1}, licence="CC-BY-4.0")
    built(work / "shards", work / "plain", work / "posed", image_size=32, failure_share=0.2)

    for name, guided in (("model", False), ("guided", True)):
        untrained(work / name, work / "shards", models={"world": {"guided": guided}})
    return work


def rolled_out(work, name, decide):
    world = Learned(work / "model", starts=work / name)
    (case, *_) = Starts(work / name, world.card.resampling).cases

    class Policy:
        def decide(self, requests):
            return [Decision(Status.EXECUTE, decide(each.observation)) for each in requests]

    return roll_out_one(Policy(), "mine", world.open(Opening(None, "osmesa", "cpu")), case)


def test_poses_give_t_records_of_the_measured_future(work):
    records = [each for shard in shards_of(work / "shards") for each in shard.records("T")]
    paths = [each for each in records if each.targets.mask.path]
    assert len({each.group.episode for each in paths}) == 2 and len(paths) == 8
    for record in paths:
        times = (record.inputs.observed_until + 0.1 + 0.1 * np.arange(1, 9)).clip(max=2)
        wanted = (0.5, 0, 0.2) + SPEED * times[:, None]
        np.testing.assert_allclose(np.array(record.targets.tcp)[:, :3], wanted, atol=1e-9)
        np.testing.assert_array_equal(record.targets.gripper, 0.1 * (times < 1.05))
        assert (record.provenance.source, record.provenance.licence) == ("cups", "CC-BY-4.0")

    card, examples = prepared(work / "sys1", work / "shards", model="sys1")
    batch = examples.batch(card, np.random.default_rng(0), 16, slice(None))
    assert card.data.data_tag == "S-mix" and batch.has_path.any()


def test_build_shows_the_mapping_that_t_records_lack(work, tmp_path, capfd):

    stored(work / "cups.zarr", tmp_path / "untimed", POSED)
    built(tmp_path / "b", tmp_path / "untimed")
    assert "delay: 0.0" in capfd.readouterr().err
    assert not any(x.targets.mask.timing for x in shards_of(tmp_path / "b")[0].records("T"))


def test_a_simulated_model_takes_on_new_robots_and_each_learns_through_its_own_ports(
    work, shards, tmp_path
):
    card, own, _ = networks.prepared("world", shards)
    init = networks.checkpoint(card, own, tmp_path / "sim")
    card, examples = prepared(tmp_path / "out", work / "shards", init=init)
    network = load_weights(WorldLearner(card), init)
    ports = network.world.network
    assert torch.equal(ports.state_head.weight, own.world.network.state_head.weight)

    seen = set()
    for seed in range(4):
        batch = examples.batch(card, np.random.default_rng(seed), 4, slice(None))
        network.zero_grad()
        terms = network(batch)
        networks.loss_of(terms).backward()
        used = [
            key for key, each in ports.bodies.items() if each.state_head.weight.grad is not None
        ]
        assert used == [batch.numbers.body] and ports.state_head.weight.grad is None
        assert {name: int(term.count) for name, term in terms.items()} == network.counts(batch)
        assert bool(terms["judge"].count) == (batch.numbers.body in card.judged)
        seen |= {*used}
    assert len(seen) == 2 and len(card.judged) == 1


def test_the_reference_learns_from_robots_without_calibrated_cameras(work, tmp_path):
    card, examples = prepared(tmp_path, work / "shards", init="reference")
    network = load_weights(WorldLearner(card), checkpoint_folder("reference", "world")).float()
    batches = (examples.batch(card, np.random.default_rng(k), 1, slice(None)) for k in range(4))
    by_robot = {each.numbers.body: each for each in batches}
    assert len(by_robot) == 2
    for batch in by_robot.values():
        networks.loss_of(network(batch)).backward()
    assert all(x.grad.isfinite().all() for x in network.parameters() if x.grad is not None)


def test_a_rollout_takes_the_data_sets_own_actions_at_its_rate(work):
    rows = np.arange(24.0).reshape(8, 3)
    made = rolled_out(work, "plain", lambda seen: Plan.of_actions(rows))
    first = rollyard.EpisodeStore(work / "plain")[0]
    np.testing.assert_array_equal(made.measured.vector[0], first.measured.vector[0])
    np.testing.assert_allclose(made.executed.vector[1:5], (rows[::2] + rows[1::2]) / 2, atol=1e-6)
    assert made.info.outcome is Outcome.UNJUDGED and made.times[-1] >= 2
    assert made.views["front"].frames.shape[1:] == (32, 32, 3)

    other = rolled_out(work, "plain", lambda seen: Plan.of_actions(-rows))
    assert (other.measured.vector[4] != made.measured.vector[4]).all()
    wrong = rolled_out(work, "plain", lambda seen: Plan.of_actions(rows[:, :2]))
    assert wrong.info.outcome is Outcome.MALFORMED and "rows of 3 numbers" in wrong.conduct.detail


def test_waypoints_drive_a_robot_that_has_poses_and_its_judge_gives_a_verdict(work):
    made = rolled_out(work, "posed", lambda seen: Plan.top_down([(0.5, 0.1, 0.2)] * 8, 0, 0.1))
    np.testing.assert_allclose(made.executed.tcp[:4, 0, 1], [0, 0, 0.1, 0.1], atol=1e-9)
    assert made.info.outcome in (Outcome.SUCCESS, Outcome.FAILED)


@pytest.mark.parametrize("name", ["plain", "posed"])
@pytest.mark.parametrize("model", ["model", "guided"])
def test_a_calibration_reports_only_what_the_data_can_tell(work, name, model):
    job = WorldReplayJob(Learned(work / model), ((work / name, 2),), 0, False, "cpu")
    found = findings_of(from_table(ReplayRow, job.start().produce(range(1)).tables["replays"]), 10)
    told = (found.false_success, found.judge_error_real, found.next_chunk.tcp_error_mm)
    assert [each is not None for each in told] == [name == "posed"] * 3
    assert found.horizon[-1].seconds == 2 and found.horizon[0].copied.psnr < 30


@pytest.mark.parametrize("name", ["plain", "posed"])
def test_an_imported_robots_cached_rollout_equals_its_uncached_one(work, name):
    world = Learned(work / "model", starts=work / name)
    imagination, found = world.imagination("cpu"), []
    starts = Starts(work / name, world.card.resampling)
    case = starts.cases[0]
    first = starts.first_frames({0: case})[0]
    plan = [replace(first.commanded, gripper=0.1 - 0.005 * k) for k in range(14)]
    if name == "plain":
        plan = [replace(first.commanded, vector=first.commanded.vector + k) for k in range(14)]
    for imagination.cached in (True, False):
        imagination.advance([rollout := Rollout(case, "", [first])], [plan])
        found.append([np.append(x.state.vector, x.state.tcp) for x in rollout.seen])
    np.testing.assert_allclose(*found, atol=1e-4)


def test_so_does_that_of_a_robot_with_no_state(work, tmp_path):
    stored(work / "cups.zarr", tmp_path / "blind", {"fps": 20, "state": []})
    built(tmp_path / "shards", tmp_path / "blind", image_size=32)
    world = Learned(untrained(tmp_path / "model", tmp_path / "shards"), starts=tmp_path / "blind")
    imagination, found = world.imagination("cpu"), []
    starts = Starts(tmp_path / "blind", world.card.resampling)
    first = starts.first_frames({0: starts.cases[0]})[0]
    for imagination.cached in (True, False):
        rollout = Rollout(starts.cases[0], "", [first])
        imagination.advance([rollout], [[first.commanded] * 14])
        found.append(np.array([*rollout.seen[-1].views.values()], float))
    assert np.abs(found[0] - found[1]).mean() < 0.001


def test_a_policy_or_a_suite_that_does_not_fit_the_robot_is_refused(work, tmp_path):
    for starts, message in ((work / "plain", "has not learned"), (None, "as --starts")):
        settings = {"policy": "sys1:reference", "env": f"world:{work}/model", "starts": starts}
        with pytest.raises(RollyardError, match=message):
            rollyard.evaluate(rollyard.EvaluateConfig(out=tmp_path / "run", **settings))


def test_a_verdict_labels_the_frames_that_it_implies_and_no_label_is_false(
    episodes, replays, tmp_path
):
    """Simulated episodes stand in for a rig's, so that their object poses can check the labels."""
    verdicts = {"success": "success", "miss": "not_lifted", "wrong_object": "wrong_object"}
    originals = {each.info.outcome: each for each in (*replays, episodes[0])}
    real = []
    for outcome in (*verdicts, "slip"):
        episode = originals[outcome]
        events = tuple(
            x for x in episode.info.events if x.kind not in ("grasp", "release", "lifted")
        )
        told = {
            "origin": "real",
            "simulator": "",
            "policy": "student",
            "events": events,
            "outcome": verdicts.get(outcome, "slip"),
        }
        views = {k: replace(v, times=v.times - 0.06) for k, v in episode.views.items()}
        info = episode.info.model_copy(update=told | {"perturbation": None})
        real.append(replace(episode, info=info, truth=None, views=views))
    result = built(
        tmp_path / "shards", making.store_of(tmp_path / "rig", real).root, failure_share=0.8
    )
    assert not result.quality.filtered_episodes and not any(result.records.values())

    (shard,) = shards_of(tmp_path / "shards")
    truths, kinds = {each.info.id: each for each in originals.values()}, set()
    firsts = {row["id"]: row for row in shard.tables["episodes"].to_pylist()}
    for clip in shard.clips:
        episode, row = truths[clip.group.episode], firsts[clip.group.episode]
        heights = episode.truth.object_poses[..., 2]
        for frame, names, known in zip(clip.future, clip.raised, clip.known, strict=True):
            up = heights[row["frames"][frame - row["first_row"]]] - heights[0] >= 0.05
            own = up[episode.info.case.target]
            if known:
                kinds.add(label := (clip.target in names, bool({*names} - {clip.target})))
                assert label == (own, up.sum() > own)
    assert kinds == {(False, False), (True, False), (False, True)}

    card, examples = prepared(tmp_path / "out", tmp_path / "shards")
    batch = examples.batch(card, np.random.default_rng(0), 16, slice(None))
    assert (
        (batch.judge.known | batch.judge.has_progress).all()
        and batch.judge.up[:, 0].any()
        and card.knows("")
    )


def test_robots_whose_batches_look_alike_are_not_recorded_as_graphs(work):
    card, _ = prepared(work / "recorded", work / "shards")
    one, other = (f"{each.key}.controls" for each in card.embodiments)
    assert WorldLearner(card).recordable
    alike = card.model_copy(update={"scales": card.scales | {one: card.scales[other]}})
    assert not WorldLearner(alike).recordable


def test_a_new_model_reads_how_far_the_first_action_is_from_the_state(tmp_path):
    """The actions never change, so only the gap tells that the robot has far to go."""
    made = sources.takes([21] * 2, (32, 32))
    for take in made:
        take["at"], take["to"] = np.tile([1.0, 2], (21, 1)), np.tile([4.0, -2], (21, 1))
    mapping = {"fps": 10, "state": ["at"], "action": ["to"], "action_meaning": "absolute"}
    stored(sources.replay_buffer(tmp_path / "far.zarr", made), tmp_path / "far", mapping)
    built(tmp_path / "shards", tmp_path / "far", image_size=32)

    for world, read in (({}, [4, -2, 0, 0, 3, -4]), ({"action_gap": False}, [4, -2, 0, 0])):
        card, _ = prepared(tmp_path / "model", tmp_path / "shards", models={"world": world})
        means = card.scales[f"{card.embodiments[0].key}.controls"].mean
        np.testing.assert_allclose(means, read, atol=1e-6)
