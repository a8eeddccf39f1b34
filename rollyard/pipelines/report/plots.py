"""The report's plots, as data URIs."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from rollyard.pipelines.report.media import data_uri
from rollyard.platform.evaluation.statistics.agreement import Agreement
from rollyard.platform.evaluation.trust.calibration import Fidelity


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
    return data_uri("image/png", stream.getvalue())
