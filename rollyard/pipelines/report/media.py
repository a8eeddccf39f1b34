"""Pictures, videos and plots as data URIs, so that the page needs no other file."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from PIL import Image

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.resample import nearest_index
from rollyard.platform.core.transforms import resized
from rollyard.platform.evaluation.statistics.agreement import Agreement
from rollyard.platform.evaluation.trust.calibration import Fidelity

VIEW_SIZE = 192  # pixels on the page
_FRAME_RATE = 10  # Hz


def side_by_side(views: Sequence[np.ndarray]) -> Image.Image:
    strip = Image.fromarray(np.concatenate(views, axis=1))
    return strip.resize((VIEW_SIZE * len(views), VIEW_SIZE), Image.Resampling.NEAREST)


def picture(image: Image.Image) -> str:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return _uri("image/png", stream)


def video(episode: Episode) -> str:
    if not episode.views:
        return ""
    times = episode.times[0] + np.arange(0, np.ptp(episode.times) + 1e-6, 1 / _FRAME_RATE)
    if times[-1] < episode.times[-1] - 1e-6:
        times = np.append(times, episode.times[-1])
    tracks = [x.frames[nearest_index(x.times, times)] for x in [*episode.views.values()][::-1]]
    if episode.reference is not None:
        tracks.append(episode.reference[None].repeat(len(times), axis=0))
    height = min(*(each.shape[1] for each in tracks), VIEW_SIZE)
    sized = [resized(x, (height, max(round(x.shape[2] * height / x.shape[1]), 1))) for x in tracks]
    return film(np.concatenate(sized, axis=2))


def film(frames: Iterable[np.ndarray]) -> str:
    """Animated WebP, which every browser plays and which needs no video library."""
    first, *rest = map(Image.fromarray, frames)
    stream, duration = io.BytesIO(), round(1000 / _FRAME_RATE)
    first.save(
        stream, "WEBP", save_all=True, append_images=rest, duration=duration, quality=85, method=1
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
    return _plot_uri(figure)


def horizon_plot(horizon: Sequence[Fidelity]) -> str:
    figure = Figure(figsize=(8, 3), dpi=110, layout="constrained")
    errors = [each.tcp_error_mm for each in horizon if each.tcp_error_mm is not None]
    pictures = figure.add_subplot(121 if errors else 111, xlabel="seconds", ylabel="PSNR (dB)")
    times = [each.seconds for each in horizon]

    pictures.plot(times, [each.model.psnr for each in horizon], label="model")
    pictures.plot(times, [each.copied.psnr for each in horizon], "--", label="first frame, copied")
    pictures.legend(frameon=False)
    if errors:
        state = figure.add_subplot(122, xlabel="seconds", ylabel="TCP error (mm)")
        state.plot(times, errors)
        state.set_ylim(bottom=0)
    for axes in figure.axes:
        axes.grid(alpha=0.25)
    return _plot_uri(figure)


def scatter_plot(found: Agreement) -> str:
    figure, ends = Figure(figsize=(8, 4.6), dpi=110, layout="constrained"), np.array([-2, 102])
    axes = figure.add_subplot(xlabel="reference (%)", ylabel="estimate (%)", aspect="equal")
    fit = f"fit: {found.slope:.2f} x {100 * found.intercept:+.1f}"
    marks: list[Artist] = [
        *axes.plot(ends, ends, color="grey", linestyle="--", linewidth=1),
        *axes.plot(ends, found.slope * ends + 100 * found.intercept, color="black"),
    ]

    policies = list(dict.fromkeys(point.policy for point in found.points))
    for index, policy in enumerate(policies):
        own = [(p.reference, p.estimate) for p in found.points if p.policy == policy]
        marks.append(axes.scatter(*100 * np.array(own).T, marker="os^D"[index // 10 % 4], zorder=3))
    axes.set(xlim=ends, ylim=ends)
    axes.grid(alpha=0.25)

    labels = ["diagonal", fit, *(name[-40:] for name in policies)]
    legend = axes.legend(marks[:20], labels[:20], bbox_to_anchor=(1, 1), loc=2, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a user's name may hold dollar signs
    return _plot_uri(figure)


def _plot_uri(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return _uri("image/png", stream)


def _uri(kind: str, stream: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
