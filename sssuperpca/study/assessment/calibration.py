"""Risk groups, calibration and net benefit of held-out predictions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sssuperpca import metrics
from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.smooth_calibration import (
    censor_at,
    convert_to_log_hazard,
    fit_calibration_curve,
)
from sssuperpca.core.survival.calibration import (
    THRESHOLDS,
    compute_calibration_groups,
    compute_group_inflation,
    compute_net_benefit,
    estimate_event_probability,
)
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.roc import compute_roc_curve
from sssuperpca.models.development import name_groups
from sssuperpca.study.assessment.hazards import estimate_cox_coefficient
from sssuperpca.study.assessment.performance import Performance, flatten_estimates
from sssuperpca.study.assessment.predictions import HeldOutPredictions
from sssuperpca.study.warning_capture import capture_warnings

ROC_POINT_COUNT = 101


def assign_risk_groups(predictions: HeldOutPredictions, label: str) -> pd.Categorical:
    names = [
        f"Risk group {name}" if name.isdigit() else f"{name.capitalize()} risk"
        for name in name_groups(predictions.group_count)
    ]
    codes = predictions.scores[label].groups
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()


def tabulate_risk_groups(predictions: HeldOutPredictions, label: str) -> pd.DataFrame:
    data, groups = predictions.data, assign_risk_groups(predictions, label)
    rows = []
    for name in groups.categories:
        group = data.outcome[groups == name]
        curve = estimate_survival_curve(group)
        # The margin keeps a probability of exactly one half from being lost to rounding.
        after_median = curve.times[curve.values <= 0.5 + 1e-12]
        fraction = len(group) / len(data.outcome)
        inflation = compute_group_inflation(predictions.variance_inflation, fraction)
        survival = {
            f"survival_{time:g}": 1 - estimate_event_probability(group, time, inflation)[[0, 2, 1]]
            for time in data.times
        }
        row = {
            "patients": len(group),
            "events": group.n_events,
            "median_time": after_median[0] if len(after_median) else np.nan,
        }
        rows.append(row | flatten_estimates(survival))
    return pd.DataFrame(rows, pd.Index(groups.categories, name="group"))


def compute_log_rank(predictions: HeldOutPredictions, label: str) -> metrics.LogRank | None:
    """Test the risk groups of an external cohort. Out-of-fold groups allow no valid test."""
    if predictions.folds is not None or not predictions.has_enough_events:
        return None
    with capture_warnings():
        test = metrics.logrank(predictions.data.y, predictions.scores[label].groups)
    return None if np.isnan(test.statistic) else test


def tabulate_report_times(performance: Performance, label: str) -> pd.DataFrame:
    predictions = performance.predictions
    rows = []
    for time in predictions.data.times:
        estimates: dict[str, Iterable[float]] = {
            "observed": estimate_event_probability(predictions.data.outcome, time),
            "slope": estimate_calibration_slope(predictions, label, time),
            "auc": performance.estimate_metric("auc", label, time=time),
            "brier": performance.estimate_metric("brier", label, time=time),
        }
        predicted = 1 - predictions.get_survival(label, time).mean()
        rows.append({"time": time, "predicted": predicted, **flatten_estimates(estimates)})
    return pd.DataFrame(rows)


def estimate_calibration_slope(predictions: HeldOutPredictions, label: str, time: float) -> Floats:
    """Regress on log(-log S(time)), with follow-up censored at `time`."""
    survival = predictions.get_survival(label, time)
    log_hazard = convert_to_log_hazard(survival)
    if predictions.folds is not None:
        # The folds' baselines differ by estimation error alone, which would bias the slope.
        log_hazard -= pd.Series(log_hazard).groupby(predictions.folds[0]).transform("mean")
    censored = censor_at(predictions.data.outcome, time)
    values = np.asarray(log_hazard) * (np.ptp(log_hazard) > 1e-9)
    return estimate_cox_coefficient(predictions, values, outcome=censored)


def tabulate_calibration(predictions: HeldOutPredictions, label: str, time: float) -> pd.DataFrame:
    probability = 1 - predictions.get_survival(label, time)
    outcome, inflation = predictions.data.outcome, predictions.variance_inflation
    return pd.DataFrame(compute_calibration_groups(outcome, probability, time, inflation))


def tabulate_calibration_curve(
    predictions: HeldOutPredictions, label: str, time: float
) -> pd.DataFrame:
    survival = predictions.get_survival(label, time)
    predicted, observed = fit_calibration_curve(predictions.data.outcome, survival, time)
    return pd.DataFrame({"predicted": predicted, "observed": observed})


def tabulate_roc_curves(performance: Performance, time: float) -> pd.DataFrame:
    """Return each model's sensitivity at even steps of the false-positive rate."""
    weights = [own[:, 0] for own in metrics.status_weights(performance.data.y, time)]
    rates = np.linspace(0, 1, ROC_POINT_COUNT)
    sensitivities = {
        label: np.interp(rates, *compute_roc_curve(weights[0], weights[1], risk))
        for label, risk in collect_risks(performance, time).items()
    }
    return pd.DataFrame({"false_positive_rate": rates, **sensitivities})


def collect_risks(performance: Performance, time: float) -> dict[str, Floats]:
    """Return risks that are comparable between folds: event probabilities, where there are any."""
    predictions = performance.predictions.repeats[0]
    risks = {label: predictions[label].risk for label in performance.curve_labels}
    return risks | {label: 1 - own for label, own in collect_survival(performance, time).items()}


def collect_survival(performance: Performance, time: float) -> dict[str, Floats]:
    """Return the predicted survival at `time` of each plotted model that has curves."""
    predictions = performance.predictions
    return {
        label: predictions.get_survival(label, time)
        for label in performance.curve_labels
        if predictions.repeats[0][label].survival is not None
    }


def tabulate_net_benefit(performance: Performance, time: float) -> pd.DataFrame:
    cases, controls = (
        weights[:, 0] for weights in metrics.status_weights(performance.data.y, time)
    )
    survival = collect_survival(performance, time) | {"Treat all": np.zeros(len(cases))}
    benefits = {
        label: compute_net_benefit(cases, controls, 1 - values, THRESHOLDS)
        for label, values in survival.items()
    }
    return pd.DataFrame({"threshold": THRESHOLDS, **benefits})
