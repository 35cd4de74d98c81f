"""Port of the `plot` methods of mboost and stabs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sssuperpca._utils.validation import check_choice, check_flag, check_integer
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._mboost.importance import VarImp
from sssuperpca.r._mboost.methods import SurvFit, coef
from sssuperpca.r._mboost.model import GlmBoost
from sssuperpca.r._mboost.tuning import CvRisk
from sssuperpca.r._stabs.result import Stabsel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


DEFAULT_DISPLAYED_COLUMN_COUNT = 40


def plot(
    x: GlmBoost | CvRisk | VarImp | SurvFit | Stabsel,
    *,
    main: str | None = None,
    xlab: str | None = None,
    ylab: str | None = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot a result of `glmboost`, `cvrisk`, `varimp`, `survFit` or `stabsel`.

    Parameters
    ----------
    x : GlmBoost, CvRisk, VarImp, SurvFit or Stabsel
        The result to plot.
    main, xlab, ylab : str, optional
        Title and axis labels.
    xlim, ylim : tuple of float, optional
        Axis limits.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new figure is created.
    **options
        For a model, `off2int` as in `coef`. For `varimp`, `percent` (default True) and the number
        of bars `nbars` (default 10). For `stabsel`, `type` ("maxsel" or "paths"), the number of
        displayed columns `np` (default 40) and the column names `labels`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    # A local import keeps matplotlib out of `import sssuperpca.r`.
    from sssuperpca.plot import boosting, style

    draw_figure, arguments = _resolve_figure(boosting, x, options)
    check_unsupported_arguments("plot", options)
    axes: Axes = draw_figure(ax=ax, **arguments)
    labels = {"title": main, "xlabel": xlab, "ylabel": ylab}
    axes.set(
        **{
            name: style.format_label(label, 70)
            for name, label in labels.items()
            if label is not None
        }
    )
    axes.set(
        **{name: limits for name, limits in (("xlim", xlim), ("ylim", ylim)) if limits is not None}
    )
    return axes


def _resolve_figure(
    plot_module: Any, x: Any, options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the plot function and its arguments, removing the consumed keys from `options`."""
    match x:
        case GlmBoost():
            paths = coef(x, aggregate="cumsum", off2int=options.pop("off2int", False))
            return plot_module.coefficient_paths, {"paths": paths}
        case CvRisk():
            return plot_module.cross_validated_risk, {"risk": x.risk, "steps": x.grid}
        case VarImp():
            n_bars = check_integer("nbars", options.pop("nbars", 10), 2)
            return plot_module.variable_importance, {
                "reductions": x.reduction,
                "percent": check_flag("percent", options.pop("percent", True)),
                "n_shown": n_bars - int(np.count_nonzero(x.reduction) > n_bars),
            }
        case SurvFit():
            return plot_module.predicted_survival, {"survival": x.surv.T, "times": x.time}
        case Stabsel():
            return _resolve_stability_figure(plot_module, x, options)
    raise ValueError(f"plot does not support x of type {type(x).__name__}.")


def _resolve_stability_figure(
    plot_module: Any, result: Stabsel, options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    names = np.array(list(options.pop("labels", result.max.index)), dtype=object)
    if len(names) != result.p:
        raise ValueError(f"labels has {len(names):,} entries, for {result.p:,} columns.")
    if check_choice("type", options.pop("type", "maxsel"), ("maxsel", "paths")) == "maxsel":
        n_shown = check_integer("np", options.pop("np", DEFAULT_DISPLAYED_COLUMN_COUNT), 1)
        arguments = {"frequencies": result.max, "names": names, "n_shown": n_shown}
        return plot_module.stability_maxima, {"cutoff": result.cutoff, **arguments}
    if result._paths is None:
        raise ValueError('type="paths" needs a fitfun that returns "path".')
    selected_columns = np.unique(result._paths.columns)
    arguments = {
        "frequencies": result._paths.compute_frequencies(selected_columns).T,
        "names": names[selected_columns],
    }
    return plot_module.stability_paths, {"cutoff": result.cutoff, **arguments}
