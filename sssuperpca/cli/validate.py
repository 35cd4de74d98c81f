"""`validate`: evaluate a saved model on an external cohort."""

from pathlib import Path
from typing import Any

import click

import sssuperpca
from sssuperpca.cli import options
from sssuperpca.cli.messages import Command, print_result
from sssuperpca.cli.options import make_option
from sssuperpca.cli.output import (
    REPORT_FILE_NAME,
    stage_output_directory,
    write_report,
)


@click.command(cls=Command)
@click.argument("model", type=options.EXISTING_FILE)
@click.argument("features", type=options.EXISTING_FILE)
@options.report_output_options
@options.outcome_options
@options.assessment_options
@options.figure_format_option
@make_option(
    "--clinical-model",
    "FILE",
    "A clinical reference model, instead of the one in MODEL.",
    type=options.EXISTING_FILE,
)
@options.seed_option
@options.allow_mismatch_option
@options.file_options
def validate(
    model: Path,
    features: Path,
    outcomes: Path | None,
    out: Path,
    force: bool,
    quiet: bool,
    allow_mismatch: bool,
    clinical_model: Path | None,
    figure_formats: list[str],
    **arguments: Any,
) -> None:
    """Assess a saved model and its signature on a new cohort, refitting nothing.

    MODEL is a model.json or signature.json from `fit`. Columns that are named as in training need
    no options. Times are in the training unit, unless both commands were given --time-unit.

    \b
    Example:
      sssuperpca validate run/model.json external.csv --outcomes followup.csv --out validation
    """
    assessment = {
        name: arguments.pop(name) for name in (*options.ASSESSMENT_OPTION_NAMES, "random_state")
    }
    requested_unit = assessment.pop("time_unit")
    inputs = [model, features, outcomes, clinical_model]
    with (
        stage_output_directory(out, force, inputs) as staging_directory,
        options.configure_input_checks(allow_mismatch),
    ):
        fitted_model = sssuperpca.load(model)
        reference = None if clinical_model is None else sssuperpca.load(clinical_model)
        models = [fitted_model] if reference is None else [fitted_model, reference]
        cohort = sssuperpca.io.read_cohort(
            features, outcomes, model=models, **options.select_read_options(arguments)
        )
        print_result(cohort)
        report = sssuperpca.report.of_validation(
            fitted_model,
            cohort.X,
            cohort.y,
            clinical_model=reference,
            time_unit=options.resolve_time_unit(cohort, requested_unit),
            account=cohort.account,
            reading=cohort.reading,
            **assessment,
        )
        write_report(report, cohort.account, staging_directory, figure_formats)
    print_result(report.verdict, f"Wrote {out / REPORT_FILE_NAME}.")
