"""The statistics of the report against the package survival."""

import numpy as np

from parity.cohorts import load_cohort, parametrize_cohort_kind
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.cox.schoenfeld import check_proportional_hazards
from sssuperpca.core.survival.calibration import compute_survival_band, count_at_risk
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome


@parametrize_cohort_kind
def test_proportional_hazards(R, request, kind):
    X, y = load_cohort(kind, request, p=3, real_columns=slice(0, None, 200))
    expected = R(
        """
        fit <- coxph(y ~ ., data.frame(X), x = TRUE, control = coxph.control(eps = 1e-11))
        check <- cox.zph(fit)
        list(chisq = check$table[, "chisq"], p = check$table[, "p"], x = check$x, y = check$y)
        """,
        X=X,
        y=y,
    )
    outcome = check_outcome(y)
    check = check_proportional_hazards(X, outcome, fit_cox(X, RiskSets(outcome)))
    for actual, expected_value in [
        ([*check.statistics, check.global_statistic], expected["chisq"]),
        ([*check.p_values, check.global_p_value], expected["p"]),
        (check.axis, expected["x"]),
        (check.residuals, expected["y"]),
    ]:
        R.check("report: proportional hazards", "survival::cox.zph", actual, expected_value, 1e-6)


@parametrize_cohort_kind
def test_kaplan_meier_band(R, request, kind):
    y = load_cohort(kind, request, real_columns=slice(1))[1]
    times = np.quantile(y["time"], [0.1, 0.3, 0.5, 0.9])
    expected = R(
        """
        curve <- summary(survfit(y ~ 1, conf.type = "log-log"), times = times)
        rbind(curve$surv, curve$lower, curve$upper, curve$n.risk)
        """,
        y=y,
        times=times,
    )
    outcome = check_outcome(y)
    actual = [
        *(curve.evaluate_at(times) for curve in compute_survival_band(outcome)),
        count_at_risk(outcome, times),
    ]
    R.check("plot.kaplan_meier", "survival::survfit", actual, expected, 1e-12)
