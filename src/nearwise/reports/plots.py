"""The reports' figures, as SVG."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np

from nearwise.core.errors import import_extra

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")  # Okabe–Ito
_STYLE = {
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "nearwise",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def drawn(draw: Callable[[Any], None], height: float, rows: int = 1, columns: int = 1) -> bytes:
    """Call `draw` on the axes of a new figure, leaving Matplotlib's global settings alone."""
    matplotlib, svg = import_extra("matplotlib", "plot"), io.BytesIO()
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((8.6, height), layout="constrained")
        draw(figure.subplots(rows, columns))
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def regret_curves(
    rounds: np.ndarray, bands: Mapping[str, np.ndarray], published: Mapping[str, float], floor: Any
) -> bytes:
    def draw(axes: Any) -> None:
        styles, lines = cycle(product(("-", "--", "-."), COLORS)), {}
        for (name, (mean, low, high)), (dashes, color) in zip(bands.items(), styles, strict=False):
            (lines[name],) = axes.plot(rounds, mean, dashes, color=color)
            axes.fill_between(rounds, low, high, color=color, alpha=0.15, linewidth=0)
            if name in published:
                (lines[f"{name}, published"],) = axes.plot(
                    rounds[-1], published[name], "D", color=color
                )
        if floor is not None and np.any(floor):
            (lines["asymptotic lower bound"],) = axes.plot(rounds, floor, ":", color="#777777")
        finals = sorted(band[0, -1] for band in bands.values())
        if finals[-1] > 15 * finals[0] > 0:  # or the good policies would lie on the axis
            axes.set(yscale="log", ylim=(finals[0] / 10, finals[-1] * 1.5))
            axes.yaxis.set_major_formatter("{x:,g}")
        else:
            axes.set_ylim(
                0,
                1.15
                * max(
                    finals[-1], *published.values(), np.max(floor if floor is not None else 0), 1e-9
                ),
            )
        axes.set(xlabel="round", ylabel="regret so far")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=5)
        axes.legend(lines.values(), map(_label, lines), loc="upper left", bbox_to_anchor=(1, 1))

    return drawn(draw, 3.8)


def intervals(rows: Sequence[Sequence[Any]], measure: str, reference: float | None = None) -> bytes:
    """Rows of (name, estimate, low, high), top to bottom."""

    def draw(axes: Any) -> None:
        names, estimates, lows, highs = zip(*rows, strict=True)
        axes.hlines(range(len(rows)), lows, highs, color=COLORS[0], alpha=0.45, linewidth=3)
        axes.plot(estimates, range(len(rows)), "o", color=COLORS[0])
        if reference is not None:
            axes.axvline(reference, linestyle=":", color="#777777")
        axes.set_yticks(range(len(rows)), [*map(_label, names)])
        axes.set(xlabel=measure, ylim=(len(rows) - 0.5, -0.5))

    return drawn(draw, 0.8 + 0.25 * len(rows))


def _label(name: Any) -> str:
    """Short, free of what XML forbids, and not hidden from a legend by an underscore."""
    text = re.sub(r"[\x00-\x1f]", " ", str(name))
    return " " * text.startswith("_") + (text if len(text) <= 40 else text[:39] + "…")
