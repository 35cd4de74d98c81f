"""The error bound of stability selection, with the defaults and the rounding of stabs."""

import math
import warnings
from dataclasses import dataclass, fields
from typing import Any

from sssuperpca._utils.validation import (
    FitWarning,
    check_choice,
    check_flag,
    check_integer,
    check_number,
)
from sssuperpca.core.selection.error_bounds import ASSUMPTIONS, ErrorControl
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._mboost.model import GlmBoost
from sssuperpca.r._result import Result

MAX_SUBSAMPLES = 100_000
DEFAULT_B = {"SS": 50, "MB": 100}


@dataclass(frozen=True, eq=False, repr=False)
class StabselParameters(Result):
    """Result of `stabsel_parameters`."""

    cutoff: float
    q: int
    PFER: float
    specifiedPFER: float
    p: int
    B: int
    sampling_type: str
    assumption: str


def stabsel_parameters(
    p: int | GlmBoost,
    cutoff: float | None = None,
    q: int | None = None,
    PFER: float | None = None,
    B: int | None = None,
    assumption: str | None = None,
    sampling_type: str = "SS",
    verbose: bool = False,
    **unsupported: Any,
) -> StabselParameters:
    """Compute one of `cutoff`, `q` and `PFER` from the other two.

    Parameters
    ----------
    p : int or GlmBoost
        Number of candidate columns, including any intercept, or a model that has them.
    cutoff : float, optional
        Minimum selection frequency of a stable column.
    q : int, optional
        Number of columns that each subsample selects.
    PFER : float, optional
        Per-family error rate: the upper bound on the expected number of stable columns among those
        with a low selection probability.
    B : int, optional
        Number of complementary pairs (default 50), or of "MB" subsamples (default 100).
    assumption : {"unimodal", "r-concave", "none"}, optional
        Distributional assumption of the error bound. The default is "unimodal"; "MB" sampling
        allows only "none".
    sampling_type : {"SS", "MB"}, default="SS"
        Complementary pairs (Shah and Samworth) or independent subsamples (Meinshausen and
        Bühlmann).
    verbose : bool, default=False
        Whether to warn if the bound exceeds `p`. An unattainable `PFER` always warns.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    StabselParameters
        `cutoff`, `q`, `p`, `B`, `sampling_type` and `assumption`; `PFER`, the attained bound to
        three significant digits; and `specifiedPFER`, the requested bound or else the unrounded
        attained one.
    """
    check_unsupported_arguments("stabsel_parameters", unsupported)
    p = p.design.shape[1] if isinstance(p, GlmBoost) else check_integer("p", p, 1)
    sampling_type = check_choice("sampling_type", sampling_type, DEFAULT_B)
    B = DEFAULT_B[sampling_type] if B is None else check_integer("B", B, 1, MAX_SUBSAMPLES)
    assumption = _check_assumption(assumption, sampling_type)
    if [cutoff, q, PFER].count(None) != 1:
        raise ValueError(f"Give two of cutoff, q and PFER; got {cutoff!r}, {q!r} and {PFER!r}.")
    if cutoff is not None:
        cutoff = check_number("cutoff", cutoff, 0 if assumption == "r-concave" else 0.5, 1)
    q = None if q is None else check_integer("q", q, 1, p)
    PFER = None if PFER is None else check_number("PFER", PFER, 0, above=True)

    q, cutoff, exact_pfer = _solve_bound(
        ErrorControl(p, B, assumption, tight=False), q, cutoff, PFER
    )
    rounded_pfer = float(f"{exact_pfer:.3g}")
    if PFER is not None and rounded_pfer > float(f"{PFER:.3g}"):
        _emit_warning(
            f"PFER={PFER:g} cannot be met: the bound is {rounded_pfer:g} "
            f"at q={q}, cutoff={cutoff:g}."
        )
    if check_flag("verbose", verbose) and rounded_pfer > p:
        _emit_warning(
            f"The bound of {rounded_pfer:g} exceeds the {p} candidates, so it is vacuous."
        )
    return StabselParameters(
        cutoff, q, rounded_pfer, PFER or exact_pfer, p, B, sampling_type, assumption
    )


def parameters(object: StabselParameters) -> StabselParameters:
    """Extract the parameters of a stability selection.

    Parameters
    ----------
    object : Stabsel
        A result of `stabsel`.

    Returns
    -------
    StabselParameters
        The fields described under `stabsel_parameters`.
    """
    if not isinstance(object, StabselParameters):
        raise ValueError(f"object must be a result of stabsel; got {type(object).__name__}.")
    return StabselParameters(*(object[field.name] for field in fields(StabselParameters)))


def _check_assumption(assumption: str | None, sampling_type: str) -> str:
    if sampling_type == "SS":
        return check_choice("assumption", assumption or "unimodal", ASSUMPTIONS)
    if assumption not in {None, "none"}:
        raise ValueError(f'sampling_type="MB" allows only assumption="none"; got {assumption!r}.')
    return "none"


def _solve_bound(
    control: ErrorControl, q: int | None, cutoff: float | None, pfer: float | None
) -> tuple[int, float, float]:
    """Return `q`, `cutoff` and the bound; the strictest setting if `pfer` is unattainable."""
    if q and pfer and math.inf > control.compute_pfer(q, 1.0) > pfer:
        cutoff = 1.0
        pfer = None
    bound = control.solve(q, cutoff, pfer)
    # If the bound equals `pfer`, rounding errors make stabs take the next stricter value.
    if pfer and math.isclose(bound.pfer, pfer):
        is_assumption_free = control.assumption == "none"
        if cutoff and (
            not is_assumption_free or math.sqrt(pfer * (2 * cutoff - 1) * control.p) < bound.q
        ):
            bound = control.solve(None, cutoff, pfer * (1 - 1e-6))
        elif q and not is_assumption_free and bound.pfer >= pfer and bound.cutoff < 1:
            bound = control.solve(q, None, pfer * (1 - 1e-6))
    if bound.q == 0 and control.assumption != "none":
        bound = control.solve(1, cutoff, None)
    return bound.q, bound.cutoff, bound.pfer


def _emit_warning(message: str) -> None:
    warnings.warn(message, FitWarning, stacklevel=3)
