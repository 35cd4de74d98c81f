"""How often each interval of a report misses on each side, when the features are noise.

An interval from cross-validation is judged against the mean, over the cohorts, of the fitted
model's true value. One from validation is judged against the frozen model's own true value.
"""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from sssuperpca import BaggedSSSuperPCA, CoxPH, FitWarning, Prepared, Surv, compare, study
from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca.study.assessment.calibration import assign_risk_groups, estimate_calibration_slope
from sssuperpca.study.assessment.predictions import CLINICAL as CLINICAL_LABEL
from sssuperpca.study.assessment.predictions import (
    FEATURES_ALONE,
    FULL_MODEL,
    NULL_MODEL,
    SIGNATURE,
    STABLE_FEATURES,
)
from sssuperpca.study.assessment.result import ScoreAssessment
from sssuperpca.study.comparison_verdict import judge_comparison
from sssuperpca.study.held_out import Prediction, compute_metrics

Tables = Iterator[tuple[str, pd.DataFrame]]
Row = tuple[str, float, float, float]
"""An interval's name, its lower and upper limits, and the true value."""

COHORT_COUNT = int(os.environ.get("SSSUPERPCA_NULL_COHORTS", 500))
POPULATION_SIZE = 4_000
REPORT_TIME = 0.5
CURVE_POSITIONS = (0.12, 0.24, 0.48, 0.72, 1.0)
CLINICAL = ["age", "stage"]
CLINICAL_COEF = np.array([0.8, 0.6, 1.2])


@dataclass(frozen=True, eq=False)
class NullCohort:
    X: pd.DataFrame
    y: SurvArray
    true_survival: Floats


def simulate_cohort(row_count: int, has_clinical: bool, rng: np.random.Generator) -> NullCohort:
    """Simulate 21 features in three blocks and a volume, correlated with age and stage."""
    age, stage = rng.normal(size=row_count), rng.integers(3, size=row_count)
    factors = rng.normal(size=(row_count, 3)) + 0.5 * np.column_stack([age, stage - 1, 0 * age])
    values = 0.7 * np.repeat(factors, 7, axis=1) + 0.7 * rng.normal(size=(row_count, 21))
    X = pd.DataFrame(values).add_prefix("f")
    X["volume"] = np.exp(0.5 * factors[:, 1] + rng.normal(0, 0.5, row_count))
    log_hazard = np.zeros(row_count)
    if has_clinical:
        X = X.assign(age=age, stage=np.array(["I", "II", "III"])[stage])
        log_hazard = np.column_stack([age, stage == 1, stage == 2]) @ CLINICAL_COEF - 0.6
    event_time = rng.exponential(size=row_count) * np.exp(-log_hazard)
    censoring_time = np.minimum(rng.uniform(0, 4, row_count), 1.5)
    y = Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time)
    return NullCohort(X, y, np.exp(-REPORT_TIME * np.exp(log_hazard)))


def run() -> Tables:
    yield from run_reports()
    yield from run_centres()


def run_reports(row_count: int = 150) -> Tables:
    columns = {}
    for has_clinical in (False, True):
        task = partial(collect_intervals, row_count, has_clinical)
        results = Parallel(-1)(delayed(task)(seed) for seed in range(COHORT_COUNT))
        for design, rows in zip(("fit", "validation"), zip(*results, strict=True), strict=True):
            name = f"{design}, {'strong' if has_clinical else 'no'} clinical effects"
            columns[name] = summarize_misses(count_misses(rows, design == "fit"))
    yield f"null-intervals-{row_count}", pd.DataFrame(columns).fillna("").reset_index()


def run_small_reports() -> Tables:
    yield from run_reports(50)


def count_misses(cohorts: list[list[Row]], uses_mean_truth: bool) -> pd.DataFrame:
    """Return the percentage of cohorts whose interval lies above, and below, the true value."""
    rows = [row for cohort in cohorts for row in cohort]
    table = pd.DataFrame(rows, columns=["interval", "lower", "upper", "truth"])
    if uses_mean_truth:
        is_averaged = ~table["interval"].str.contains("Kaplan-Meier|Clinical term")
        means = table.groupby("interval")["truth"].transform("mean")
        table["truth"] = means.where(is_averaged, table["truth"])
    table["above"] = table["lower"] > table["truth"] + 1e-9
    table["below"] = table["upper"] < table["truth"] - 1e-9
    return 100 * table.groupby("interval", sort=False)[["above", "below"]].mean()


def summarize_misses(misses: pd.DataFrame) -> pd.Series:
    """Keep the worst rate on each side among the intervals of one kind."""
    worst = misses.groupby(misses.index.str.split(":").str[0], sort=False).max()
    return worst.apply(lambda row: f"{row['above']:.1f} / {row['below']:.1f}", axis=1)


def collect_intervals(row_count: int, has_clinical: bool, seed: int) -> tuple[list[Row], list[Row]]:
    rng = np.random.default_rng([seed, row_count, has_clinical])
    training, new, population = (
        simulate_cohort(size, has_clinical, rng) for size in (row_count, row_count, POPULATION_SIZE)
    )
    clinical = CLINICAL if has_clinical else None
    model = BaggedSSSuperPCA(clinical=clinical, n_pairs=5, random_state=seed, n_jobs=1)
    options = {"times": [REPORT_TIME], "random_state": seed}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fit = study.assess_fit(
            model, training.X, training.y, n_permutations=199, n_jobs=1, **options
        )
        validation = study.assess_validation(fit.model, new.X, new.y, **options)
        truth = study.assess_validation(fit.model, population.X, population.y, **options)
        predictions = dict(truth.held_out.repeats[0])
        predictions[STABLE_FEATURES] = _predict_stable(fit, training, population, truth)
        if has_clinical:
            alone = (
                clone(model)
                .set_params(clinical=None)
                .fit(training.X.drop(columns=CLINICAL), training.y)
            )
            predictions[FEATURES_ALONE] = _predict_population(alone, population, truth)
        return tuple(
            [
                *_collect_metrics(assessment, truth, predictions),
                *_collect_score_intervals(assessment, truth, cohort, has_clinical),
                *_collect_findings(assessment, has_clinical),
            ]
            for assessment, cohort in ((fit, training), (validation, new))
        )


def _predict_stable(
    fit: study.Assessment, training: NullCohort, population: NullCohort, truth: study.Assessment
) -> Prediction:
    if not (stable := fit.model.stable_features_):
        return truth.held_out.repeats[0][NULL_MODEL]
    return _predict_population(Prepared().fit(training.X[stable], training.y), population, truth)


def _predict_population(model: Any, population: NullCohort, truth: study.Assessment) -> Prediction:
    risk = model.predict(population.X)
    return Prediction(
        risk, model.risk_model_.baseline.compute_survival(risk, truth.data.grid.times)
    )


def _collect_score_intervals(
    assessment: study.Assessment, truth: study.Assessment, cohort: NullCohort, has_clinical: bool
) -> Iterator[Row]:
    """Yield the same intervals for the full model and for the signature."""
    signature_tables = (assessment.short_model_assessment, truth.short_model_assessment)
    for tables, true_tables in ((assessment, truth), signature_tables):
        rows = [
            *_collect_kaplan_meier(tables, cohort),
            *_collect_cox(tables, true_tables, has_clinical),
            *_collect_tests(tables, has_clinical),
        ]
        for name, *values in rows:
            yield f"{name}: {tables.label}", *values
    if (terms := assessment.term_hazard_ratios) is not None and "joint_lower_95" in terms.table:
        for row, coef in zip(terms.table.itertuples(), CLINICAL_COEF, strict=False):
            interval = np.log([row.joint_lower_95, row.joint_upper_95]) / np.nan_to_num(
                row.sd, nan=1
            )
            yield f"Clinical term: {row.term}", *interval, coef


def _collect_metrics(
    assessment: study.Assessment, truth: study.Assessment, predictions: dict[str, Prediction]
) -> Iterator[Row]:
    grid, population_grid = assessment.data.grid, truth.data.grid
    everyone = np.ones((1, POPULATION_SIZE))
    true = compute_metrics(truth.data.outcome, everyone, predictions, population_grid)

    def interpolate_metric(label: str, metric: str, times: Floats) -> Floats:
        grid_times = population_grid.auc_times if metric == "auc" else population_grid.times
        return np.interp(times, grid_times[1:], true[label][metric][0, 1:])

    def integrate_brier(label: str) -> float:
        return float(
            grid.average_curves(interpolate_metric(label, "brier", grid.times)[np.newaxis])[0]
        )

    for label, row in assessment.performance.iterrows():
        values = {
            ("Uno's C", "uno_c"): true[label]["uno_c"][0],
            ("Harrell's C", "harrell_c"): true[label]["harrell_c"][0],
            ("Gain in C", "c_gain"): true[FULL_MODEL]["uno_c"][0] - true[label]["uno_c"][0],
            ("Integrated Brier score", "integrated_brier"): integrate_brier(label),
            ("Gain in Brier score", "brier_gain"): integrate_brier(label)
            - integrate_brier(FULL_MODEL),
        }
        if label != SIGNATURE:
            gain = true[SIGNATURE]["uno_c"][0] - true[label]["uno_c"][0]
            values["Signature's gain in C", "signature_c_gain"] = gain
        for (kind, name), value in values.items():
            yield f"{kind}: {label}", row[f"{name}_lower"], row[f"{name}_upper"], value
    times = {f"{position}": position * grid.end for position in CURVE_POSITIONS}
    for name, time in (times | {"report time": REPORT_TIME}).items():
        for kind, metric in (("AUC", "auc"), ("Brier score", "brier")):
            for label in (FULL_MODEL, SIGNATURE):
                estimate = assessment.estimates.estimate_metric(metric, label, time=time - 1e-12)
                value = float(interpolate_metric(label, metric, np.array([time]))[0])
                yield f"{kind}: {name}, {label}", estimate.lower, estimate.upper, value


def _collect_kaplan_meier(assessment: ScoreAssessment, cohort: NullCohort) -> Iterator[Row]:
    row = assessment.at_times.iloc[0]
    probability = 1 - cohort.true_survival
    yield "Kaplan-Meier, all", row["observed_lower"], row["observed_upper"], probability.mean()
    name = f"survival_{REPORT_TIME:g}"
    for group, row in assessment.risk_groups.iterrows():
        members = assign_risk_groups(assessment.held_out, assessment.label) == group
        value = cohort.true_survival[members].mean()
        yield (
            f"Kaplan-Meier, risk groups: {group}",
            row[f"{name}_lower"],
            row[f"{name}_upper"],
            value,
        )
    table = assessment.calibration_groups[REPORT_TIME]
    order = np.argsort(
        -assessment.held_out.get_survival(assessment.label, REPORT_TIME), kind="stable"
    )
    groups = np.split(order, table["patients"].cumsum()[:-1])
    for label, index in (("lowest", 0), ("middle", len(table) // 2), ("highest", -1)):
        interval = table[["lower", "upper"]].iloc[index]
        yield (
            f"Kaplan-Meier, calibration groups: {label}",
            *interval,
            probability[groups[index]].mean(),
        )


def _collect_cox(
    assessment: ScoreAssessment, truth: ScoreAssessment, has_clinical: bool
) -> Iterator[Row]:
    slope = (
        estimate_calibration_slope(truth.held_out, truth.label, REPORT_TIME)[0]
        if has_clinical
        else 0.0
    )
    row = assessment.at_times.iloc[0]
    yield "Calibration slope", row["slope_lower"], row["slope_upper"], slope
    with np.errstate(divide="ignore"):
        ratios = np.log(assessment.score_hazard_ratios.to_numpy())
    true = np.log(truth.score_hazard_ratios["hazard_ratio"].to_numpy()) * has_clinical
    if not assessment.is_cross_validated and has_clinical:
        sd, true_sd = (own.held_out.scores[own.label].values.std() for own in (assessment, truth))
        true[1] *= sd / true_sd
    yield "Hazard ratio of the risk groups", *ratios[0, 1:], true[0]
    yield "Hazard ratio of the score", *ratios[1, 1:], true[1]
    yield "Adjusted hazard ratio of the feature score", *ratios[2, 1:], 0.0


def _collect_tests(assessment: ScoreAssessment, has_clinical: bool) -> Iterator[Row]:
    """Represent a test as an interval that lies above or below 0 if it is significant."""
    check = assessment.proportional_hazards
    sign = 0.0 if check is None else float(check.p_values[0] < 0.05) * np.sign(check.trends[0])
    yield "Schoenfeld test", sign, sign, 0.0
    if (test := assessment.log_rank) is not None and not has_clinical:
        sign = float(test.p_value < 0.05) * np.sign(test.z)
        yield "Log-rank test", sign, sign, 0.0


def _collect_findings(assessment: study.Assessment, has_clinical: bool) -> Iterator[Row]:
    """Represent a claim about the features as an interval that lies above 0."""
    verdict, claims = assessment.verdict, {}
    if has_clinical:
        claims["Verdict, beats clinical"] = verdict.references[CLINICAL_LABEL] == "better"
    claims["Verdict, prognostic"] = verdict.is_prognostic
    if (tests := assessment.permutation_tests) is not None:
        claims["Permutation test"] = tests.features.global_p_value <= 0.05
        claims["Permutation test beyond volume"] = tests.beyond_volume.global_p_value <= 0.05
    for name, is_claimed in claims.items():
        yield name, float(is_claimed), np.inf, 0.0


def run_centres() -> Tables:
    rows = []
    for sizes in ([200, 100], [100] * 4, [100, 60, 30, *[8] * 10]):
        for has_clinical in (False, True):
            task = partial(collect_centre_intervals, sizes, has_clinical)
            results = Parallel(-1)(delayed(task)(seed) for seed in range(COHORT_COUNT))
            design = {
                "centres": len(sizes),
                "clinical effects": "strong" if has_clinical else "none",
            }
            rows.append(design | summarize_misses(count_misses(results, True)).to_dict())
    yield "null-centres", pd.DataFrame(rows)


def collect_centre_intervals(sizes: list[int], has_clinical: bool, seed: int) -> list[Row]:
    """The true value of a model's C is the mean of its estimates over the cohorts."""
    rng = np.random.default_rng([seed, len(sizes), has_clinical])
    cohort = simulate_cohort(sum(sizes), has_clinical, rng)
    X = cohort.X.drop(columns=[f"f{index}" for index in range(21) if index % 4])
    clinical = CLINICAL if has_clinical else None
    models = {"reference": "clinical" if has_clinical else "feature:volume", "all": CoxPH()}
    labels = np.repeat(np.arange(len(sizes)), sizes)
    result = compare(
        X, cohort.y, models, centres=labels, clinical=clinical, random_state=seed, n_jobs=1
    )
    mean, difference = (
        result.estimate_mean("all"),
        result.estimate_mean("all", "uno_c", "reference"),
    )
    brier = result.estimate_mean("all", "brier")
    first = result.by_centre().query("model == 'all'").iloc[0]
    verdict = judge_comparison(result)
    is_claimed = verdict.find_models("better") if has_clinical else verdict.prognostic
    return [
        ("One centre's C", first["lower"], first["upper"], first["estimate"]),
        ("Summary C", mean.lower, mean.upper, mean.mean),
        ("Difference in C", difference.lower, difference.upper, difference.mean),
        ("Brier score", brier.lower, brier.upper, brier.mean),
        ("Verdict", float(bool(is_claimed)), np.inf, 0.0),
    ]
