"""One Cox model for each column."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from sssuperpca._utils.types import SurvArray
from sssuperpca._utils.validation import check_choice
from sssuperpca.core.cox import regression
from sssuperpca.core.survival.risk_sets import TIES, RiskSets
from sssuperpca.models.summary import tabulate_hazard_ratios
from sssuperpca.preprocessing.inputs import prepare_training_data


def univariate_cox(X: Any, y: SurvArray, ties: str = "efron") -> pd.DataFrame:
    """Fit a Cox model to each column alone, and return one row per column.

    Parameters
    ----------
    X : DataFrame or array of shape (n_patients, n_columns)
        Numeric columns without missing values.
    y : survival outcome
        One time and event for each row, as from `Surv`.
    ties : {"efron", "breslow"}, default "efron"
        The approximation for tied event times.

    Returns
    -------
    DataFrame
        `coef`, `se`, `hazard_ratio`, `lower_95`, `upper_95`, the unadjusted Wald `p`, `diverging`
        for a coefficient with no finite maximum, and `q_value`: Benjamini and Hochberg's
        adjustment over the columns that have a p-value. A diverging column has only its `coef`.
        A constant column has coefficient 0, and no interval, p-value or q-value.

    See Also
    --------
    permutation_test : Adjusts for clinical columns, and is valid for sparse columns too.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv, univariate_cox
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 5))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> int(univariate_cox(X, y)["p"].idxmin())
    0
    """
    training = prepare_training_data(X, y)
    sets = RiskSets(training.outcome, ties=check_choice("ties", ties, TIES))
    fits = regression.fit_univariate_cox(training.X, sets)
    table = tabulate_hazard_ratios(
        training.column_names, fits.coef, fits.standard_errors, fits.diverging
    )
    table["diverging"] = fits.diverging
    has_p_value = table["p"].notna().to_numpy()
    q_values = np.full(len(table), np.nan)
    q_values[has_p_value] = false_discovery_control(table["p"].to_numpy()[has_p_value])
    table["q_value"] = q_values
    return table
