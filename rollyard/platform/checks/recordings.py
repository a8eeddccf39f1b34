"""Checks of an Embodiment, and of Episodes against theirs."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rollyard.platform.checks.findings import Findings
from rollyard.platform.core.embodiment import Channel, Embodiment, size_on
from rollyard.platform.core.episode import ArmTrack, Episode
from rollyard.platform.rollout.guards import embodiment_flaws


def check_embodiment(robot: Embodiment, findings: Findings) -> None:
    findings.look("the channels can be used", lambda: embodiment_flaws(robot))
    for each in robot.action:
        if each.track == "vector" and each.kind != "tcp_delta" and not each.meaning:
            findings.warnings.append(
                f"The action `{each.name}` is repeated while the robot waits for a policy. Set its "
                "`meaning` to absolute, or to delta if it should then be 0."
            )
    if not robot.cameras:
        findings.warnings.append("Without a View in `cameras`, there is no video to learn or show.")


def check_episodes(episodes: Iterable[Episode], findings: Findings) -> None:
    """Each breach is named once, with the first episode that has it."""
    rules = {
        "times rise": _times,
        "tracks fit the embodiment": _tracks,
        "views fit the embodiment": _views,
        "labels fit the frames": _labels,
    }
    found: dict[str, dict[str, str]] = {name: {} for name in rules}
    for episode in episodes:
        for name, rule in rules.items():
            for breach in rule(episode):
                found[name].setdefault(breach, f"In episode {episode.info.name}, {breach}")
    for name, breaches in found.items():
        findings.look(name, breaches.values)


def _times(episode: Episode) -> Iterator[str]:
    clocks = {f"views['{name}'].times": view.times for name, view in episode.views.items()}
    for name, times in {"times": episode.times, **clocks}.items():
        if not (times.ndim == 1 and times.size and np.isfinite(times).all()):
            yield f"`{name}` is not a row of finite numbers. Give one time for each frame."
        elif (np.diff(times) <= 0).any():
            yield f"`{name}` does not rise. Put the frames in order, and give each once."


def _tracks(episode: Episode) -> Iterator[str]:
    robot, count = episode.embodiment, len(episode)
    yield from _track("measured", episode.measured, robot.state, count)
    yield from _track("executed", episode.executed, robot.action, count)


def _track(name: str, track: ArmTrack, channels: Sequence[Channel], count: int) -> Iterator[str]:
    for field in ("vector", "joints", "tcp", "gripper"):
        array, size = getattr(track, field), size_on(channels, field)
        if array is None:
            array = np.empty((count, 0))
        # A command also carries the measured joints and pose of a robot that does not take them.
        is_spare = not size and field != "vector"
        if len(array) != count or not (is_spare or array.size == count * size):
            yield (
                f"`{name}.{field}` does not hold {size} numbers for each frame. Make it agree "
                "with the embodiment's channels."
            )
        elif not np.isfinite(array).all():
            yield f"`{name}.{field}` holds NaN or infinity. Fill or drop those frames."
    if (
        track.tcp.shape[-1:] == (7,)
        and (abs(np.linalg.norm(track.tcp[..., 3:], axis=-1) - 1) > 1e-3).any()
    ):
        yield f"a quaternion of `{name}.tcp` has not length 1. Give [x, y, z, qw, qx, qy, qz]."


def _views(episode: Episode) -> Iterator[str]:
    robot = episode.embodiment
    if {*episode.views} != {*robot.views}:
        yield f"the views are {[*episode.views]}, not {[*robot.views]}. Give one for each camera."
        return
    for camera in robot.cameras:
        view, size = episode.views[camera.name], (camera.height, camera.width, 3)
        if (view.frames.dtype, view.frames.shape) != (np.uint8, (len(view.times), *size)):
            yield f"the view {camera.name} is not uint8 {list(size)} at each time. Resize it."
        elif (view.frames == view.frames[0, 0, 0]).all():
            yield f"the view {camera.name} is of one colour throughout. Draw the scene into it."


def _labels(episode: Episode) -> Iterator[str]:
    info, count, progress = episode.info, len(episode), episode.progress
    frames = [each.frame for each in info.events] + [each.frame for each in info.rounds]
    if any(not 0 <= frame < count for frame in frames):
        yield "an event or a round lies outside the frames. Count frames from 0."
    if progress is None:
        return
    if progress.shape != (count,) or not ((progress >= 0) & (progress <= 1)).all():
        yield "`progress` is not a number from 0 to 1 for each frame. Give that, or None."
