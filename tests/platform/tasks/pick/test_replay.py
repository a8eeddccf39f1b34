from collections import Counter, defaultdict

import making
import numpy as np
import pytest

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.task import task_of
from rollyard.platform.failures.config import ReplayConfig, family_of
from rollyard.platform.failures.staged.source import Change, Source
from rollyard.platform.scenes.objects.catalogue import Catalogue


@pytest.fixture(scope="module")
def sources(episodes):
    return {each.info.id: each for each in episodes}


def of_family(replays, family):
    found = [
        e for e in replays if e.info.perturbation.family == family and e.info.perturbation.verified
    ]
    assert found
    return found


def rises(episode):
    heights = episode.truth.object_poses[..., 2]
    return heights - heights[0]


def test_a_zero_offset_replay_equals_its_source(episodes):
    for episode in episodes[:8]:
        replay = Source(episode, task_of(episode.info.case), Catalogue(), 0.02).run(Change())
        assert replay.start_frame == 0 and replay.outcome == episode.info.outcome
        np.testing.assert_array_equal(
            replay.truth.integration_state, episode.truth.integration_state
        )
        np.testing.assert_array_equal(replay.measured.tcp, episode.measured.tcp)


def test_every_label_agrees_with_the_stored_heights(episodes, replays):
    for episode in [*episodes, *replays]:
        rise, target = rises(episode), episode.info.case.target
        if np.delete(rise[-1], target).max(initial=0) >= 0.05:
            expected = {"wrong_object"}
        elif rise[-21:, target].min() >= 0.05:
            expected = {"success", "keep_out"}
        else:
            expected = {"miss" if np.abs(rise[:, target]).max() < 0.02 else "slip"}
        assert episode.info.outcome in expected

        if change := episode.info.perturbation:
            assert change.figures["displacement"] == np.abs(rise[:, target]).max()
            assert change.figures["threshold"] == 0.02


def test_every_family_is_made_and_near_misses_keep_their_true_label(replays):
    made = {each.info.perturbation.family for each in replays if each.info.perturbation.verified}
    assert made >= {
        *("offset", "boundary", "moved_target", "no_close", "early_close", "slip"),
        *("wrong_yaw", "wrong_object", "stall"),
    }
    assert not any(each.info.success for each in replays if each.info.perturbation.verified)
    assert any(each.info.success for each in replays)


def test_a_replay_is_its_source_until_it_diverges(replays, sources):
    for replay in replays:
        change, source = replay.info.perturbation, sources[replay.info.source]
        assert replay.info.case.split == source.info.case.split
        if change.family != "moved_target":
            same = slice(change.start_frame + 1)
            assert replay.info.case == source.info.case
            np.testing.assert_array_equal(
                replay.views["wrist"].frames[same], source.views["wrist"].frames[same]
            )


def test_the_offset_ramps_in_before_the_closing_and_holds_through_the_lift(replays, sources):
    for replay in of_family(replays, "offset"):
        source = sources[replay.info.source]
        gap = replay.executed.tcp[:, 0, :3] - source.executed.tcp[:, 0, :3]
        closing = source.info.frames_of("close")[0]
        assert not gap[0].any() and replay.info.outcome == "miss"
        assert np.abs(gap[closing - 1 :] - replay.info.perturbation.offset).max() < 5e-4


def test_a_boundary_pair_straddles_the_boundary_by_5_to_10_mm(replays):
    pairs = defaultdict(list)
    for replay in replays:
        if replay.info.perturbation.pair:
            pairs[replay.info.perturbation.pair].append(replay.info)
    assert pairs
    for failed, held in pairs.values():
        assert held.success and not failed.success and held.source == failed.source
        assert (
            0.005
            <= np.linalg.norm(np.subtract(failed.perturbation.offset, held.perturbation.offset))
            < 0.01
        )


def test_a_moved_target_meets_the_very_same_commands(replays, sources):
    for replay in of_family(replays, "moved_target"):
        source, target = sources[replay.info.source], replay.info.case.target
        np.testing.assert_array_equal(replay.executed.joints, source.executed.joints)
        moved = replay.truth.object_poses[0, target, :3] - source.truth.object_poses[0, target, :3]
        assert np.linalg.norm(moved) == pytest.approx(0.05)


def test_each_further_family_fails_in_its_own_way(replays, sources):
    for replay in of_family(replays, "no_close"):
        assert replay.measured.gripper.min() > 0.09
    for replay in of_family(replays, "early_close"):
        closing = sources[replay.info.source].info.frames_of("close")[0]
        assert replay.measured.gripper[:closing].min() < 0.004
    for replay in of_family(replays, "slip"):
        rise = rises(replay)[:, replay.info.case.target]
        assert rise.max() > 0.02 and rise[-1] < rise.max() - 0.01
    for replay in of_family(replays, "wrong_yaw"):
        source = sources[replay.info.source]
        np.testing.assert_allclose(
            replay.executed.tcp[..., :3], source.executed.tcp[..., :3], atol=1e-3
        )
        assert abs(replay.executed.tcp[-1, 0, 3:] @ source.executed.tcp[-1, 0, 3:]) < np.cos(0.6)
    for replay in of_family(replays, "wrong_object"):
        assert rises(replay)[-1].argmax() != replay.info.case.target


def test_any_count_keeps_to_the_mix():
    mix = {"offset": 3, "slip": 1, "no_close": 0}
    for count in (4, 10, 37, 1000):
        made = Counter(family_of(mix, index) for index in range(count))
        assert abs(made["slip"] - count / 4) <= 1.5 and not made["no_close"]


def test_a_failure_is_the_same_alone_and_among_others(store, failures):
    alone = making.replayer(store.root).produce(range(7, 9))
    assert alone.entries and all(entry in failures.entries for entry in alone.entries)


def test_a_threshold_above_5_cm_is_refused():
    with pytest.raises(ValueError, match="threshold"):
        ReplayConfig(threshold=0.06)


def test_a_mistyped_family_is_named(store):
    with pytest.raises(RollyardError, match="Did you mean 'offset'"):
        making.replayer(store.root, mix={"ofset": 1})
