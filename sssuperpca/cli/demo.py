"""`demo`: simulate a cohort and fit it."""

from pathlib import Path
from typing import Any

import click

import sssuperpca
from sssuperpca.cli import options
from sssuperpca.cli.fit import fit_and_write
from sssuperpca.cli.messages import Command, print_result
from sssuperpca.cli.output import (
    MODEL_FILE_NAMES,
    REPORT_FILE_NAME,
    stage_output_directory,
)
from sssuperpca.models import catalog

DEMO_FILE_NAMES = ("features.csv", "outcomes.csv")


@click.command(cls=Command)
@options.report_output_options
@options.seed_option
@options.jobs_option
def demo(out: Path, force: bool, quiet: bool, **run_options: Any) -> None:
    """Simulate a radiomics cohort, save it as two CSV files, and fit it.

    \b
    Example:
      sssuperpca demo --out demo
    """
    run_options["verbose"] = not quiet
    with stage_output_directory(
        out, force, [], [*MODEL_FILE_NAMES, *DEMO_FILE_NAMES]
    ) as staging_directory:
        informative = _write_simulated_cohort(staging_directory, run_options["random_state"])
        cohort = sssuperpca.io.read_cohort(
            *(staging_directory / name for name in DEMO_FILE_NAMES), clinical=["age", "sex"]
        )
        print_result(cohort)
        estimator = catalog.make("bagged", clinical=cohort.clinical, **run_options)
        results = fit_and_write(
            estimator, cohort, staging_directory, {"time_unit": "days", **run_options}
        )
    print_result(
        *results,
        f"In this simulation, risk truly depends on {', '.join(informative)}.",
        f"Open {out / REPORT_FILE_NAME}. "
        f"The cohort is in {' and '.join(DEMO_FILE_NAMES)} beside it.",
    )


def _write_simulated_cohort(directory: Path, seed: int) -> list[str]:
    import numpy as np
    import pandas as pd

    cohort = sssuperpca.datasets.make_radiomics(n_settings=24, effect=0.8, random_state=seed)
    rng = np.random.default_rng([seed, 1])
    row_count = len(cohort.y)
    ids = pd.Index([f"P{k + 1:03}" for k in range(row_count)], name="id")
    outcomes = {
        "time": np.ceil(cohort.y["time"]).astype(int),
        "event": cohort.y["event"].astype(int),
        "age": rng.normal(66, 9, row_count).astype(int),
        "sex": rng.choice(["female", "male"], row_count),
    }
    for name, table in zip(DEMO_FILE_NAMES, (cohort.X, pd.DataFrame(outcomes)), strict=True):
        sssuperpca.io.write_csv(table.set_axis(ids), directory / name)
    return [str(name) for name in cohort.informative]
