"""No score on scenes that were learned, and none from a world model that cannot be believed."""

import shutil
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
from rollyard.actors.environments.learned import WORLD, Learned
from rollyard.actors.environments.names import environment_of
from rollyard.actors.policy_spec import PolicySpec
from rollyard.actors.world_replayer import WorldReplayJob
from rollyard.models.card import checkpoint_folder
from rollyard.models.exposure import exposure_file, read_exposure
from rollyard.models.world.world import LearnedWorld
from rollyard.pipelines.evaluation.trust import Evidence
from rollyard.pipelines.evaluation.withheld import require_unlearned, rows_to_score
from rollyard.platform.evaluation.rollout_row import read_rows
from rollyard.platform.evaluation.score import score_of
from rollyard.platform.evaluation.trust.reach import CONTROLS_PASSED, CONTROLS_TRIED, unearned
from rollyard.platform.evaluation.trust.recordings import recordings_of, replayable
from rollyard.platform.evaluation.trust.replay_row import ReplayRow
from rollyard.platform.records.action_range import spans_of, widest
from rollyard.platform.records.coverage import Coverage
from rollyard.platform.records.exposure import Exposure, ExposureRow, exposure_of, scene_keys
from rollyard.platform.records.shard import Shard
from rollyard.platform.rollout.case_list import CaseList, SeededCases
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.object_folder import read_folder
from rollyard.platform.scenes.settings import SceneConfig
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.storage.store import Store
from rollyard.platform.storage.tables import from_table

REFERENCE = environment_of("world:reference")
CLIPS = {"records": False, "replay_share": 0}
SHORT = making.PLAIN | {"time_limit": 0.7, "hold_time": 0.4}


@pytest.fixture(scope="module")
def plain():
    return [making.run(x, draw=True) for x in making.cases(4, task=making.PLAIN, image_size=48)]


@pytest.fixture(scope="module")
def world_parts(plain, tmp_path_factory):
    """An untrained network, and shards of the first two episodes."""
    work = tmp_path_factory.mktemp("trust")
    built(work / "shards", making.store_of(work / "two", plain[:2]).root, **CLIPS)
    shards = [Shard.read(part) for part in Store(work / "shards").parts()]
    return *networks.prepared("world", shards)[:2], work / "shards"


@pytest.fixture
def model(world_parts, tmp_path):
    card, network, shards = world_parts
    notes = exposure_file("world", [shards], None)
    return networks.checkpoint(card, network, tmp_path / "model", notes)


def coverage_of(world):
    (known,) = Evidence.find(world, None, None).known.values()
    return known.coverage


def knowing(*sources):
    return Exposure(np.unique([key for each in sources for key in scene_keys(each)]))


def test_a_scene_is_known_under_other_settings_and_an_environments_by_its_seed(plain):
    known = knowing(*(each.info for each in plain[:2]))
    again = making.cases(4, task=making.PLAIN | {"name": "other", "time_limit": 3}, views=3)
    assert again[0].scene_id != plain[0].info.case.scene_id
    assert [*map(known.has_seen, again)] == [True, True, False, False]
    assert not any(map(known.has_seen, making.cases(50, task=making.PLAIN, seed=1)))

    def seeded(task, seed, salt):
        robot = plain[0].embodiment
        listed = SeededCases({task: ""}, robot, 1, "", "evaluate", seed, "test", salt)
        return listed.cases(Catalogue(), range(3))

    known = knowing(*seeded("reach", 0, "a"))
    assert [*map(known.has_seen, seeded("reach", 1, "b"))] == [True, True, False]
    assert not any(map(known.has_seen, seeded("push", 0, "a")))


def test_a_recording_is_known_when_it_is_imported_again_and_only_its_train_split(tmp_path):
    source = sources.replay_buffer(tmp_path / "cups.zarr", sources.takes([41] * 4, (64, 64)))
    first = stored(source, tmp_path / "a", fps=20, splits={"train": 1, "test": 1})
    built(tmp_path / "shards", tmp_path / "a", **CLIPS)
    known = Exposure.from_parquet(exposure_file("world", [tmp_path / "shards"], None))

    trained = [each.case.split == "train" for each in first.infos()]
    again = [*stored(source, tmp_path / "b", fps=20, image_size=32).infos()]
    assert again[0].id != first[0].info.id and len({*trained}) == 2
    assert [*map(known.has_seen, again)] == trained


def test_init_passes_on_what_was_learned_and_what_is_unknown(plain, world_parts, model, tmp_path):
    built(tmp_path / "more", making.store_of(tmp_path / "third", plain[2:3]).root, **CLIPS)
    both = Exposure.from_parquet(exposure_file("world", [tmp_path / "more"], model))
    assert [both.has_seen(each.info) for each in plain] == [True, True, True, False]
    families = {x.asset for each in plain[:3] for x in each.info.case.scene.objects}
    assert both.complete and {*both.coverage.objects} == families
    # Sys1 learns from records, and these shards have clips alone.
    assert not Exposure.from_parquet(exposure_file("sys1", [tmp_path / "more"], None)).scenes.size

    old = networks.checkpoint(*world_parts[:2], tmp_path / "old")
    assert not Exposure.from_parquet(exposure_file("world", [tmp_path / "more"], old)).complete
    evidence = Evidence.find(Learned(old), None, None)
    assert not evidence.known and "coverage is unknown" in evidence.card([], []).notices[-1]


def test_a_million_scenes_take_a_few_megabytes():
    keys = np.unique(np.random.default_rng(0).integers(1 << 63, size=10**6))
    content = Exposure(keys).to_parquet()
    assert len(content) < 7e6 and (Exposure.from_parquet(content).scenes == keys).all()


def test_calibrate_and_starts_leave_out_what_was_learned(plain, model, world_parts, tmp_path):
    learned, mixed = world_parts[2].parent / "two", making.store_of(tmp_path / "all", plain)
    with pytest.raises(RollyardError, match=r"for 2, the model was trained on its scene"):
        rollyard.calibrate(rollyard.CalibrateConfig(world=str(model), stores=learned))
    found = recordings_of([mixed], (), 0, 10, read_exposure(model))
    assert sorted(each.index for each in replayable(found, False)[0]) == [2, 3]
    assert len(replayable(found, True)[0]) == 4

    with pytest.raises(RollyardError, match="trained on 2 of the 2 scenes"):
        Learned(model, starts=learned).stored_cases(False)
    cases, world = [each.info.case for each in plain], Learned(model, starts=mixed.root)
    assert world.stored_cases(False) == cases[2:]
    assert world.stored_cases(True) == cases[2:] + cases[:2]


def test_a_policy_is_not_scored_on_its_own_scenes_and_its_rival_is(plain, model, tmp_path):
    spec = PolicySpec.parse(f"sys1:{model}")
    own = [replace(x, info=x.info.model_copy(update={"policy": spec.name})) for x in plain]
    root = making.store_of(tmp_path / "run", own, plain).root
    for keep, scored in ((False, [False] * 2 + [True] * 6), (True, [True] * 8)):
        with open_output(root, making.manifest(root)) as output:
            rows = rows_to_score(output, [spec], None, keep)
        assert [each.scored for each in rows] == scored and read_rows(root) == rows
    with pytest.raises(RollyardError, match="scenes of 2 of these cases"):
        require_unlearned([spec], [each.info.case for each in plain])


def imagined(episode, policy, outcome="success", **changes):
    names = {"id": episode.info.id + policy, "policy": policy, "outcome": outcome}
    info = episode.info.model_copy(update=names | {"origin": "generated", "failure": None})
    return replace(episode, info=info, truth=None, progress=None, **changes)


def rows_under(exposure, episodes, root):
    evidence = Evidence(None, None, {WORLD: exposure}, Exposure())
    making.store_of(root, episodes)
    with open_output(root, making.manifest(root)) as output:
        rows = rows_to_score(output, [], evidence, keep_learned=True)
    return rows, evidence.card(rows, []).verdict


def test_a_wild_rollout_stays_in_the_rate_and_widens_its_bounds(plain, tmp_path):
    known = exposure_of([ExposureRow.noting(each, False, True) for each in plain])
    high = replace(plain[2].executed, tcp=np.add(plain[2].executed.tcp, (0, 0, 0.5, 0, 0, 0, 0)))
    episodes = [
        imagined(plain[0], "wild"),
        imagined(plain[1], "wild", "not_lifted"),
        imagined(plain[2], "wild", executed=high),
        imagined(plain[3], "wild", "timeout", times=plain[3].times * 3),
    ]
    rows, verdict = rows_under(known, episodes, tmp_path)
    assert [row.strays for row in rows] == [(), (), ("the hand's z",), ("length",)]
    score = score_of("wild", "all", rows, False)
    assert (score.trials, score.rate, score.out_of_range) == (4, 0.5, 2)
    assert (score.at_least, score.at_most) == (0.25, 0.75)
    assert "2 of 4 scored rollouts left its range" in verdict[4]
    assert "first frames could not be checked" in verdict[3]


def test_a_case_whose_first_frames_are_new_is_left_out_for_every_policy(plain, tmp_path):
    notes = [ExposureRow.noting(each, False, True) for each in plain]
    known = exposure_of([x.model_copy(update={"scenes": (k,)}) for k, x in enumerate(notes * 40)])
    front = plain[1].views["front"]
    upside_down = plain[1].views | {"front": replace(front, frames=front.frames[:, ::-1])}
    episodes = [
        each
        for policy in "ab"
        for each in (imagined(plain[0], policy), imagined(plain[1], policy, views=upside_down))
    ]
    rows, verdict = rows_under(known, episodes, tmp_path)
    assert [(row.scored, row.uncovered) for row in rows] == [(True, False), (False, True)] * 2
    assert "no first frames like theirs" in rows[1].withheld
    assert verdict[3] == "1 of 2 cases are uncovered, and left out of every rate."


def test_time_outs_are_replayed_as_failures(plain, model, tmp_path):
    class Wanderer:
        def __init__(self, crash_at):
            self.crash_at = crash_at

        def decide(self, requests):
            now = requests[0].observation
            plan = Plan.top_down([np.add(now.commanded.tcp[:3], (0.005, 0, 0))] * 8, 0, 0.1)
            return [Decision(Status.EXECUTE, plan) if now.time < self.crash_at else None]

    class Still:
        def decide(self, requests):
            late = requests[0].observation.time > 0.5
            return [Decision(Status.ESCALATE if late else Status.OBSERVE)]

    cases = making.cases(4, task=making.PLAIN | {"time_limit": 1.5}, image_size=48, seed=3)
    policies = (Wanderer(9), Wanderer(1), Wanderer(0), Still())
    made = [making.run(*each, draw=True) for each in zip(cases, policies, strict=True)]
    silent = replace(plain[3], info=plain[3].info.model_copy(update={"outcome": "timeout"}))
    store = making.store_of(tmp_path / "run", [*made, silent])

    kept, left_out = replayable(recordings_of([store], (), 0, 10, Exposure()), False)
    assert sorted(each.index for each in kept) == [0, 1, 4] and sum(left_out.values()) == 2
    job = WorldReplayJob(Learned(model), ((store.root, 0), (store.root, 1)), 0, False, "cpu")
    rows = from_table(ReplayRow, job.start().produce(range(2)).tables["replays"])
    assert [(x.success, x.family) for x in rows] == [(False, "timeout"), (False, "malformed")]


@pytest.mark.parametrize("logit", [-9.0, 9.0])
def test_the_control_finds_a_judge_that_passes_anything(plain, model, logit, monkeypatch):
    imagination, episode = Learned(model).imagination("cpu"), plain[0]
    said = torch.tensor([logit, -9.0])
    monkeypatch.setattr(imagination.judge, "logits", lambda x, _: said.expand(len(x), 2))
    world = LearnedWorld(imagination, lambda _: {0: episode.observation(0)}, "sim")
    counts = Learned(model).controls(world, [episode.info.case], range(1))
    assert counts[f"{CONTROLS_TRIED}.{episode.info.case.id}"] == 1
    assert counts[f"{CONTROLS_PASSED}.{episode.info.case.id}"] == (logit > 0)


def test_one_idle_success_takes_every_rate_away(plain, tmp_path):
    rows = read_rows(making.store_of(tmp_path, plain).root)
    assert not unearned(rows, {f"{CONTROLS_TRIED}.{rows[0].case.id}": 1})
    control = {f"{name}.{rows[0].case.id}": 1 for name in (CONTROLS_TRIED, CONTROLS_PASSED)}
    for found in (unearned(rows, control), unearned([replace(rows[0], idle=True), *rows[1:]], {})):
        ((reason, indexes),) = found.items()
        assert "do-nothing control succeeds on 1 of 1" in reason and indexes == [0, 1, 2, 3]


def test_the_reference_and_any_copy_know_their_training(tmp_path):
    shutil.copytree(REFERENCE.checkpoint, tmp_path / "copy")
    known = coverage_of(Learned(tmp_path / "copy"))
    assert not any(map(known.lacks, making.cases(100)))
    (case,) = making.cases(1, task={"lift_height": 0.2})
    assert known.lacks(case) == Coverage(tasks=["pick, lifted 200 mm"])
    assert all(known.lacks(x).cameras for x in making.cases(5, task={"camera_jitter": 0.1}))

    config = SceneConfig(task=rollyard.CollectConfig(out=tmp_path, preset="sys1").task[0])
    collected = CaseList((config,), "collect").cases(Catalogue(), range(3))
    assert all(map(read_exposure(checkpoint_folder("reference", "sys1")).has_seen, collected))


def test_the_reference_covers_no_scanned_object(ycb):
    known = coverage_of(REFERENCE)
    cases = making.cases(5, Catalogue(read_folder(ycb, print)))
    assert all(len(known.lacks(each).objects) == len(each.scene.objects) for each in cases)


def test_the_reference_gives_a_rate_only_for_what_it_covers(local_ray, tmp_path):
    changes = {"usual": {}, "objects": {"assets": "test"}, "cameras": {"rigs": "test"}}
    conditions = [{"task": SHORT | {"name": k, "held_out": v}} for k, v in changes.items()]
    (suite := tmp_path / "suite.yaml").write_text(str({"conditions": conditions}))
    settings = {"suite": str(suite), "trials": 3, "workers": 1, "out": tmp_path / "run"}
    found = rollyard.evaluate(
        rollyard.EvaluateConfig(policy="sys1:reference", env="world:reference", **settings)
    )
    assert [each.rate for each in found.results] == [0, None, None]
    assert (found.leaderboard[0].trials, found.leaderboard[0].unscored) == (1, 2)
    assert [each.uncovered for each in found.results] == [0, 1, 1]
    assert len(found.trust.verdict) == 5 and "2 of 3 cases are uncovered" in found.trust.verdict[3]
    brief = found.in_brief()
    assert "passes 16.8% of true failures" in brief["trust"][1]
    assert brief["rules"] == [f"usual, objects, cameras: {found.results[0].rule}"]
    assert str(brief).count("As a learned judge reads") == 1
    (notice,) = found.notices
    assert "neither trained nor calibrated on their objects" in notice and "cameras (" in notice
    assert sum(CONTROLS_TRIED in name for name in Store(tmp_path / "run").counts) == 3

    page = rollyard.report(rollyard.ReportConfig(paths=tmp_path / "run")).report
    assert "2 of 3 rollouts are not scored" in page.read_text()


def test_a_calibration_counts_what_it_left_out_and_widens_the_coverage(
    plain, model, tmp_path, monkeypatch
):
    def in_process(output, config, label, total, largest, run, reads):
        for units in output.missing(total):
            output.commit(write_part(output.root, units, run.args[0].start().produce(units)))

    def covered():
        return not coverage_of(Learned(model)).lacks(plain[2].info.case)

    monkeypatch.setattr("rollyard.pipelines.evaluation.calibrate.fill", in_process)
    settings = {"world": str(model), "stores": making.store_of(tmp_path / "mixed", plain[:3]).root}
    assert not covered()
    found = rollyard.calibrate(rollyard.CalibrateConfig(**settings))
    assert (found.replays, found.from_train_split, [*found.left_out.values()]) == (1, 0, [2])
    assert covered()
    assert Evidence.find(Learned(model), None, None).replayed.actions == widest(spans_of(plain[2]))
    assert found.in_brief().keys() == {"verdict", "out"} and len(found.verdict) == 5

    kept = rollyard.CalibrateConfig(**settings, keep_learned=True, out=tmp_path / "kept")
    assert rollyard.calibrate(kept).from_train_split == 2
