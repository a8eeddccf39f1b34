"""An episode's state, actions and progress against time, for a cursor to run along."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rollyard.pipelines.report.media import data_uri
from rollyard.platform.core.embodiment import Channel
from rollyard.platform.core.episode import ArmTrack, Episode

_PANEL, _TITLE, _FOOT, _LEFT, _RIGHT = 92, 22, 24, 52, 10  # pixels
_MOST_PANELS, _MOST_LINES = 10, 16
_DPI, _PROGRESS = 96, "Progress"


def plot_of(episode: Episode, failure: float | None, width: int) -> dict[str, Any]:
    """With the shares of the picture's width at which its time begins and ends."""
    panels = [*_panels(episode)][:_MOST_PANELS]
    if not panels:
        return {"image": None}
    times, height = episode.times - episode.times[0], len(panels) * _PANEL + _FOOT
    figure, seconds = Figure((width / _DPI, height / _DPI)), max(float(times[-1]), 1e-3)
    for row, (title, solid, dashed) in enumerate(panels):
        bottom = (height - (row + 1) * _PANEL) / height
        box = _LEFT / width, bottom, 1 - (_LEFT + _RIGHT) / width, (_PANEL - _TITLE) / height
        axes = figure.add_axes(box, xlim=(0, seconds))
        for numbers, style in ((solid, "-"), (dashed, ":")):
            if numbers is not None:
                axes.set_prop_cycle(None)
                axes.plot(times, numbers[:, :_MOST_LINES], style, linewidth=1.2)
        if title == _PROGRESS:
            axes.set_ylim(-0.05, 1.05)
        if failure is not None:
            axes.axvline(failure - episode.times[0], color="#c0392b", linewidth=1.2)
        axes.set_title(title, fontsize=9, loc="left", pad=3, parse_math=False, y=1)
        axes.tick_params(labelsize=8, labelbottom=row == len(panels) - 1, length=2)
        axes.locator_params("y", nbins=3)
        axes.xaxis.set_major_formatter("{x:g} s")
        axes.spines[["top", "right"]].set_visible(False)

    figure.savefig(stream := io.BytesIO(), format="svg")
    image = data_uri("image/svg+xml", stream.getvalue())
    return {"image": image, "left": _LEFT / width, "right": 1 - _RIGHT / width, "seconds": seconds}


def _panels(episode: Episode) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    if episode.progress is not None:
        yield _PROGRESS, episode.progress[:, None], None
    state = _numbers(episode.embodiment.state, episode.measured)
    actions = _numbers(episode.embodiment.action, episode.executed)
    for name, numbers in state.items():
        if name in actions and actions[name].shape == numbers.shape:
            yield f"{name}: state, and action (dotted)", numbers, actions.pop(name)
        else:
            yield f"{name}: state", numbers, None
    for name, numbers in actions.items():
        yield f"{name}: action", numbers, None


def _numbers(channels: Sequence[Channel], track: ArmTrack) -> dict[str, np.ndarray]:
    found = {}
    for channel, numbers in track.by_channel(channels):
        # Of a pose, the position. Its quaternion may change sign, which would look like a jump.
        name = f"{channel.name} x, y, z" if channel.track == "tcp" else channel.name
        unit = f" ({channel.unit})" if channel.unit else ""
        found[name + unit] = numbers[:, :3] if channel.track == "tcp" else numbers
    return found
