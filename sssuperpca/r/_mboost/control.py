"""Port of `boost_control`."""

from dataclasses import dataclass
from typing import Any

from sssuperpca._utils.validation import (
    check_choice,
    check_integer,
    check_number,
)
from sssuperpca.core.boosting.booster import MAX_STEPS
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._result import Result


@dataclass(frozen=True, eq=False, repr=False)
class BoostControl(Result):
    """Result of `boost_control`."""

    mstop: int
    nu: float
    risk: str


def boost_control(
    mstop: int = 100, nu: float = 0.1, risk: str = "inbag", **unsupported: Any
) -> BoostControl:
    """Create the control parameters of `glmboost`.

    Parameters
    ----------
    mstop : int, default=100
        Number of boosting steps.
    nu : float, default=0.1
        Learning rate, in (0, 1].
    risk : {"inbag", "oobag", "none"}, default="inbag"
        With "oobag", `risk` evaluates the out-of-bag rows; otherwise the in-bag rows.
    **unsupported
        `stopintern=False` and `trace=False` are accepted. Any other raises `TypeError`.

    Returns
    -------
    BoostControl
        The validated `mstop`, `nu` and `risk`.
    """
    flags_allowed_as_false = {"stopintern", "trace"}
    check_unsupported_arguments(
        "boost_control",
        {
            name: value
            for name, value in unsupported.items()
            if name not in flags_allowed_as_false or value is not False
        },
    )
    return BoostControl(
        check_integer("mstop", mstop, 0, MAX_STEPS),
        check_number("nu", nu, 0, 1, above=True),
        check_choice("risk", risk, ("inbag", "oobag", "none")),
    )
