"""The report's pictures, each as the `src` of an image. No text of the user's is drawn in them."""

import base64
import io
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmconf._thresholds.messages import percent
from llmconf._thresholds.policy import Threshold
from llmconf.calibration.metrics import RiskCoverage
from llmconf.calibration.reliability import Curve
from llmconf.report._content import Period
from llmconf.result import SIGNALS

# Okabe and Ito's colours, which people with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#6b7280"
_SIGNAL_COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#111827", GREY)


def reliability(curve: Curve, beside: Curve, fitted: bool) -> str:
    """Zoomed in as far as both curves allow, so that a pair shares its scale."""
    lowest = min(min(part.confidence, part.low) for part in curve.bins + beside.bins)
    start = max(0, np.floor(lowest * 10 - 0.2) / 10)
    view = start, 1 + (1 - start) / 50
    axes = _axes("Stated confidence", "Share that was right")
    stated, right, low, high = np.array([(b.confidence, b.accuracy, b.low, b.high) for b in curve.bins]).T
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Perfect calibration")
    axes.errorbar(
        stated,
        right,
        [right - low, high - right],
        fmt="o-",
        color=BLUE if fitted else ORANGE,
        markersize=4,
        linewidth=1.2,
        capsize=2.5,
        label="Measured, with 95% interval",
    )
    axes.set(xlim=view, ylim=view)
    return _image(axes)


def trade_off(curve: RiskCoverage, threshold: Threshold | None) -> str:
    unit = threshold.policy.per if threshold else "field"
    axes = _axes(f"Share of {unit}s reviewed", f"Wrong among accepted {unit}s")
    # The first few accepted are too few to show a rate.
    shown = np.unique(
        np.searchsorted(curve.coverage, np.linspace(0.03, 1, 300)).clip(max=len(curve.risk) - 1)
    )
    load = 1 - curve.coverage[shown] * (1 - (threshold.policy.audit_rate if threshold else 0))
    axes.plot(load, curve.risk[shown], "-" if len(shown) > 20 else "o-", color=BLUE, label="Each cutoff")
    if threshold and threshold.policy.max_error:
        limit = threshold.policy.max_error
        axes.axhline(limit, linestyle="--", color=RED, linewidth=1, label=f"Limit, {percent(limit)}")
    if threshold and threshold.error is not None and threshold.bound is not None:
        reach = np.array([[0], [max(0, threshold.bound - threshold.error)]])
        label = "Threshold, with its 95% bound"
        axes.errorbar(
            threshold.review_load, threshold.error, reach, fmt="o", color="#111827", capsize=4, label=label
        )
    axes.set(xlim=(0, 1), ylim=(0, max(axes.get_ylim()[1], 0.01)))
    return _image(axes)


def outcomes_over_time(periods: Sequence[Period]) -> str:
    axes = _timeline(periods, "Share of fields")
    at = [period.last for period in periods]
    axes.plot(at, [period.confidence for period in periods], color=BLUE, label="Mean confidence")
    axes.plot(at, [period.accepted for period in periods], color=GREEN, label="Accepted")
    if checked := [(p.last, a.accuracy, a.low, a.high) for p in periods if (a := p.accuracy)]:
        where, right, low, high = np.array(checked).T
        reach = np.maximum([right - low, high - right], 0)
        axes.errorbar(where, right, reach, fmt="o", color=ORANGE, markersize=3, linewidth=0.8, label="Right")
    return _image(axes)


def signals_over_time(periods: Sequence[Period]) -> str:
    axes = _timeline(periods, "Mean of the signal")
    means = np.array([period.signals for period in periods]).T
    for name, colour, values in zip(SIGNALS, _SIGNAL_COLOURS, means, strict=True):
        if not np.isnan(values).all():
            axes.plot(
                [p.last for p in periods], values, color=colour, linewidth=1.2, label=name.replace("_", " ")
            )
    return _image(axes)


def _timeline(periods: Sequence[Period], label: str) -> Axes:
    first, last = periods[0].day, periods[-1].day
    axes = _axes(f"Documents in order, {first if first == last else f'{first} to {last}'}", label)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set(ylim=(-0.02, 1.02))
    if changes := [(a.last + b.last) / 2 for a, b in pairwise(periods) if a.calibrator != b.calibrator]:
        axes.vlines(changes, 0, 1, linestyles=":", color=GREY, linewidth=1, label="New calibrator")
    return axes


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4.8, 3.8)).add_axes((0.15, 0.28, 0.81, 0.7))
    axes.set(xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: percent(round(share, 6)))
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#9ca3af")
    axes.tick_params(color="#9ca3af", labelsize=9)
    axes.grid(color="#eef0f3")
    return axes


def _image(axes: Axes) -> str:
    """Letters are drawn as shapes, so the picture looks the same without any font."""
    if entries := len(axes.get_legend_handles_labels()[1]):
        columns = 3 if entries > 4 else 2
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.45, -0.17),
            labelspacing=0.2,
            ncols=columns,
            frameon=False,
            fontsize=9,
        )
    figure, buffer = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    with rc_context({"svg.fonttype": "path", "svg.hashsalt": "llmconf"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
