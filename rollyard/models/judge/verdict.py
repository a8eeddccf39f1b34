"""The task's success rule, applied to video."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.ndimage import median_filter

from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.text import tokenize
from rollyard.models.vision import stacked_views
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.observation import Observation
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.tasks.pick.success import entered_keep_out, hold_steps, stayed_up

_STEADY = 5  # frames: an object cannot fall and be up again within half of these


@torch.inference_mode()
def judged_outcome(judge: JudgeNetwork, case: Case, seen: Sequence[Observation]) -> Outcome:
    """An imported task is judged by its last frame, if the judge has learned from its verdicts."""
    if case.scene.robot and case.scene.body not in judge.judged:
        return Outcome.UNJUDGED

    device, hold = next(judge.parameters()).device, seen[-hold_steps(case) - 1 :]
    target = tokenize([case.target_words] * len(hold))
    logits = judge.logits(torch.from_numpy(stacked_views(hold)).to(device), target.to(device))
    named, other = median_filter(logits.cpu().numpy(), (_STEADY, 1), mode="nearest").T

    if case.scene.robot:
        return Outcome.SUCCESS if named[-1] > 0 else Outcome.FAILED
    if other[-1] > max(named[-1], 0):
        return Outcome.WRONG_OBJECT
    if not stayed_up(case, named > 0):
        return Outcome.NOT_LIFTED
    if _took_its_twin(case, seen):
        return Outcome.WRONG_OBJECT

    times, tcp = np.array([each.time for each in seen]), [each.state.tcp for each in seen]
    return Outcome.KEEP_OUT if entered_keep_out(case, times, np.array(tcp)) else Outcome.SUCCESS


def _took_its_twin(case: Case, seen: Sequence[Observation]) -> bool:
    """Objects of one description differ by place: the one taken is nearest the last closing."""
    objects = case.scene.objects
    target, gripper = objects[case.target], case.scene.rig.gripper
    still_open = (x for x in reversed(seen) if not is_closing(gripper, x.commanded.gripper))
    closing = next(still_open, seen[0])
    alike = [each for each in objects if each.description == target.description]
    return min(alike, key=lambda each: math.dist(each.position, closing.state.tcp[:2])) != target
