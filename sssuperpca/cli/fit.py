"""`fit`: fit, cross-validate and save a model."""

from pathlib import Path
from typing import Any

import click

import sssuperpca
from sssuperpca.cli import options
from sssuperpca.cli.messages import Command, print_result
from sssuperpca.cli.options import make_option
from sssuperpca.cli.output import (
    MODEL_FILE_NAME,
    MODEL_FILE_NAMES,
    REPORT_FILE_NAME,
    SIGNATURE_FILE_NAME,
    stage_output_directory,
    write_report,
)
from sssuperpca.models import catalog


@click.command(cls=Command, epilog=options.format_model_list(saved_only=True))
@click.argument("features", type=options.EXISTING_FILE)
@options.report_output_options
@options.outcome_options
@options.column_options
@make_option("--model", "NAME", "One of the models below.", default="bagged")
@options.model_options
@make_option(
    "--max-features", "N", "The most features in the signature.", default=10, type=click.IntRange(1)
)
@make_option("--groups", "N", "Risk groups, of equal size.", "n_groups", default=2)
@make_option("--permutations", "N", "Permutations in the test.", "n_permutations", default=9999)
@make_option("--folds", "N", "Folds of the cross-validation.", "n_folds", default=5)
@make_option("--repeats", "N", "Repeats of the cross-validation.", "n_repeats", default=3)
@make_option("--no-report", None, "Only fit and save the models, without assessing them.")
@options.assessment_options
@options.figure_format_option
@options.seed_option
@options.jobs_option
@options.file_options
def fit(
    features: Path,
    outcomes: Path | None,
    out: Path,
    force: bool,
    quiet: bool,
    model: str,
    no_report: bool,
    max_features: int,
    **arguments: Any,
) -> None:
    """Fit a model and a short signature, test both, and write a report.

    FEATURES and the outcome table are CSV, xlsx or Parquet files, joined by patient id.

    \b
    Examples:
      sssuperpca fit cohort.csv --time days --event dead --out run
      sssuperpca fit features.csv --outcomes clinical.xlsx --clinical age,stage --out run
      sssuperpca fit cohort.csv --model sssuperpca --subgroups 5 --out run
    """
    if not catalog.get_model_spec(model).can_save:
        raise ValueError(f"The model {model!r} cannot be saved. `sssuperpca compare` can test it.")
    run_options = {name: arguments.pop(name) for name in ("random_state", "n_jobs")} | {
        "verbose": not quiet
    }
    assessment = _pop_assessment_options(arguments, no_report)
    clinical = options.get_clinical_columns(arguments)
    with stage_output_directory(
        out, force, [features, outcomes], MODEL_FILE_NAMES
    ) as staging_directory:
        estimator = catalog.make(
            model, clinical=clinical, **run_options, **options.pop_model_parameters(arguments)
        )
        if isinstance(estimator, sssuperpca.SparseSignature) and _is_given("max_features"):
            estimator.set_params(max_features=max_features)
        cohort = sssuperpca.io.read_cohort(
            features, outcomes, **options.select_read_options(arguments)
        )
        print_result(cohort)
        results = fit_and_write(
            estimator,
            cohort,
            staging_directory,
            None if no_report else assessment | run_options,
            max_features,
        )
        names = [
            name
            for name in (MODEL_FILE_NAME, SIGNATURE_FILE_NAME, REPORT_FILE_NAME)
            if (staging_directory / name).exists()
        ]
    print_result(*results, f"Wrote {', '.join(str(out / name) for name in names)}.")


def _is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source == click.core.ParameterSource.COMMANDLINE


def _pop_assessment_options(arguments: dict[str, Any], no_report: bool) -> dict[str, Any]:
    names = (
        "n_groups",
        "n_permutations",
        "n_folds",
        "n_repeats",
        "figure_formats",
        *options.ASSESSMENT_OPTION_NAMES,
    )
    for name in names:
        if no_report and _is_given(name):
            raise ValueError(f"`{name}` configures the report, so it does not go with `no_report`.")
    return {name: arguments.pop(name) for name in names}


def fit_and_write(
    estimator: Any,
    cohort: Any,
    staging_directory: Path,
    assessment: dict[str, Any] | None,
    max_features: int = 10,
) -> list[Any]:
    """Write the models and, given an `assessment`, their report. Returns what to print."""
    from sssuperpca.study.assessment.short_model import attach_signature
    from sssuperpca.study.fitted_model import FittedModel

    report, figure_formats = None, []
    if assessment is None:
        fitted = FittedModel(estimator.fit(cohort.X, cohort.y))
        attach_signature(fitted, cohort.X, cohort.y, max_features)
    else:
        figure_formats = assessment.pop("figure_formats", [])
        assessment["time_unit"] = options.resolve_time_unit(cohort, assessment["time_unit"])
        report = sssuperpca.report.of_fit(
            estimator,
            cohort.X,
            cohort.y,
            account=cohort.account,
            max_features=max_features,
            **assessment,
        )
        fitted = FittedModel(report.model)
    models = [own.final for own in (fitted, fitted.signature) if own is not None]
    for model in models:
        model.reading_ = cohort.reading
    write_report(report, cohort.account, staging_directory, figure_formats)
    for model, name in zip(models, (MODEL_FILE_NAME, SIGNATURE_FILE_NAME), strict=False):
        model.save(staging_directory / name)
    return [*(model.summary() for model in models), *([] if report is None else [report.verdict])]
