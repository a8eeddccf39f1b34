from dataclasses import replace

import numpy as np
import pytest

from rollyard.platform.core.geometry.pose import top_down
from rollyard.platform.records.clips import aligned_frames, make_clips
from rollyard.platform.records.config import RecordConfig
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


@pytest.mark.parametrize("rate", [10, 15, 30, 50])
def test_a_clip_spans_the_same_time_at_any_source_rate(episodes, rate):
    source = next(each for each in episodes if not each.info.case.disturbances)
    times = np.arange(0, source.times[-1], 1 / rate)
    poses = source.truth.object_poses[np.rint(10 * times).astype(int)]
    episode = replace(source, times=times, truth=replace(source.truth, object_poses=poses))

    clips = make_clips(episode, RecordConfig(), 99, np.random.default_rng(0))
    assert len(clips) >= times[-1] // 0.4 - 1
    for index, clip in enumerate(clips):
        wanted = np.clip(0.4 * index + 0.1 * np.arange(-9, 13), 0, times[-1])
        assert np.abs(times[[*clip.context, *clip.future]] - wanted).max() <= 0.5 / rate + 1e-9


def test_a_build_without_records_keeps_the_same_clips(label, built, episodes):
    _, records, clips = label(episodes[:1], records=False).rows[0]
    assert built.rows[0][1] and not records and clips == built.rows[0][2]


def test_a_clip_says_what_is_up_and_never_whether_it_is_a_replay(built):
    texts = {episode.info.id: clips[0].text for episode, _, clips in built.rows if clips}
    for episode, _, clips in built.rows:
        heights = episode.truth.object_poses[..., 2]
        for clip in clips:
            assert clip.failure != episode.info.success and clip.text == texts[episode.info.source]
            up = heights[list(clip.future)] - heights[0] >= 0.05
            assert [*map(len, clip.raised)] == up.sum(axis=1).tolist()
