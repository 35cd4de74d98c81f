"""Port of `glmboost`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import (
    check_flag,
    check_number,
    check_vector,
    raise_for_invalid_rows,
)
from sssuperpca.core.survival.target import SurvivalTarget, check_has_comparable_pairs
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._formula.design import DesignMatrix
from sssuperpca.r._mboost.control import BoostControl, boost_control
from sssuperpca.r._mboost.families import Family, Gaussian
from sssuperpca.r._mboost.model import GlmBoost


def glmboost(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    family: Family | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    center: bool = True,
    control: BoostControl | None = None,
    oobweights: ArrayLike | None = None,
    **unsupported: Any,
) -> GlmBoost:
    """Fit a linear model by componentwise gradient boosting.

    Call it as `glmboost(x, y, ...)` or as `glmboost(formula, data, ...)`.

    Parameters
    ----------
    x : array-like of shape (n_rows, n_columns), optional
        Numeric design matrix. The model references it without a copy, and raises `ValueError` if it
        is modified later.
    y : array-like of shape (n_rows,), optional
        A numeric response, or a survival target from `Surv`.
    formula : str, optional
        An R formula such as "Surv(time, event) ~ .". It adds an intercept, and encodes string and
        categorical columns as R encodes factors.
    data : DataFrame or dict, optional
        The variables of `formula`.
    family : Family, optional
        `Gaussian()` (the default), `CoxPH()`, `Cindex()`, `Weibull()`, `Loglog()` or `Lognormal()`.
    weights : array-like of shape (n_rows,), optional
        Case weights. Rows with weight 0 are out of bag.
    offset : float or array-like of shape (n_rows,), optional
        Initial linear predictor. The default is the constant that minimises the loss.
    center : bool, default=True
        Whether to subtract each column's unweighted mean.
    control : BoostControl, optional
        A result of `boost_control`.
    oobweights : array-like of shape (n_rows,), optional
        Weights of `risk` with `boost_control(risk="oobag")`. The default is 1 for out-of-bag rows
        and 0 for the others.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    GlmBoost
        The fitted model, for `coef`, `predict`, `cvrisk`, `stabsel` and the other methods.
        `model[m]` and `model.mstop = m` change its number of steps in place, and `model.offset` is
        the initial linear predictor.
    """
    check_unsupported_arguments("glmboost", unsupported)
    family = Gaussian() if family is None else family
    control = boost_control() if control is None else control
    if not isinstance(family, Family):
        raise ValueError(f"family must be made by a call such as r.CoxPH(); got {family!r}.")
    if not isinstance(control, BoostControl):
        raise ValueError(f"control must be made by r.boost_control(); got {control!r}.")
    if oobweights is not None and control.risk != "oobag":
        raise ValueError('oobweights applies only with boost_control(risk="oobag").')
    design, response = _resolve_design(x, y, formula, data)
    n_rows, n_columns = design.shape
    model = GlmBoost(
        design,
        design.compute_centers() if check_flag("center", center) else np.zeros(n_columns),
        family.check_response(response, n_rows),
        family,
        control,
        _check_offset(offset, n_rows),
    )
    model.set_weights(family.check_weights(weights, n_rows), _check_oobweights(oobweights, n_rows))
    if isinstance(model.response, SurvivalTarget):
        check_has_comparable_pairs(model.response[model.weights > 0])
    model.extend_path(control.mstop, design.get_values(check_unchanged=False))
    return model


def _resolve_design(x: Any, y: Any, formula: str | None, data: Any) -> tuple[DesignMatrix, Any]:
    arguments = [value for value in (formula, x, y, data) if value is not None]
    if len(arguments) == 2 and isinstance(arguments[0], str):
        return DesignMatrix.from_formula(*arguments)
    if formula is not None or data is not None or len(arguments) != 2:
        raise ValueError("glmboost takes either x and y, or a formula and data.")
    return DesignMatrix.from_data(x), y


def _check_offset(offset: Any, n_rows: int) -> float | Floats | None:
    if offset is None:
        return None
    if np.ndim(offset) == 0:
        return check_number("offset", offset)
    return check_vector("offset", offset, n_rows).copy()


def _check_oobweights(oobweights: Any, n_rows: int) -> Floats | None:
    if oobweights is None:
        return None
    values = check_vector("oobweights", oobweights, n_rows).copy()
    raise_for_invalid_rows(values < 0, "oobweights is negative")
    return values
