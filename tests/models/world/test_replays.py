"""The measures, on worlds whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from networks import prepared

from rollyard.models.judge.verdict import judged_outcome
from rollyard.models.vision import stacked_views
from rollyard.models.world.likeness import Comparer
from rollyard.models.world.replays import Replays
from rollyard.platform.core.case import Case
from rollyard.platform.core.episode import Outcome
from rollyard.platform.tasks.pick.case import PickOutcome


class KnownWorld:
    def __init__(self, judge, episode, frozen):
        self.judge, self._episode, self._frozen = judge, episode, frozen

    def advance(self, rollouts, plans):
        for rollout, plan in zip(rollouts, plans, strict=True):
            for _ in plan:
                true = self._episode.observation(len(rollout.seen))
                still = replace(rollout.seen[-1], time=true.time)
                rollout.seen.append(still if self._frozen else true)


def test_the_truth_scores_perfectly_and_a_frozen_world_like_the_copy(shards, episodes):
    judge, episode = prepared("world", shards)[1].judge, episodes[0]
    (perfect, video), (frozen, _) = (
        Replays(KnownWorld(judge, episode, each), Comparer(False, "cpu")).measure([episode])[0]
        for each in (False, True)
    )
    assert np.array_equal(*np.split(video, 2, axis=1))
    assert {
        (x.model.squared_error, x.tcp_error) for x in (*perfect.horizon, perfect.next_chunk)
    } == {(0, 0)}
    assert (perfect.direction_cosine, perfect.gripper_accuracy) == pytest.approx((1, 1))
    assert perfect.read_error_generated == perfect.read_error_real

    assert all(each.model == each.copied for each in (*frozen.horizon, frozen.next_chunk))
    first, later = stacked_views([episode.observation(0), episode.observation(8)]) / 255
    assert frozen.horizon[1].model.squared_error == pytest.approx(((first - later) ** 2).mean())
    moved = episode.measured.tcp[8, 0, :3] - episode.measured.tcp[0, 0, :3]
    assert frozen.horizon[1].tcp_error == pytest.approx(np.linalg.norm(moved))
    assert frozen.direction_cosine == 0 and frozen.gripper_accuracy < 1


def test_lpips_is_zero_only_for_the_same_picture(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torchvision.models, "alexnet", lambda weights: torchvision.models.AlexNet())
    one, other = torch.randint(256, (2, 1, 2, 48, 48, 3), dtype=torch.uint8)
    same, unlike = Comparer(True, "cpu").compare(*[torch.cat([one, x]) for x in (other, one, one)])
    assert same.lpips == 0 < unlike.lpips


class ScriptedJudge(torch.nn.Linear):
    def __init__(self, named, other):
        super().__init__(1, 1)
        self._logits = 2 * torch.tensor([named, other]).T - 1.0

    def logits(self, views, target):
        return self._logits[-len(views) :]


@pytest.mark.parametrize(
    ("named", "other", "outcome"),
    [
        ([0] + [1] * 21, 0, Outcome.SUCCESS),
        ([0] * 2 + [1] * 20, 0, PickOutcome.NOT_LIFTED),
        ([1] * 10 + [0] * 3 + [1] * 9, 0, PickOutcome.NOT_LIFTED),
        ([1] * 10 + [0] + [1] * 11, 0, Outcome.SUCCESS),
        ([1] * 21 + [0], 0, PickOutcome.NOT_LIFTED),
        ([0] * 22, 1, PickOutcome.WRONG_OBJECT),
    ],
)
def test_a_verdict_needs_the_right_object_for_the_whole_hold(episodes, named, other, outcome):
    episode = next(each for each in episodes if each.info.success)
    seen = [*map(episode.observation, range(len(episode)))]
    assert judged_outcome(ScriptedJudge(named, [other] * 22), episode.info.case, seen) is outcome


@pytest.mark.parametrize(
    ("named", "at_any_step", "outcome"),
    [
        ([0] * 5 + [1] * 3 + [0] * 14, True, Outcome.SUCCESS),
        ([0] * 5 + [1] * 3 + [0] * 14, False, Outcome.FAILED),
        ([0] * 5 + [1] * 2 + [0] * 15, True, Outcome.FAILED),
        ([0] * 21 + [1], True, Outcome.SUCCESS),
    ],
)
def test_an_environments_success_stands_whatever_follows(episodes, named, at_any_step, outcome):
    own, judge = episodes[0].info.case, ScriptedJudge(named, [0] * 22)
    shared = {name: getattr(own, name) for name in Case.model_fields}
    case = Case(**shared | {"task_kind": "reach", "hold_time": 0, "at_any_step": at_any_step})
    judge.judged = ["reach"]
    assert judged_outcome(judge, case, [*map(episodes[0].observation, range(22))]) is outcome


@pytest.mark.parametrize(("limit", "outcome"), [(1.8, Outcome.SUCCESS), (1.7, Outcome.FAILED)])
def test_what_is_drawn_after_an_environments_time_limit_does_not_count(episodes, limit, outcome):
    class DoneLate(ScriptedJudge):
        def logits(self, views, target):
            return (torch.arange(len(views)) - 17.5)[:, None].expand(-1, 2)

    own, judge = episodes[0].info.case, DoneLate([0], [0])
    shared = {name: getattr(own, name) for name in Case.model_fields}
    case = Case(**shared | {"task_kind": "reach", "time_limit": limit, "at_any_step": True})
    judge.judged = ["reach"]
    assert judged_outcome(judge, case, [*map(episodes[0].observation, range(22))]) is outcome
