"""`compare`: the repeated-split study."""

import shutil
from pathlib import Path
from typing import Any

import click

import sssuperpca
from sssuperpca.cli import options
from sssuperpca.cli.messages import Command, print_result
from sssuperpca.cli.options import make_option
from sssuperpca.cli.output import REPORT_FILE_NAME, stage_output_directory, write_report
from sssuperpca.models import catalog

CHECKPOINT_DIRECTORY_NAME = ".checkpoint"
STUDY_OPTION_NAMES = ("n_splits", "train_size", "n_folds", "tau", "reference", "scheduler")


@click.command(cls=Command, epilog=options.format_model_list(saved_only=False))
@click.argument("features", type=options.EXISTING_FILE)
@options.report_output_options
@options.outcome_options
@options.column_options
@make_option("--models", "NAME,...", "From the list below.  [default: those of Python's compare]")
@options.model_options
@make_option("--splits", "N", "Splits, or folds in all.  [default: 100]", "n_splits", type=int)
@make_option(
    "--train-size", "X", "The fraction of patients to train on.  [default: 0.65]", type=float
)
@make_option("--folds", "N", "Use repeated k-fold cross-validation.", "n_folds", type=int)
@make_option("--centre", "COL", "Leave out each centre in turn.")
@make_option("--tau", "T", "The horizon of Uno's C and the Brier score.", type=float)
@make_option(
    "--reference", "NAME", "The model that others are compared with.  [default: the first]"
)
@make_option(
    "--checkpoint", "DIR", "Keep finished fits here, permanently.", type=click.Path(path_type=Path)
)
@make_option("--scheduler", "ADDRESS", "Run on this Dask cluster.")
@options.time_unit_option
@options.figure_format_option
@options.seed_option
@options.jobs_option
@options.file_options
def compare(
    features: Path,
    outcomes: Path | None,
    out: Path,
    force: bool,
    quiet: bool,
    models: list[str],
    checkpoint: Path | None,
    time_unit: str | None,
    figure_formats: list[str],
    **arguments: Any,
) -> None:
    """Test several models on the same splits, and report their differences.

    If a run is stopped, the same command resumes it. A setting goes to each model that has it.

    \b
    Examples:
      sssuperpca compare cohort.csv --models bagged,lasso,feature:volume --splits 100 --out study
      sssuperpca compare cohort.csv --centre hospital --out study
      sssuperpca compare cohort.csv --scheduler tcp://127.0.0.1:8786 --out study
    """
    study = {name: arguments.pop(name) for name in (*STUDY_OPTION_NAMES, "random_state", "n_jobs")}
    clinical = options.get_clinical_columns(arguments)
    with stage_output_directory(out, force, [features, outcomes]) as staging_directory:
        estimators = _make_estimators(
            models, clinical, study["n_jobs"], options.pop_model_parameters(arguments)
        )
        cohort = sssuperpca.io.read_cohort(
            features, outcomes, **options.select_read_options(arguments)
        )
        unit = options.resolve_time_unit(cohort, time_unit)
        print_result(cohort)
        result = sssuperpca.compare(
            cohort.X,
            cohort.y,
            estimators,
            centres=cohort.centres,
            clinical=clinical,
            verbose=not quiet,
            checkpoint=checkpoint or out / CHECKPOINT_DIRECTORY_NAME,
            **study,
        )
        if len(result.failures) == len(result.scores):
            if checkpoint is None:
                shutil.rmtree(out / CHECKPOINT_DIRECTORY_NAME)
            raise ValueError(f"Every fit failed, first with {result.failures['error'].iloc[0]}")
        report = sssuperpca.report.of_comparison(
            result,
            time_unit=unit,
            account=cohort.account,
            by_centre=None if cohort.centres is None else (cohort.X, cohort.y, cohort.centres),
        )
        write_report(report, cohort.account, staging_directory, figure_formats)
    if checkpoint is None:
        shutil.rmtree(out / CHECKPOINT_DIRECTORY_NAME)
    print_result(result.summary(), report.verdict, f"Wrote {out / REPORT_FILE_NAME}.")


def _make_estimators(
    names: list[str], clinical: list[str] | None, n_jobs: int, settings: dict[str, Any]
) -> dict[str, Any]:
    """Each model with those settings that it takes. One that none takes is an error."""
    from sssuperpca.study.run import DEFAULT_MODELS

    catalog.require_extras(names)
    models = {}
    unused = set(settings)
    for name in names or DEFAULT_MODELS:
        if name in models:
            raise ValueError(f"`models` names {name!r} twice.")
        spec = catalog.get_model_spec(name)
        shared: dict[str, Any] = {"clinical": None if spec.clinical == "never" else clinical}
        default_model = catalog.make(name, **shared)
        accepted = (getattr(default_model, "estimator", None) or default_model).get_params(
            deep=False
        )
        if spec.inner_model is not None:
            accepted |= default_model.get_params(deep=False)
        applicable = {k: v for k, v in settings.items() if k in accepted and k not in spec.settings}
        models[name] = catalog.make(name, n_jobs=n_jobs, **shared, **applicable)
        unused -= set(applicable)
    if unused:
        raise ValueError(f"None of {', '.join(models)} takes the setting `{min(unused)}`.")
    return models
