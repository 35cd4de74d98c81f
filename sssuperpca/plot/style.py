"""Shared colours, axes and label formatting. Matplotlib's global settings are not changed."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sssuperpca._utils.time_units import DAYS_PER_UNIT
from sssuperpca._utils.types import Floats
from sssuperpca.core.survival.curves import YEAR_LENGTHS

MAX_ROUNDING_IN_DAYS = 1.5
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#8C8C8C"
LINE_STYLES = ("-", "--", "-.", ":")
SMALL_FONT_SIZE = 8.5
MAX_LABEL_LINES = 3


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """The given axes or new ones, without the top and right borders."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def format_label(text: object, width: int = 40) -> str:
    """Wrap `text` to `width`, and escape it so that matplotlib renders it literally."""
    printable = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    # A legend would leave out a label that begins with an underscore.
    if printable.startswith("_"):
        printable = "\N{ZERO WIDTH SPACE}" + printable
    # Each line ends at the last space or separator that fits, or failing that at its full width.
    line = rf"(?=\S)(?:.{{1,{width}}}(?:$|(?= )|(?<=[^ ][_:+-]))|.{{{width}}})"
    lines = re.findall(line, printable)
    shown = [line.rstrip() for line in lines[:MAX_LABEL_LINES]]
    ellipsis = "..." if len(lines) > MAX_LABEL_LINES else ""
    return ("\n".join(shown) + ellipsis).replace("$", r"\$")


def get_line_style(line_index: int) -> dict[str, Any]:
    """Return a colour and line style that stay distinct in greyscale."""
    return {
        "color": COLOURS[line_index % len(COLOURS)],
        "linestyle": LINE_STYLES[line_index % len(LINE_STYLES)],
    }


def add_legend(ax: Axes) -> None:
    """A legend above the axes, where it covers nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        frameon=False,
        fontsize=SMALL_FONT_SIZE,
        borderpad=0,
    )


def choose_time_ticks(end: float, unit: str | None) -> Floats:
    """Up to seven round times from 0 to `end`: whole years, if the unit allows."""
    year = YEAR_LENGTHS.get(unit or "", np.inf)
    size = year if end >= 2 * year else 1
    locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=size > 1)
    ticks = size * np.asarray(locator.tick_values(0, end / size))
    # 1,826 days are just under 60 months.
    return ticks[(ticks >= 0) & (ticks <= 1.002 * end)]


def format_time_label(unit: str | None) -> str:
    """Return the label of a time axis, with `unit` if given."""
    return format_label(f"Time ({unit})" if unit else "Time")


def format_time(time: float, unit: str | None) -> str:
    """Format a time for a sentence: "730 days", or "time 730"."""
    if unit in DAYS_PER_UNIT and unit != "days":
        # 365 days are 0.9993 years, which reads as 1 year.
        is_whole = abs(time - round(time)) * DAYS_PER_UNIT[unit] <= MAX_ROUNDING_IN_DAYS
        time = round(time) if is_whole and round(time) else float(f"{time:.3g}")
    number = f"{time:,.0f}" if time >= 1000 else f"{time:.4g}"
    if number == "1" and unit in DAYS_PER_UNIT:
        unit = unit.removesuffix("s")
    return f"{number} {unit}" if unit else f"time {number}"
