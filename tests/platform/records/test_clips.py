import numpy as np
import pytest

from rollyard.platform.geometry.pose import top_down
from rollyard.platform.records.clips import aligned_frames
from rollyard.platform.records.controls import control_features


@pytest.mark.parametrize(
    ("rate", "expected"),
    [(10, [1, 3, 5, 7]), (30, [0, 3, 9, 15]), (15, [0, 3, 6, 9]), (50, [0, 3, 13, 23])],
)
def test_alignment_follows_time_and_clamps_before_the_start(rate, expected):
    assert (
        aligned_frames(np.arange(100) / rate, 3, np.array([-2, 0, 2, 4]), 0.1).tolist() == expected
    )


def test_controls_are_causal_velocities_with_the_absolute_opening():
    times = 0.1 * np.arange(6)
    tcp, gripper = top_down(times[:, None] * (0.2, 0, -0.1), 0.5 * times), np.linspace(0.1, 0, 6)
    features = control_features(tcp, gripper, 0.1)

    assert not features[0, :6].any()
    np.testing.assert_allclose(features[2:, :6], [(0.2, 0, -0.1, 0, 0, 0.5)] * 4, atol=1e-9)
    np.testing.assert_array_equal(features[:, 6], gripper)
    np.testing.assert_allclose(control_features(tcp[:3], gripper[:3], 0.1), features[:3])


def test_a_clips_controls_are_its_own_commands_offset_included(built):
    for episode, _, clips in built.rows:
        whole = control_features(episode.executed.tcp[:, 0], episode.executed.gripper[:, 0], 0.1)
        for clip in clips:
            assert clip.future == tuple(range(clip.context[-1] + 1, clip.context[-1] + 5))
            np.testing.assert_allclose(clip.controls, whole[list(clip.future)], atol=1e-9)
            assert clip.failure != episode.info.success
