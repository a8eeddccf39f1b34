"""The weights that ship, against the simulator on scenes that they never saw."""

import making
import pytest

import rollyard
from rollyard.actors.environments.names import environment_of
from rollyard.models.judge.verdict import judged_outcome
from rollyard.models.world.context import Rollout
from rollyard.pipelines.evaluation.trust import Evidence
from rollyard.platform.core.episode import Outcome
from rollyard.platform.records.clips import clip_text
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part
from rollyard.platform.tasks.pick.case import PickOutcome

WORLD = environment_of("world:reference")


def lifts(episodes):
    cases = [each.info.case for each in episodes]
    rollouts = [
        Rollout(case, clip_text(case, "simulated"), [each.observation(0)])
        for case, each in zip(cases, episodes, strict=True)
    ]
    imagination = WORLD.imagination("cpu")
    imagination.advance(rollouts, [[*map(x.executed.at, range(1, len(x)))] for x in episodes])
    found = (judged_outcome(imagination.judge, each.case, each.seen) for each in rollouts)
    return sum(each is Outcome.SUCCESS for each in found)


def test_the_same_commands_lift_the_target_only_where_it_lies(tmp_path):
    cases = making.cases(4, task=making.PLAIN | {"hold_time": 0.4})
    successes = [making.run(case, draw=True) for case in cases]
    store, root = making.store_of(tmp_path / "successes", successes), tmp_path / "moved"
    job = making.replayer(store.root, mix={"moved_target": 1})
    with open_output(root, making.manifest(root)) as output:
        output.commit(write_part(root, range(4), job.produce(range(4))))
        output.finish()

    misses = list(rollyard.EpisodeStore(root))
    assert [each.info.outcome for each in misses] == [PickOutcome.MISS] * 4
    assert lifts(successes) >= 3 and lifts(misses) <= 1


def test_its_calibration_is_of_these_weights():
    calibration = Evidence.find(WORLD, None, None).calibration
    assert calibration.model == WORLD.digests and calibration.agreement


def test_its_report_has_the_agreement_by_policy_and_by_case(tmp_path):
    config = rollyard.ReportConfig(paths=WORLD.checkpoint / "calibration", out=tmp_path / "a.html")
    page = rollyard.report(config).report.read_text()
    assert "Success rates in both worlds" in page and "paired cases" in page


@pytest.mark.parametrize("folder", [".", "calibration"])
def test_its_files_are_whole(folder):
    assert rollyard.verify(rollyard.VerifyConfig(path=WORLD.checkpoint / folder)).ok
