"""The AUC and Brier score of a validation, with their standard errors, against riskRegression."""

import numpy as np
import pytest

from sssuperpca import CoxPH, Surv, study


def simulate_cohort(seed, row_count, censoring_scale):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 2))
    event_time = rng.exponential(size=row_count) * np.exp(-X @ [0.7, -0.4])
    censoring_time = rng.exponential(censoring_scale, row_count)
    return X, Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time)


@pytest.mark.parametrize(("row_count", "censoring_scale"), [(120, 5.0), (300, 1.5), (600, 0.8)])
def test_auc_and_brier_score_with_standard_errors(R, row_count, censoring_scale):
    model = CoxPH().fit(*simulate_cohort(0, 1000, 5.0))
    X, y = simulate_cohort(row_count, row_count, censoring_scale)
    times = np.array([0.2, 0.5, 1.0])
    expected = R(
        """
        data <- data.frame(time = time, status = as.integer(event))
        result <- riskRegression::Score(list(model = probability), Surv(time, status) ~ 1, data,
            times = times, cens.model = "km", null.model = FALSE, se.fit = TRUE)
        list(auc = result$AUC$score$AUC, auc_se = result$AUC$score$se,
            brier = result$Brier$score$Brier, brier_se = result$Brier$score$se)
        """,
        time=y["time"],
        event=y["event"],
        probability=1 - model.predict_survival(X, times),
        times=times,
    )
    actual = study.assess_validation(model, X, y, times=times).at_times
    for metric, label in (("auc", "AUC"), ("brier", "Brier score")):
        R.check(f"report: {label}", "riskRegression::Score", actual[metric], expected[metric], 1e-9)
        ratios = actual[f"{metric}_se"] / expected[f"{metric}_se"]
        name = f"report: bootstrap standard error of the {label}, as a ratio"
        R.check(name, "riskRegression::Score", ratios, np.ones(len(times)), 0.15)
