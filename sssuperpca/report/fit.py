"""The report of a fit."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from sssuperpca._utils.types import Name, SurvArray
from sssuperpca.io.cohort import Account
from sssuperpca.models.development import Development
from sssuperpca.report import answers, methods
from sssuperpca.report.calibration import build_calibration_section, build_risk_group_section
from sssuperpca.report.checklist import build_checklist_section
from sssuperpca.report.cohort import build_cohort_section, check_account
from sssuperpca.report.context import ReportContext, configure_display
from sssuperpca.report.features import build_model_section, count_groups
from sssuperpca.report.formatting import format_count, format_list
from sssuperpca.report.formula import build_formula_section
from sssuperpca.report.hazards import build_hazard_section
from sssuperpca.report.page import Report, Section
from sssuperpca.report.performance import build_performance_section
from sssuperpca.report.verdict import build_lead
from sssuperpca.study.assessment import Assessment, assess_fit
from sssuperpca.study.comparison import get_model_settings


def of_fit(
    model: Any,
    X: Any,
    y: SurvArray,
    *,
    endpoint: str | None = None,
    labels: Mapping[Any, str] | None = None,
    display_unit: str | None = None,
    account: Account | None = None,
    volume: Name | None = None,
    tau: float | None = None,
    times: ArrayLike | None = None,
    time_unit: str | None = None,
    keep: Collection[Name] = (),
    max_features: int = 10,
    n_groups: int = 2,
    n_permutations: int = 9999,
    n_folds: int = 5,
    n_repeats: int = 3,
    random_state: int = 0,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> Report:
    """Fit a model and its signature, test and cross-validate them, and report the result.

    Parameters
    ----------
    model, X, y
        As for `study.assess_fit`, which returns the same numbers without a page.
    endpoint : str, optional
        The name of the outcome, such as "Overall survival", for titles, axes and the methods.
    labels : dict, optional
        Display names, by column. The CSV files keep the columns' own names.
    display_unit : "days", "weeks", "months" or "years", optional
        The unit in which times are shown, if it is not `time_unit`. The model keeps these three
        settings for its validation.
    account : the `account` of a cohort from `io.read_cohort`, optional
        It adds what was left out of the files, and why.
    volume, tau, times, time_unit, keep, max_features, n_groups, n_permutations
        As for `study.assess_fit`.
    n_folds, n_repeats, random_state, n_jobs, verbose
        As for `study.assess_fit`.

    Returns
    -------
    Report
        With the fitted `model` and its `signature`.
    """
    check_account(account, X)
    display = configure_display(Development(), X, time_unit, endpoint, labels, display_unit)
    assessment = assess_fit(
        model,
        X,
        y,
        volume=volume,
        tau=tau,
        times=times,
        time_unit=time_unit,
        keep=keep,
        max_features=max_features,
        n_groups=n_groups,
        n_permutations=n_permutations,
        n_folds=n_folds,
        n_repeats=n_repeats,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    fitted = assessment.fitted
    for own in filter(None, [fitted, fitted.signature]):
        own.final.development_ = replace(
            own.development,
            endpoint=display.endpoint,
            labels=display.labels,
            display_unit=display.display_unit,
        )
    context = ReportContext(assessment, display, account)
    sections = [
        answers.build_signal_section(context, "Is there signal?"),
        answers.build_feature_section(context),
        answers.build_short_model_section(context),
        build_performance_section(context),
        build_risk_group_section(context, is_appendix=True),
        build_calibration_section(context, is_appendix=True),
        build_hazard_section(context),
        build_cohort_section(context, _count_features(assessment)),
        build_model_section(context),
        build_formula_section(context),
        _build_methods_section(context),
    ]
    sections.insert(-1, build_checklist_section(context, sections))
    outcome = assessment.data.outcome
    return Report(
        context.format_title("Model report"),
        f"{fitted.final.summary().title}. {len(outcome):,} patients, {outcome.n_events:,} events.",
        build_lead(context),
        sections,
        assessment.model,
        assessment.clinical_model,
        assessment,
        assessment.signature,
    )


def _count_features(assessment: Assessment) -> dict[str, int]:
    counts = {}
    if group_count := count_groups(assessment.fitted.selection):
        counts["Groups of features"] = group_count
    if assessment.fitted.stable_features is not None:
        counts["Stable features"] = len(assessment.fitted.stable_features)
    counts["Features in the score"] = len(assessment.score_features)
    if assessment.signature is not None:
        counts["Features in the signature"] = len(assessment.signature.features_)
    return counts


def _build_methods_section(context: ReportContext) -> Section:
    assessment, data = context.assessment, context.data
    inputs, seed = assessment.fitted.final.risk_model_.inputs, assessment.estimates.seed
    fold_count, repeat_count = assessment.held_out.fold_count, len(assessment.held_out.repeats)
    references = []
    if data.clinical:
        names = format_list(context.get_labels(data.clinical), 50)
        references.append(f"the clinical variables ({names})")
    if data.volume is not None:
        references.append("log tumour volume" if data.has_log_volume else "tumour volume")
    sentences = [
        f"We analysed {len(data.X):,} patients, with {data.outcome.n_events:,} events, and "
        f"{format_count(len(data.features), 'feature')}.",
        methods.describe_endpoint(context),
        f"The model was {methods.describe_model(assessment.fitted)}.",
    ]
    if inputs.fill is not None:
        sentences.append(methods.IMPUTATION)
    if inputs.low is not None:
        sentences.append("Features were winsorised at limits set on the training patients.")
    scope = "The whole pipeline"
    if assessment.signature is not None:
        sentences.append(
            "A signature of at most "
            f"{format_count(assessment.signature.max_features, 'feature')} was "
            "derived by approximating the model's score with a sparse linear model [@paul]."
        )
        scope += ", including the derivation of the signature,"
    sentences.append(
        f"{scope} was assessed by {format_count(repeat_count, 'repeat')} of {fold_count}-fold "
        f"cross-validation, stratified by event (seed {seed})."
    )
    if references:
        sentences.append(
            f"It was compared, on the same folds, with Cox models of {format_list(references)}."
        )
    sentences += [
        methods.describe_volume(context),
        "Confidence intervals, also of paired differences, used the corrected resampled t method "
        "[@nadeau]; for the Brier score, the bootstrap of patients where that was wider.",
        _describe_permutation_test(assessment),
        methods.describe_metrics(context),
    ]
    settings = {
        "Model": get_model_settings(assessment.model),
        "Cross-validation": {
            "n_folds": fold_count,
            "n_repeats": repeat_count,
            "random_state": seed,
        },
    }
    return methods.build_methods_section(sentences, settings)


def _describe_permutation_test(assessment: Assessment) -> str:
    if (tests := assessment.permutation_tests) is None:
        return ""
    scheme = "martingale residuals"
    if assessment.data.clinical:
        scheme = "the clinical model's martingale residuals among patients of similar clinical risk"
    return (
        f"The features were tested, together and singly, by {tests.permutation_count:,} "
        "permutations of "
        f"{scheme}. P-values were adjusted for the family-wise error rate by the maximum statistic "
        "[@westfall], and for the false discovery rate [@benjamini], after those at the "
        "permutation limit had been refined by pooling the features' permutations."
    )
