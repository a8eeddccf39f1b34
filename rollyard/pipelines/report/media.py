"""Pictures, videos and plots as data URIs, so that the page needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from rollyard.platform.contracts.episode import Episode
from rollyard.platform.contracts.observation import CONTROL_PERIOD

VIEW_SIZE = 192  # pixels on the page


def side_by_side(views: Sequence[np.ndarray]) -> Image.Image:
    strip = Image.fromarray(np.concatenate(views, axis=1))
    return strip.resize((VIEW_SIZE * len(views), VIEW_SIZE), Image.Resampling.NEAREST)


def picture(image: Image.Image) -> str:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return _uri("image/png", stream)


def video(episode: Episode) -> str:
    """Animated WebP, which every browser plays and which needs no video library."""
    reference = [] if episode.reference is None else [episode.reference]
    tracks = (view.frames for view in reversed(list(episode.views.values())))
    first, *rest = (side_by_side([*views, *reference]) for views in zip(*tracks, strict=True))

    stream, duration = io.BytesIO(), round(1000 * CONTROL_PERIOD)
    first.save(
        stream, "WEBP", save_all=True, append_images=rest, duration=duration, quality=75, method=1
    )
    return _uri("image/webp", stream)


def loss_plot(losses: Mapping[str, Sequence[float]]) -> str:
    figure = Figure(figsize=(8, 3.2), dpi=110, layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="loss", yscale="log")
    for name, values in losses.items():
        window = max(len(values) // 25, 1)
        smooth = np.convolve(values, np.ones(window) / window, "valid")
        if smooth.any():
            style = {"color": "black", "linewidth": 2.2} if name == "total" else {"linewidth": 1.1}
            axes.plot(np.arange(len(smooth)) + window / 2, smooth, label=name, **style)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False)

    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return _uri("image/png", stream)


def _uri(kind: str, stream: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
