"""The optional dependency groups, and the command that installs them."""

from importlib.util import find_spec

EXTRAS = {
    "compare": ("sksurv", "lifelines"),
    "dask": ("distributed",),
    "deep": ("torch",),
    "formats": ("pyreadstat", "python_calamine", "rdata", "xlrd"),
}


def is_extra_installed(extra: str) -> bool:
    """Return whether every module of the dependency group `extra` is importable."""
    return all(map(find_spec, EXTRAS[extra]))


def format_install_hint(extras: str) -> str:
    """Return the instruction that installs the comma-separated `extras`."""
    return f'In the directory of sssuperpca\'s source, run: pip install ".[{extras}]"'
