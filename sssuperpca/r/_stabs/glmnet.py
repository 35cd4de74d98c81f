"""Port of the lasso selection function of stabs, for survival targets."""

from typing import Any

import numpy as np

from sssuperpca._utils.types import Mask
from sssuperpca._utils.validation import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    convert_to_floats,
    raise_for_invalid_rows,
)
from sssuperpca.core.cox.penalized import (
    MAX_PENALTIES,
    Design,
    PenalizedCoxProblem,
    check_penalty_factors,
    prepare_columns,
)
from sssuperpca.core.survival.risk_sets import TIES, RiskSets
from sssuperpca.core.survival.target import check_training_outcome
from sssuperpca.r._arguments import check_unsupported_arguments


def glmnet_lasso(
    x: Any,
    y: Any,
    q: int,
    type: str = "conservative",
    *,
    family: str = "cox",
    alpha: float = 1.0,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    cox_ties: str = "breslow",
    **unsupported: Any,
) -> dict[str, Mask]:
    """Select `q` columns on the lasso Cox path; a `fitfun` for `stabsel`.

    Parameters
    ----------
    x : array-like of shape (n_rows, n_columns)
        Design matrix.
    y : structured ndarray of shape (n_rows,)
        A survival target from `Surv`.
    q : int
        Number of columns to select.
    type : {"conservative", "anticonservative"}, default="conservative"
        Stop before more than `q` columns have ever been active, or once at least `q` are active.
    family : {"cox"}, default="cox"
        Model family.
    alpha : float, default=1.0
        Elastic net mixing parameter in (0, 1]; 1 is the lasso.
    nlambda : int, default=100
        Number of penalties.
    lambda_min_ratio : float, optional
        Ratio of the smallest to the largest penalty. The default is glmnet's.
    penalty_factor : array-like of shape (n_columns,), optional
        Relative penalty of each column.
    standardize : bool, default=True
        Whether to scale the columns to unit variance.
    cox_ties : {"breslow", "efron"}, default="breslow"
        Method for tied event times.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    dict
        Boolean arrays "selected", of shape (n_columns,), and "path", of shape (n_columns,
        n_penalties).
    """
    check_unsupported_arguments("glmnet_lasso", unsupported)
    check_choice("family", family, ["cox"])
    check_choice("type", type, ["conservative", "anticonservative"])
    is_conservative = type == "conservative"
    if lambda_min_ratio is not None:
        check_number("lambda_min_ratio", lambda_min_ratio, 0, 1, above=True, below=True)
    X = convert_to_floats("x", x)
    if X.ndim != 2:
        raise ValueError(f"x must be a matrix of patients by columns; its shape is {X.shape}.")
    raise_for_invalid_rows(~np.isfinite(X).all(axis=1), "x has a missing or infinite value")
    q = check_integer("q", q, 1, X.shape[1])
    design = Design(
        prepare_columns(X, None, check_flag("standardize", standardize)).values,
        check_number("alpha", alpha, 0, 1, above=True),
        check_penalty_factors(penalty_factor, X.shape[1]),
        standardize,
    )
    ties = check_choice("cox_ties", cox_ties, TIES)
    problem = PenalizedCoxProblem(design, RiskSets(check_training_outcome(y, len(X)), ties=ties))
    penalties = problem.make_penalty_grid(
        check_integer("nlambda", nlambda, 2, MAX_PENALTIES), lambda_min_ratio
    )
    path = problem.solve_until_saturation(
        penalties, trim=True, max_size=q if is_conservative else q - 1
    )
    is_active = (path.to_sparse_matrix() != 0).toarray()
    if is_conservative:
        is_active = is_active[
            : max(np.sum(np.logical_or.accumulate(is_active).sum(axis=1) <= q), 1)
        ]
    return {"selected": is_active[-1], "path": is_active.T}
