"""Bounds on the expected number of false selections (the per-family error rate, PFER).

They are those of Meinshausen and Buehlmann (2010), and of Shah and Samworth (2013), for p
candidates of which each subsample chooses q.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize_scalar

from sssuperpca._utils.scaling import BLOCK_CELLS
from sssuperpca._utils.types import Floats, Indices

ASSUMPTIONS = ("none", "unimodal", "r-concave")
# Cutoffs such as 0.6 are not exact in binary, and must still map to their integer vote count.
CUTOFF_TOLERANCE = 1e-9
MAX_NEWTON_STEPS = 50


@dataclass(frozen=True)
class Bound:
    """With these q and cutoff, at most `pfer` rarely chosen candidates are expected to pass."""

    q: int
    cutoff: float
    pfer: float


@dataclass(frozen=True)
class ErrorControl:
    """The bound for p candidates.

    Without `tight`, the r-concave bound is that of stabs: its search is coarser, and its cutoff
    may go below a half, down to q / p.
    """

    p: int
    n_pairs: int
    assumption: str
    tight: bool = True

    def compute_pfer(self, q: int, cutoff: float) -> float:
        """The bound, or infinity where the assumption gives none."""
        p = self.p
        pairs = self.n_pairs
        if cutoff < self.get_min_cutoff(q) - CUTOFF_TOLERANCE:
            return math.inf
        if self.assumption == "none":
            return q * q / (p * (2 * cutoff - 1)) if cutoff > 0.5 else math.inf
        if self.assumption == "unimodal" and cutoff <= 0.75:
            return q * q / (2 * p * (2 * cutoff - 1 - 1 / (2 * pairs)))
        if self.assumption == "unimodal":
            return 4 * q * q * (1 - cutoff + 1 / (2 * pairs)) / (p * (1 + 1 / pairs))
        votes = math.ceil(2 * pairs * cutoff - CUTOFF_TOLERANCE)
        return p * min(
            1.0,
            compute_r_concave_tail((q / p) ** 2, votes - pairs, pairs, -1 / 2, self.tight),
            compute_r_concave_tail(q / p, votes, 2 * pairs, -1 / 4, self.tight),
        )

    def get_min_cutoff(self, q: int) -> float:
        """Return the smallest cutoff at which the assumption gives a bound for `q`."""
        if self.assumption == "r-concave" and not self.tight:
            return q / self.p
        if self.assumption != "unimodal":
            return 0.5
        selected_fraction = q / self.p
        pairs = self.n_pairs
        margin = min(selected_fraction**2, 1 / (2 * pairs) + 3 * selected_fraction**2 / 4, 0.25)
        return 0.5 + max(1 / pairs, margin + 2 * CUTOFF_TOLERANCE)

    def find_max_q(self, cutoff: float, pfer: float) -> int:
        """The largest q that meets `pfer`, or 0 if none does."""
        limit = pfer * (1 + CUTOFF_TOLERANCE)
        return bisect_left(
            range(1, self.p), True, key=lambda q: self.compute_pfer(q, cutoff) > limit
        )

    def find_min_cutoff(self, q: int, pfer: float) -> float:
        """The smallest cutoff that meets `pfer`; above 1 if none does."""
        if self.assumption == "none":
            return (q * q / (self.p * pfer) + 1) / 2
        cutoffs = [votes / (2 * self.n_pairs) for votes in range(1, 2 * self.n_pairs + 1)]
        index = bisect_left(
            cutoffs, True, key=lambda c: self.compute_pfer(q, c) <= pfer * (1 + CUTOFF_TOLERANCE)
        )
        return cutoffs[index] if index < len(cutoffs) else math.inf

    def solve(self, q: int | None, cutoff: float | None, pfer: float | None) -> Bound:
        """Compute whichever of `q`, `cutoff` and `pfer` is None from the other two.

        Parameters
        ----------
        q : int or None
            The number of candidates that each subsample selects.
        cutoff : float or None
            The selection frequency from which a candidate is stable.
        pfer : float or None
            The per-family error rate.

        Returns
        -------
        Bound
            The attained bound. Its `q` is 0 if there are too few candidates.
        """
        setting = f"for {self.p:,} candidates, {self.n_pairs} pairs and the {self.assumption} bound"
        if q is not None and q > self.p:
            raise ValueError(f"`q` must be from 1 to {self.p:,} {setting}; got {q}.")
        if cutoff is None:
            assert q is not None
            assert pfer is not None
            cutoff = self.find_min_cutoff(q, pfer)
            if cutoff > 1 + CUTOFF_TOLERANCE:
                raise ValueError(
                    f"No cutoff meets pfer={pfer:g} with q={q} {setting}: q can be at most "
                    f"{self.find_max_q(1.0, pfer)}, or pfer must reach "
                    f"{self.compute_pfer(q, 1.0):.3g}."
                )
        elif q is None:
            assert pfer is not None
            q = self.find_max_q(cutoff, pfer)
            if q == 0 and (self.assumption != "unimodal" or cutoff >= 0.5 + 1 / self.n_pairs):
                return Bound(0, cutoff, 0.0)
        assert q is not None
        if math.isinf(attained_pfer := self.compute_pfer(max(q, 1), cutoff)):
            min_cutoff = math.ceil(self.get_min_cutoff(max(q, 1)) * 1000 - CUTOFF_TOLERANCE) / 1000
            raise ValueError(
                f"`cutoff` must be from {min_cutoff:g} to 1 with q={max(q, 1)} {setting}; got "
                f"{cutoff:g}."
            )
        return Bound(q, min(cutoff, 1.0), attained_pfer)


@lru_cache(maxsize=1024)
def compute_r_concave_tail(
    mean_fraction: float, votes: int, n: int, r: float, tight: bool
) -> float:
    """Bound P(X >= votes) for an r-concave X on 0..n with mean n * mean_fraction."""
    mean = mean_fraction * n
    min_support_end = math.ceil(2 * mean - CUTOFF_TOLERANCE) + 1
    if votes < min_support_end or min_support_end >= n:
        return 1.0
    # A distribution whose support ends before `votes` has no tail mass.
    counts = np.arange(n + 1.0)
    support_ends = np.arange(max(min_support_end, votes - 1), n + 1)
    distributions = [
        _solve_r_concave_distributions(mean, part, counts, r, votes)
        for part in np.array_split(support_ends, len(support_ends) * n // BLOCK_CELLS + 1)
    ]
    shifts, lower_masses = map(np.concatenate, zip(*distributions, strict=True))

    def compute_lower_mass(a: float, k: int) -> float:
        weights = (a + counts[: k + 1]) ** (1 / r)
        lower = weights[:votes].sum()
        return float((k + 1 - mean) * lower / (weights @ (k + 1 - counts[: k + 1])))

    # The lower mass is minimal at an endpoint of each interval, so few intervals need a search.
    endpoint_minima = np.minimum(lower_masses[1:], lower_masses[:-1])
    min_lower_mass = float(endpoint_minima.min()) if tight else 1.0
    for i in np.argsort(endpoint_minima):
        if endpoint_minima[i] > min_lower_mass:
            break
        ends = shifts[i + 1], shifts[i]
        tolerance = 1e-9 * ends[0] if tight else np.finfo(float).eps ** 0.25
        search = minimize_scalar(
            compute_lower_mass,
            bounds=ends,
            args=(support_ends[i],),
            method="bounded",
            options={"xatol": tolerance},
        )
        min_lower_mass = min(min_lower_mass, search.fun)
    return 1 - min_lower_mass


def _solve_r_concave_distributions(
    mean: float, support_ends: Indices, counts: Floats, r: float, votes: int
) -> tuple[Floats, Floats]:
    """For each support end, find the a that gives (a + count)^(1/r) this `mean`.

    Also returns the mass below `votes`. r is -1/2 or -1/4. Newton's method runs on the logarithms,
    and converges to the root from below.
    """
    in_support = counts <= support_ends[:, np.newaxis]
    shifts = np.full(len(support_ends), 1e-3 * min(mean, 1) ** -r)
    for _ in range(MAX_NEWTON_STEPS):
        inverse = in_support / (shifts[:, np.newaxis] + counts)
        weights = np.square(inverse if r == -1 / 2 else np.square(inverse))
        mass = weights.sum(axis=1)
        moment = weights @ counts
        weight_derivatives = weights * inverse
        slope = (
            shifts
            / r
            * (weight_derivatives @ counts / moment - weight_derivatives.sum(axis=1) / mass)
        )
        step = np.log(mean * mass / moment) / slope
        if np.abs(step).max() < 1e-12:
            break
        shifts = shifts * np.exp(step)
    return shifts, weights[:, :votes].sum(axis=1) / mass
