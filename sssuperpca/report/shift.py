"""The section on how a new cohort's variables differ from the training cohort's."""

from functools import partial

import numpy as np
import pandas as pd

from sssuperpca.plot import assessment as plot
from sssuperpca.plot.assessment.rows import MAX_SHOWN_ROWS, compute_figure_height
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import format_count, format_numbers
from sssuperpca.report.page import WIDTH, Block, Section, Table
from sssuperpca.study.assessment.features import MAX_MEAN_SHIFT, MAX_SD_RATIO


def build_shift_section(context: ReportContext, table: pd.DataFrame) -> Section:
    text = (
        f"Shifted: {table['shifted'].sum():,} of the {format_count(len(table), 'variable')} in "
        f"the score. A variable counts as shifted if its mean has moved by over {MAX_MEAN_SHIFT} "
        "training standard deviations, or its standard deviation by a factor of over "
        f"{MAX_SD_RATIO:g}. Values are imputed and winsorised first, as the model does. "
        "Differences "
        "in measurement, in units and in the mix of patients can each cause a shift."
    )
    fitted = context.assessment.fitted
    names, kind = fitted.stable_features or [], "stable features"
    if fitted.signature is not None:
        names, kind = fitted.signature.final.risk_model_.inputs.names, "signature's variables"
    is_first = table.index.isin(names)
    rows = pd.concat([table[is_first], table[~is_first]]).head(max(MAX_SHOWN_ROWS, is_first.sum()))
    rows = rows.set_axis(context.get_labels(rows.index))
    shown = {
        "Variable": rows.index,
        "Shifted": np.where(rows["shifted"], "yes", "no"),
        "Mean shift, in SD": format_numbers(rows["mean_shift"], "+.2f"),
        "Ratio of SDs": format_numbers(rows["sd_ratio"], ".2f"),
        "Winsorised": format_numbers(rows["clipped"], ".0%"),
        "Missing": format_numbers(rows["missing"], ".0%"),
    }
    caption = f"The {kind}, then the most shifted." if is_first.any() else "The most shifted."
    drawn = rows.head(MAX_SHOWN_ROWS)
    size = (WIDTH, compute_figure_height(drawn.index))
    blocks: list[Block] = [
        text,
        context.make_plot("shift", caption, partial(plot.shift, drawn), size),
        Table("shift", table, caption, pd.DataFrame(shown), len(rows)),
    ]
    return Section("Shifted features", blocks, is_appendix=True)
