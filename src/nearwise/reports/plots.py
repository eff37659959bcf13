"""Pictures, as SVG. They are small enough for a phone, and their legends are left to HTML."""

import io
from collections.abc import Callable, Mapping
from itertools import cycle, product
from typing import Any

import numpy as np

from nearwise.core.errors import import_extra
from nearwise.reports.report import Key, Picture

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")  # Okabe–Ito
WIDTH = 4.8  # inches
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nearwise",
    "font.size": 12,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def drawn(draw: Callable[[Any], None], height: float, rows: int = 1, columns: int = 1) -> bytes:
    """Call `draw` on the axes of a new figure, leaving Matplotlib's global settings alone."""
    matplotlib, svg = import_extra("matplotlib", "plot"), io.BytesIO()
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure((WIDTH, height), layout="constrained")
        draw(figure.subplots(rows, columns))
        unsigned = {"Date": None, "Creator": None}
        figure.savefig(svg, format="svg", transparent=True, metadata=unsigned)
    return svg.getvalue()


def regret_curves(
    rounds: np.ndarray, bands: Mapping[str, np.ndarray], published: Mapping[str, float], floor: Any
) -> Picture:
    """Each of `bands` has rows of the mean and the ends of its interval."""
    styles = cycle(product(("solid", "dashed"), COLORS))
    keys = [Key(name, color, stroke) for name, (stroke, color) in zip(bands, styles, strict=False)]
    has_floor = floor is not None and np.any(floor)
    bound = Key("the least that theory allows in the long run", "#777777", "dotted")

    def draw(axes: Any) -> None:
        for key, (mean, low, high) in zip(keys, bands.values(), strict=True):
            axes.plot(rounds, mean, linestyle=key.stroke, color=key.color)
            axes.fill_between(rounds, low, high, color=key.color, alpha=0.15, linewidth=0)
            if key.label in published:
                axes.plot(rounds[-1], published[key.label], "D", color=key.color)
        if has_floor:
            axes.plot(rounds, floor, linestyle=bound.stroke, color=bound.color)
        finals = sorted(band[0, -1] for band in bands.values())
        if finals[-1] > 15 * finals[0] > 0:  # or the good policies would lie on the axis
            axes.set(yscale="log", ylim=(finals[0] / 10, finals[-1] * 1.5))
            axes.yaxis.set_major_formatter("{x:,g}")
        else:
            highest = max(finals[-1], *published.values(), np.max(floor) if has_floor else 1e-9)
            axes.set_ylim(0, 1.15 * highest)
        axes.set(xlabel="round", ylabel="regret so far")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=3)

    heading = "Regret as the rounds go by (lower is better)"
    return Picture(heading, drawn(draw, 3.3), [*keys, bound] if has_floor else keys)
