from dataclasses import replace

import numpy as np
import pytest

from rollyard.platform.evaluation.rollout_row import row_of
from rollyard.platform.evaluation.trust.calibration import Calibration, findings_of
from rollyard.platform.evaluation.trust.card import trust_card
from rollyard.platform.evaluation.trust.replay_row import Glimpse, Likeness, ReplayRow
from rollyard.platform.records.coverage import setup_of

LIKENESS = Likeness(squared_error=0.01, moving_squared_error=0.1, ssim=0.5, lpips=None)
GLIMPSE = Glimpse(model=LIKENESS, copied=LIKENESS, tcp_error=0.002)


def replay(name, success, in_model, chunks=5, **changes):
    row = ReplayRow(
        id=str(name),
        source=str(name),
        origin="simulated",
        instruction="",
        family="",
        margin=None,
        actions=(0,),
        success=success,
        success_in_model=in_model,
        judged_on_real=success,
        judged_on_generated=True,
        horizon=(GLIMPSE,) * chunks,
        next_chunk=GLIMPSE,
        direction_cosine=None,
        gripper_accuracy=1,
        read_error_real=0.003,
        read_error_generated=0.01,
    )
    return row.model_copy(update=changes)


def test_findings_count_each_kind_of_error():
    found = findings_of(
        [
            replay("a", True, True),
            replay("b", True, True),
            replay("c", True, False),
            replay(1, False, True, family="offset", margin=0.025),
            replay(2, False, False, family="boundary", margin=0.039),
            replay(3, False, False, family="offset", margin=0.08),
            replay(4, False, False, family="moved_target", source="a"),
            replay(5, False, True, family="moved_target", source="b"),
            replay(6, False, False, family="moved_target", source="c"),
        ],
        10,
    )
    assert (found.false_success.value, found.false_failure.value) == pytest.approx((1 / 3, 1 / 3))
    by_margin = {k: (v.value, v.count) for k, v in found.false_success_by_margin.items()}
    assert by_margin == {"2 to 4 cm": (0.5, 2), "6 cm or more": (0, 1)}
    # A source that the model fails anyway says nothing of contact.
    assert (found.moved_target.value, found.moved_target.count) == (0.5, 2)
    assert (found.judge_error_real.value, found.judge_error_generated.value) == (0, 6 / 9)
    assert (found.video_state_mm, found.next_chunk.model.psnr) == pytest.approx((7, 20))


@pytest.mark.parametrize(("telling", "low", "high"), [(1, 0.95, 1), (0, 0.3, 0.7)])
def test_the_classifier_knows_only_what_the_actions_give_away(telling, low, high):
    noise = np.random.default_rng(0).random(100)
    # Some are of a robot with more numbers.
    actions = [(telling * (k % 2) + noise[k], *[1.0] * (k % 3)) for k in range(100)]
    rows = [replay(k, k % 2 == 1, True, actions=actions[k]) for k in range(100)]
    assert low <= findings_of(rows, 10).actions_only_accuracy <= high


def test_a_trust_card_names_what_its_calibration_does_not_cover(episodes):
    rollout = replace(row_of(0, episodes[0]), duration=2.0)
    replays = [replay(k, k % 2 == 1, k % 2 == 1, chunks=5 if k else 50) for k in range(20)]

    def notices(rollout=rollout, replays=replays, reference="real"):
        calibration = Calibration(
            **dict(findings_of(replays, 10)),
            model={},
            reference=reference,
            setups=[setup_of(episodes[0].info.case)],
            from_train_split=0,
            agreement=None,
            agreement_without_wrappers=None,
        )
        found = trust_card(calibration, [rollout], []).notices
        return " ".join(each for each in found if "over policies" not in each)

    other = next(e for e in episodes if e.info.case.scene.rig.name != rollout.case.scene.rig.name)
    assert notices() == ""
    assert "not valid for a real arm" in notices(reference="simulator")
    assert "beyond the 2 s" in notices(replace(rollout, duration=2.1))
    for limit, is_beyond in ((2.1, False), (2.4, True)):  # a chunk lasts 0.4 s
        case = rollout.case.model_copy(update={"time_limit": limit, "hold_time": 0})
        assert ("beyond" in notices(replace(rollout, case=case, duration=2.4))) == is_beyond
    assert "does not hold for" in notices(replace(rollout, case=other.info.case))
    assert "passes 100% of 1 true failures" in notices(replays=[replay(0, False, True)])
    assert "no calibration" in trust_card(None, [rollout], []).notices[0]
