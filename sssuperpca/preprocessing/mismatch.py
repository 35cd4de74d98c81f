"""The error for a prediction table that differs from the training table, and its override."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from sssuperpca._utils.types import Name

_IS_ALLOWED = ContextVar("allow_input_mismatch", default=False)


class InputMismatchError(ValueError):
    """X does not match the training table, so its predictions would be wrong.

    Parameters
    ----------
    problem : str
        The cause and its remedy, without the advice on overriding the check.
    columns : sequence of column names
        The offending columns.
    """

    def __init__(self, problem: str, columns: Sequence[Name] = ()) -> None:
        super().__init__(problem, list(columns))
        self.problem = problem
        self.columns = list(columns)

    def __str__(self) -> str:
        return (
            f"{self.problem} To predict regardless, use --allow-mismatch on the command line, or "
            "`with sssuperpca.allow_input_mismatch():` in Python."
        )


@contextmanager
def allow_input_mismatch() -> Iterator[None]:
    """Predict from tables that would raise `InputMismatchError`, within a `with` block.

    It applies to every estimator, also inside a `Pipeline`, in the current thread only.

    Returns
    -------
    context manager
        The checks apply again when it exits.
    """
    token = _IS_ALLOWED.set(True)
    try:
        yield
    finally:
        _IS_ALLOWED.reset(token)


def is_mismatch_allowed() -> bool:
    return _IS_ALLOWED.get()
