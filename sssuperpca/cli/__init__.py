"""The command line. Its modules import nothing heavy until a command runs."""

from typing import Any

import click

import sssuperpca
from sssuperpca.cli.compare import compare
from sssuperpca.cli.demo import demo
from sssuperpca.cli.fit import fit
from sssuperpca.cli.predict import predict
from sssuperpca.cli.supervisor import supervise_memory
from sssuperpca.cli.validate import validate


class _SupervisedGroup(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Supervise the program, but never fork a Python caller that passes its own arguments."""
        if args or kwargs.keys() - {"prog_name"}:
            return self.main(*args, **kwargs)
        with supervise_memory():
            return self.main(**kwargs)


@click.group(
    cls=_SupervisedGroup,
    commands=[demo, fit, predict, validate, compare],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(sssuperpca.__version__, prog_name="sssuperpca")
def main() -> None:
    """Find stable prognostic features in a wide table with censored survival times.

    \b
    Examples:
      sssuperpca demo --out demo
      sssuperpca fit features.csv --outcomes clinical.xlsx --time days --event dead --out run
      sssuperpca predict run/model.json new.csv --out risks.csv
      sssuperpca fit --help
    """
