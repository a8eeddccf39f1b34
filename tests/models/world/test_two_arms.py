"""The model of nine tasks, against the simulator's two arms."""

from pathlib import Path

import making
import numpy as np

from rollyard.models.world.context import Rollout
from rollyard.models.world.imagination import Imagination
from rollyard.platform.records.clips import clip_text

MODEL = Path(__file__).parents[3] / "benchmarks/models/world-tasks"


def test_the_joints_stay_with_the_simulators_whether_or_not_it_is_cached():
    episode = making.run(case := making.cases(1, task={"kind": "carry"})[0], draw=True)
    imagination, found = Imagination(MODEL), []
    for imagination.cached in (True, False):
        rollout = Rollout(case, clip_text(case, "simulated"), [episode.observation(0)])
        imagination.advance([rollout], [[*map(episode.executed.at, range(1, 31))]])
        joints = np.array([each.state.joints for each in rollout.seen])
        errors = np.abs(joints - episode.measured.joints[:31])
        assert errors.mean() < 0.003 and errors[-1].max() < 0.005
        found.append([each.state.tcp for each in rollout.seen])
    np.testing.assert_allclose(*found, atol=1e-4)
