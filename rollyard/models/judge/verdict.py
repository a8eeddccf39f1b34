"""What a judge makes of a video: the task's success rule applied to it, and its progress."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import torch
from scipy.ndimage import median_filter
from torch import Tensor

from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.text import tokenize
from rollyard.models.vision import views_on
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.task import task_of

STEADY = 5  # frames: what is done cannot be undone and done again within half of these
_AT_ONCE = 128  # frames


@torch.inference_mode()
def judged_outcome(judge: JudgeNetwork, case: Case, seen: Sequence[Observation]) -> str:
    """Unless its task marks every frame, the judge must have learned from its verdicts."""
    task, name = (
        task_of(case),
        case.task_kind if case.embodiment.has_servos else case.embodiment.key,
    )
    if not (task.marks_every_frame or name in judge.judged):
        return Outcome.UNJUDGED
    if case.at_any_step:
        # A world model draws whole rounds, and an environment stops within one.
        counted = [x for x in seen if x.time - seen[0].time < case.time_limit + case.period / 2]
    else:
        counted = [*seen[-case.hold_steps - 1 :]]
    named, other = _read(judge, judge.logits, case, counted).T

    outcome = task.judged(case, seen, named, other)
    times, tcp = np.array([each.time for each in seen]), np.array([x.state.tcp for x in seen])
    return (outcome == Outcome.SUCCESS and task.violation(case, times, tcp)) or outcome


@torch.inference_mode()
def judged_progress(
    judge: JudgeNetwork, case: Case, seen: Sequence[Observation]
) -> np.ndarray | None:
    """For each frame, from 0 to 1. None if the judge has not learned progress."""
    if not judge.progress_head:
        return None
    return _read(judge, judge.progress, case, seen).astype(float)


def _read(
    judge: JudgeNetwork,
    head: Callable[[Tensor, Tensor], Tensor],
    case: Case,
    seen: Sequence[Observation],
) -> np.ndarray:
    """One answer for each frame, steadied."""
    device = next(judge.parameters()).device
    words = tokenize([case.subject_words]).to(device)
    read = [head(views_on(device, x), words.expand(len(x), -1)) for x in batched(seen, _AT_ONCE)]
    return median_filter(torch.cat(read).cpu().numpy(), STEADY, mode="nearest", axes=0)
