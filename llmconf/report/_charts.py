"""The report's charts, each as the `src` of an image. No text of the user's is drawn in them."""

import base64
import io
from collections.abc import Sequence
from itertools import cycle, pairwise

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
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY_BLUE, BLACK, GREY = "#cc79a7", "#56b4e9", "#111827", "#6b7280"
OLIVE = "#8a8500"
_SIGNAL_COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, SKY_BLUE, BLACK, GREY, OLIVE)
_AXIS_COLOUR, _GRID_COLOUR = "#9ca3af", "#eef0f3"

_MARGIN = 0.02
"""The space at the end of an axis, so that no point lies on the frame."""

_LEAST_COVERAGE = 0.03
"""The trade-off starts at this share accepted, since fewer entries are too few to show an error rate."""

_MOST_CUTOFFS_DRAWN = 300
_MOST_CUTOFFS_MARKED = 20


def reliability(curve: Curve, beside: Curve, fitted: bool) -> str:
    """Draw a reliability diagram on the same scale as the one `beside` it."""
    view = _zoom(curve, beside)
    axes = _axes("Stated confidence", "Share that was right")
    points = [(point.confidence, point.accuracy, point.low, point.high) for point in curve.bins]
    stated, right, low, high = np.array(points).T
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


def _zoom(curve: Curve, beside: Curve) -> tuple[float, float]:
    """Find the range that shows both curves: from a whole tenth just below their lowest point, to past 1."""
    lowest = min(min(point.confidence, point.low) for point in curve.bins + beside.bins)
    start = max(0, np.floor((lowest - _MARGIN) * 10) / 10)
    return start, 1 + _MARGIN * (1 - start)


def trade_off(curve: RiskCoverage, threshold: Threshold | None) -> str:
    """Draw the error among accepted entries against the review load, for every cutoff."""
    unit = threshold.policy.per if threshold else "field"
    audit_rate = threshold.policy.audit_rate if threshold else 0
    axes = _axes(f"Share of {unit}s reviewed", f"Wrong among accepted {unit}s")
    coverages = np.linspace(_LEAST_COVERAGE, 1, _MOST_CUTOFFS_DRAWN)
    shown = np.unique(np.searchsorted(curve.coverage, coverages).clip(max=len(curve.risk) - 1))
    review_load = 1 - curve.coverage[shown] * (1 - audit_rate)
    style = "-" if len(shown) > _MOST_CUTOFFS_MARKED else "o-"
    axes.plot(review_load, curve.risk[shown], style, color=BLUE, label="Each cutoff")
    if threshold:
        _mark_threshold(axes, threshold)
    # The axis reaches at least 1%, so that it has a height even with no errors.
    axes.set(xlim=(0, 1), ylim=(0, max(axes.get_ylim()[1], 0.01)))
    return _image(axes)


def _mark_threshold(axes: Axes, threshold: Threshold) -> None:
    if limit := threshold.policy.max_error:
        axes.axhline(limit, linestyle="--", color=RED, linewidth=1, label=f"Limit, {percent(limit)}")
    if threshold.error is not None and threshold.bound is not None:
        bars = np.array([[0], [max(0, threshold.bound - threshold.error)]])
        label = "Threshold, with its 95% bound"
        axes.errorbar(
            threshold.review_load, threshold.error, bars, fmt="o", color=BLACK, capsize=4, label=label
        )


def outcomes_over_time(periods: Sequence[Period]) -> str:
    axes = _timeline(periods, "Share of fields")
    ends = [period.last for period in periods]
    axes.plot(ends, [period.confidence for period in periods], color=BLUE, label="Mean confidence")
    axes.plot(ends, [period.accepted for period in periods], color=GREEN, label="Accepted")
    points = [
        (period.last, period.accuracy.accuracy, period.accuracy.low, period.accuracy.high)
        for period in periods
        if period.accuracy
    ]
    if points:
        end, right, low, high = np.array(points).T
        bars = np.maximum([right - low, high - right], 0)
        axes.errorbar(end, right, bars, fmt="o", color=ORANGE, markersize=3, linewidth=0.8, label="Right")
    return _image(axes)


def signals_over_time(periods: Sequence[Period]) -> str:
    axes = _timeline(periods, "Mean of the signal")
    ends = [period.last for period in periods]
    means = np.array([period.signals for period in periods]).T
    for name, colour, values in zip(SIGNALS, cycle(_SIGNAL_COLOURS), means):
        if not np.isnan(values).all():
            axes.plot(ends, values, color=colour, linewidth=1.2, label=name.replace("_", " "))
    return _image(axes)


def _timeline(periods: Sequence[Period], label: str) -> Axes:
    first, last = periods[0].day, periods[-1].day
    days = first if first == last else f"{first} to {last}"
    axes = _axes(f"Documents in order, {days}", label)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set(ylim=(-_MARGIN, 1 + _MARGIN))
    changes = [
        (old.last + new.last) / 2 for old, new in pairwise(periods) if old.calibrator != new.calibrator
    ]
    if changes:
        axes.vlines(changes, 0, 1, linestyles=":", color=GREY, linewidth=1, label="New calibrator")
    return axes


def _axes(x_label: str, y_label: str) -> Axes:
    # The size is in inches. The lower part of the figure is left free for the legend.
    axes = Figure(figsize=(4.8, 3.8)).add_axes((0.15, 0.28, 0.81, 0.7))
    axes.set(xlabel=x_label, ylabel=y_label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: percent(round(share, 6)))
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_AXIS_COLOUR)
    axes.tick_params(color=_AXIS_COLOUR, labelsize=9)
    axes.grid(color=_GRID_COLOUR)
    return axes


def _image(axes: Axes) -> str:
    """Encode a chart as SVG. Letters are drawn as shapes, so it looks the same without any font."""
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
