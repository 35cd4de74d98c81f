"""Recorded R outputs: one compressed JSON file per test module, keyed by test name.

A recording stores the outputs and the package versions. The code and the inputs are stored only as
a fingerprint, which detects a test that changed after it was recorded.
"""

import gzip
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

RECORDING_DIRECTORY = Path(__file__).parent / "recordings"
MAX_BYTES = 400_000


def compute_fingerprint(code: str, inputs: dict[str, Any]) -> dict[str, Any]:
    """Return a hash of the code and the non-float inputs, and a checksum of each float array.

    Simulated floats can differ in the last bit between machines, so they cannot be hashed.
    """
    exact_parts = [code.split()]
    sums = []

    def add_value(value: Any) -> None:
        if isinstance(value, dict | pd.DataFrame | tuple):
            for name, item in enumerate(value) if isinstance(value, tuple) else value.items():
                exact_parts.append(str(name))
                add_value(item)
        elif (array := np.asarray(value)).dtype.names:
            add_value({name: array[name] for name in array.dtype.names})
        elif array.dtype.kind == "f":
            exact_parts.append(array.shape)
            bounded = np.arcsinh(np.nan_to_num(array.ravel(), nan=0.5))
            sums.append(float(bounded @ (2 + np.sin(np.arange(array.size)))))
        else:
            exact_parts.append(array.astype(np.str_).tolist())

    add_value(dict(sorted(inputs.items())))
    return {"hash": hashlib.sha256(json.dumps(exact_parts).encode()).hexdigest()[:16], "sums": sums}


def match_fingerprints(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first["hash"] == second["hash"] and np.allclose(
        first["sums"], second["sums"], rtol=1e-9, atol=1e-9
    )


@cache
def read_recordings(module_name: str) -> dict[str, Any]:
    """Return, by test name, `versions` and `calls`; each call has `inputs` and `output`."""
    path = RECORDING_DIRECTORY / f"{module_name}.json.gz"
    if not path.exists():
        return {}
    return json.loads(gzip.decompress(path.read_bytes()), object_hook=_decode_array)


def write_recordings(module_name: str, tests: dict[str, Any]) -> None:
    text = json.dumps(dict(sorted(tests.items())), default=_encode_array, separators=(",", ":"))
    content = gzip.compress(text.encode(), mtime=0)
    if len(content) > MAX_BYTES:
        raise ValueError(f"The recording of {module_name} is too large: {len(content):,} bytes.")
    (RECORDING_DIRECTORY / f"{module_name}.json.gz").write_bytes(content)
    read_recordings.cache_clear()


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": array.shape, "array": array.ravel().tolist()}


def _decode_array(item: dict[str, Any]) -> Any:
    if item.keys() != {"dtype", "shape", "array"}:
        return item
    return np.array(item["array"], dtype=item["dtype"]).reshape(item["shape"])
