"""The `R` fixture: it evaluates R code live or from a recording, and compares results."""

import copy
import os
import platform
import re
from typing import Any

import numpy as np
import pytest

from parity import recording
from parity.bridge import ATTACHED_PACKAGES, get_r_package_version, run_r

MODE = os.environ.get("SSSUPERPCA_PARITY", "replay")
if MODE not in {"replay", "live", "record"}:
    raise ValueError(f"SSSUPERPCA_PARITY must be replay, live or record; got {MODE!r}.")
PACKAGES = ("base", *ATTACHED_PACKAGES, "glmnet", "riskRegression", "superpc")
# conda-forge has every package but superpc for this platform.
PLATFORM_HAS_ALL_PACKAGES = (platform.system(), platform.machine()) == ("Linux", "x86_64")


class RReference:
    """R calls and comparisons of one test."""

    def __init__(self, module: str, test: str) -> None:
        self.module = module
        self.test = test
        self.recordable = True
        self.calls: list[dict[str, Any]] = []
        self.versions: dict[str, str] = {}
        self.differences: dict[tuple[str, str, str, float], float] = {}

    def __call__(self, code: str, /, **inputs: Any) -> Any:
        """Return the last value of `code`; parity.bridge describes the type conversions."""
        if missing := _list_missing_packages(code):
            if not self.recordable:
                pytest.skip(f"runs only live, with {missing}")
            return self._replay_call(recording.compute_fingerprint(code, inputs))
        output = run_r(code, **inputs)
        self.versions |= {
            name: version for name in PACKAGES if (version := get_r_package_version(name))
        }
        if self.recordable:
            fingerprint = recording.compute_fingerprint(code, inputs)
            self.calls.append({"inputs": fingerprint, "output": copy.deepcopy(output)})
        return output

    def require_live_r(self) -> None:
        """Exclude this test from recording, and skip it in replay mode."""
        self.recordable = False
        if MODE == "replay":
            pytest.skip("runs only live, under parity/run")

    def check(
        self, function: str, reference: str, actual: Any, expected: Any, tolerance: float = 0.0
    ) -> None:
        """Assert that two results agree, and add their difference to the validation table.

        `reference` reads "package::function". A difference is absolute for values up to 1, and
        relative beyond. Shapes must agree, apart from axes of length 1.
        """
        __tracebackhide__ = True
        difference = compute_max_difference(actual, expected)
        row = (function, reference, self.versions[reference.partition("::")[0]], tolerance)
        self.differences[row] = max(difference, self.differences.get(row, 0.0))
        if not difference <= tolerance:
            raise AssertionError(
                f"{function} differs from {reference} by {difference:.3g}, over {tolerance:g}."
                f"\nactual:   {np.asarray(actual)}\nexpected: {np.asarray(expected)}"
            )

    def _replay_call(self, fingerprint: dict[str, Any]) -> Any:
        recorded = recording.read_recordings(self.module).get(self.test, {"calls": []})
        calls = recorded["calls"][len(self.calls) :]
        if not calls or not recording.match_fingerprints(calls[0]["inputs"], fingerprint):
            pytest.fail(
                "There is no recording of this R code with these inputs. Make one with "
                f"parity/run --record parity/{self.module}.py",
                pytrace=False,
            )
        self.calls.append(calls[0])
        self.versions |= {
            name: f"{version} (recorded)" for name, version in recorded["versions"].items()
        }
        return copy.deepcopy(calls[0]["output"])


def compute_max_difference(actual: Any, expected: Any) -> float:
    """Return the maximum difference; infinite if shapes, strings or NaN positions differ."""
    actual = np.squeeze(np.asarray(actual))
    expected = np.squeeze(np.asarray(expected))
    if actual.shape != expected.shape:
        return np.inf
    if expected.dtype.kind == "U":
        return 0.0 if actual.tolist() == expected.tolist() else np.inf
    actual = actual.astype(np.float64)
    expected = expected.astype(np.float64)
    differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    actual = actual[differs]
    expected = expected[differs]
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return np.inf
    return float(np.max(np.abs(actual - expected) / np.maximum(1, np.abs(expected)), initial=0))


def _list_missing_packages(code: str) -> str:
    """Return the names of the packages that `code` lacks to run live, or an empty string."""
    if MODE == "replay":
        return "R"
    required = {*ATTACHED_PACKAGES, *re.findall(r"\b(glmnet|riskRegression|superpc)\b", code)}
    missing = sorted(name for name in required if get_r_package_version(name) is None)
    if missing and (MODE == "record" or (PLATFORM_HAS_ALL_PACKAGES and missing != ["superpc"])):
        pytest.fail(f"R does not have {', '.join(missing)}.", pytrace=False)
    return ", ".join(missing)
