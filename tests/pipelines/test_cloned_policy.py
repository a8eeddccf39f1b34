"""The agreement study's policy that is no Sys1."""

import making
import numpy as np
import pytest
from cloned_policy import STEPS, moves_of, plan_of


@pytest.mark.parametrize("task", ["drawer", "carry"])
def test_its_labels_decode_to_the_commands_that_followed(task):
    commands = making.run(making.cases(1, task={"kind": task})[0]).executed
    for frame, moves in enumerate(moves_of(commands)[:-STEPS]):
        plan, later = plan_of(moves, commands.tcp[frame]), slice(frame + 1, frame + 1 + STEPS)
        planned, true = plan.tcp.reshape(STEPS, -1, 7), commands.tcp[later]
        np.testing.assert_allclose(planned[..., :3], true[..., :3], atol=1e-6)
        np.testing.assert_allclose(np.abs((planned * true)[..., 3:].sum(axis=-1)), 1)
        np.testing.assert_allclose(plan.gripper.ravel(), commands.gripper[later].ravel(), atol=1e-6)
