"""`predict`: apply a saved model to new patients."""

from pathlib import Path
from typing import Any

import click

import sssuperpca
from sssuperpca.cli import options
from sssuperpca.cli.messages import Command, print_result
from sssuperpca.cli.options import make_option
from sssuperpca.cli.output import (
    check_output_file,
)

NON_CSV_SUFFIXES = (".xlsx", ".xls", ".parquet", ".json", ".tsv")


@click.command(cls=Command)
@click.argument("model", type=options.EXISTING_FILE)
@click.argument("features", type=options.EXISTING_FILE)
@options.make_output_options("FILE", "The CSV file to write.")
@options.times_option
@make_option(
    "--outcomes",
    "TABLE",
    "A table with clinical columns that FEATURES lacks.",
    type=options.EXISTING_FILE,
)
@options.allow_mismatch_option
@options.file_options
def predict(
    model: Path,
    features: Path,
    outcomes: Path | None,
    out: Path,
    force: bool,
    quiet: bool,
    allow_mismatch: bool,
    times: list[float] | None,
    **arguments: Any,
) -> None:
    """Write each new patient's risk score, risk group, feature score and survival.

    MODEL is a model.json or signature.json from `fit`. FEATURES needs only an id and the columns
    that it uses.

    \b
    Examples:
      sssuperpca predict run/model.json new.csv --out risks.csv
      sssuperpca predict run/model.json new.csv --outcomes clinical.csv --times 365,730 --out r.csv
    """
    from sssuperpca.models.development import get_cut_points, name_groups

    if out.is_dir() or not out.parent.is_dir() or out.suffix.lower() in NON_CSV_SUFFIXES:
        raise ValueError(f"`out` must be a CSV file in an existing directory; got {str(out)!r}.")
    check_output_file(out, force, [model, features, outcomes])
    fitted_model = sssuperpca.load(model)
    X, account = sssuperpca.io.read_features(
        features, outcomes, model=fitted_model, **options.select_read_options(arguments)
    )
    with options.configure_input_checks(allow_mismatch):
        table = X[[]].assign(risk=fitted_model.predict(X), group=fitted_model.predict_group(X))
        if times:
            names = [f"survival_{str(time).removesuffix('.0')}" for time in times]
            table[names] = fitted_model.predict_survival(X, times)
        table["feature_score"] = fitted_model.predict_feature_score(X)
    sssuperpca.io.write_csv(table, out)
    highest_group = name_groups(len(get_cut_points(fitted_model)) + 1)[-1]
    print_result(
        account,
        f"Wrote {out}: {(table['group'] == highest_group).sum():,} of {len(X):,} at high risk.",
    )
