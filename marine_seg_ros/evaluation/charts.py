"""The report's charts, as SVG."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marine_seg_ros.evaluation.pixel_metrics import Metrics
from marine_seg_ros.evaluation.survey import Survey
from marine_seg_ros.perception.visualization import PALETTE

TIMELINE_STEPS = 400
MAX_VECTOR_SHAPES = 1000  # more are embedded as a raster image, to bound the size of the page
MAX_ANNOTATED_ANIMALS = 150
_PLAN_VIEW_INCHES, _ID_LABEL_INCHES = (10, 6), (0.3, 0.15)
_MARKERS = "osD^vP"  # so that classes differ without colour too
# The browser draws the text, so that names in any script show.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "marine-seg"}


@matplotlib.rc_context(_STYLE)
def draw_timeline(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> bytes:
    """`counts` is indexed by class id and frame. The row of class 0 marks the blind frames."""
    axes, frame_count = _create_axes(10, 2.6), len(counts[0])
    edges = np.append(
        np.arange(0, frame_count, math.ceil(frame_count / TIMELINE_STEPS)), frame_count
    )
    means = np.add.reduceat(np.array(counts, np.float32), edges[:-1], axis=1) / np.diff(edges)
    tops = np.cumsum(means[1:], axis=0)
    handles = [
        axes.stairs(
            top, edges, baseline=top - means[class_id], fill=True, color=_get_css_color(class_id)
        )
        for class_id, top in enumerate(tops, 1)
    ]
    handles.append(axes.stairs(means[0] * max(1, tops.max()), edges, fill=True, color="#0003"))
    axes.legend(
        handles,
        [*map(_escape_legend_text, classes[1:]), "blind"],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    axes.set(xlabel="frame", ylabel="targets in view", xlim=(0, frame_count))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return _render_svg(axes)


@matplotlib.rc_context(_STYLE)
def draw_precision_recall_curves(metrics: Metrics) -> bytes:
    axes, handles, names = _create_axes(5, 4), [], []
    for class_id, (name, curve) in enumerate(
        [("all", metrics["curve"]), *metrics["class_curves"].items()]
    ):
        if max(curve["recall"]):
            best_index = curve["thresholds"].index(curve["best_threshold"])
            style = {"color": _get_css_color(class_id), "marker": "o", "markevery": [best_index]}
            handles += axes.plot(curve["recall"], curve["precision"], **style)  # type: ignore[arg-type]
            best_point = f"F1 {curve['best_f1']:.2f} at {curve['best_threshold']:.2f}"
            names.append(f"{_escape_legend_text(name)}: {best_point}")
    axes.legend(handles, names, loc="lower left", frameon=False)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    return _render_svg(axes)


@matplotlib.rc_context(_STYLE)
def draw_plan_view(survey: Survey) -> bytes:
    axes = _create_axes(*_PLAN_VIEW_INCHES)
    is_large = max(len(survey.footprints), len(survey.entries)) > MAX_VECTOR_SHAPES
    axes.add_collection(
        PolyCollection(
            survey.footprints, color="#e3eef1", label="area seen", zorder=0, rasterized=is_large
        )
    )
    x, y = survey.path[:, :2].T
    axes.plot(x, y, color="#0b6e7f", linewidth=1, label="camera path", zorder=1)
    axes.plot(x[:1], y[:1], "*", color="#0b6e7f", markersize=12, label="start")
    for class_id, name in enumerate(survey.classes[1:], 1):
        positions = [entry.position[:2] for entry in survey.entries if entry.class_id == class_id]
        if positions:
            x, y = np.transpose(positions)
            axes.scatter(
                x,
                y,
                s=8 if is_large else 36,
                marker=_MARKERS[(class_id - 1) % len(_MARKERS)],
                color=_get_css_color(class_id),
                edgecolors="#17262e",
                linewidths=0 if is_large else 0.5,
                label=_escape_legend_text(name),
                rasterized=is_large,
            )
    if len(survey.entries) <= MAX_ANNOTATED_ANIMALS:
        _annotate_ids(axes, survey)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.ticklabel_format(useOffset=False, style="plain")
    if survey.fixed_frame.endswith("_ned"):  # z points down: this keeps the view from above
        axes.invert_yaxis()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return _render_svg(axes)


def _annotate_ids(axes: Axes, survey: Survey) -> None:
    """Write each animal's id beside it, unless it would overlap an earlier id."""
    extent = np.ptp(np.concatenate([survey.path[:, :2], *survey.footprints]), axis=0)
    label_size = max(extent / _PLAN_VIEW_INCHES) * np.array(_ID_LABEL_INCHES)  # in metres
    positions = np.empty((0, 2))
    for entry in survey.entries:
        x, y = entry.position[:2]
        if not (np.abs(positions - (x, y)) < label_size).all(axis=1).any():
            positions = np.vstack([positions, (x, y)])
            axes.annotate(entry.id, (x, y), (3, 3), textcoords="offset points", fontsize=7)


@matplotlib.rc_context(_STYLE)
def draw_size_histogram(survey: Survey) -> bytes:
    axes = _create_axes(5.5, 2.8)
    class_ids = sorted({entry.class_id for entry in survey.entries})
    lengths_cm = [
        [100 * entry.size[0] for entry in survey.entries if entry.class_id == class_id]
        for class_id in class_ids
    ]
    bin_edges = MaxNLocator(24, steps=[1, 2, 5, 10]).tick_values(0, max(map(max, lengths_cm)))
    axes.hist(
        lengths_cm,
        list(bin_edges),
        stacked=True,
        edgecolor="white",
        color=[_get_css_color(class_id) for class_id in class_ids],
        label=[_escape_legend_text(survey.classes[class_id]) for class_id in class_ids],
    )
    axes.set(xlabel="length (cm)", ylabel="animals")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return _render_svg(axes)


def _escape_legend_text(name: str) -> str:
    """Keep `name` from being parsed as mathtext, or omitted for a leading underscore."""
    return " " + name.replace("$", r"\$")


def _get_css_color(class_id: int) -> str:
    return "#" + bytes(PALETTE[class_id][::-1]).hex()


def _create_axes(width: float, height: float) -> Axes:
    axes = Figure(figsize=(width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _render_svg(axes: Axes) -> bytes:
    data = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser has its own fonts
        axes.figure.savefig(data, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return data.getvalue()
