"""Reading a cohort from the files that a researcher has, and writing tables."""

from sssuperpca.io.cohort import Account, Cohort, Flow
from sssuperpca.io.diagnostics import Diagnostic
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.reader import read_cohort, read_features
from sssuperpca.io.writing import write_csv

__all__ = [
    "Account",
    "Cohort",
    "Diagnostic",
    "Flow",
    "ReadError",
    "ReadOptions",
    "read_cohort",
    "read_features",
    "write_csv",
]
