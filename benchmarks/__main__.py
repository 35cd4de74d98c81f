"""Run suites: modules of benchmarks.suites whose `run` and `run_PART` yield named tables."""

import argparse
import pkgutil
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import describe_hardware, report_table
from benchmarks.pages import refresh_pages

DEFAULT_SUITES = ["boosting", "superpc", "survival", "coxnet"]

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser("benchmarks/run", epilog=f"Suites: {', '.join(names)}.")
parser.add_argument("suite", nargs="*", default=DEFAULT_SUITES, help="SUITE, or SUITE:PART")
parser.add_argument("--record", action="store_true", help="keep the results and update the docs")
arguments = parser.parse_args()

print(describe_hardware())
for suite in arguments.suite:
    name, _, part = suite.partition(":")
    if name not in names:
        parser.error(f"there is no suite named {name}")
    module = import_module(f"benchmarks.suites.{name}")
    for title, table in getattr(module, f"run_{part}" if part else "run")():
        report_table(title, table, arguments.record)
if arguments.record:
    refresh_pages()
