"""Corrupt model files. Each must give a valid prediction, or an error that names its cause.

The tests run a few seeds; `benchmarks/run files:fuzz` runs for minutes.
"""

import copy
import json
import random
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import sssuperpca
from sssuperpca.io import ReadError, read_features
from sssuperpca.persistence.document import compute_checksum

FIXTURES = Path(__file__).parent / "fixtures"
NEW_PATIENTS = FIXTURES / "format_1" / "new_patients.csv"
VALUES = [None, True, 0, -1, 1, 3, 10**9, 10**30, 0.5, -2.5, 1e308, "", "x", "age", [], [0], {}]
VALUES += [["x"], [[1]], {"type": "float", "value": "nan"}, {"type": "float", "value": "inf"}]
INTERNAL_ERRORS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError)
MESSAGE_PREFIXES = ("Invalid model file", "X has", "X lacks", "Column ", "Time ")


def is_clear_error(error):
    """Whether the package raised `error` deliberately, and not by wrapping an internal error."""
    cause = error
    while cause is not None:
        if isinstance(cause, INTERNAL_ERRORS):
            return False
        cause = cause.__cause__ or cause.__context__
    is_own_message = isinstance(error, ValueError) and str(error).startswith(MESSAGE_PREFIXES)
    return is_own_message or isinstance(error, ReadError)


def _corrupt_bytes(content, rng):
    data = bytearray(content)
    index = rng.randrange(len(data))
    data[index : index + rng.choice([0, 1, 30, 10**6])] = rng.randbytes(rng.randrange(3))
    return bytes(data)


def _corrupt_value(node, rng):
    """Descend at random, and replace or delete the value there."""
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            break
        node = node[key]
    siblings = list(node.values()) if isinstance(node, dict) else node
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(VALUES if rng.random() < 0.8 else siblings))


def _corrupt_file(content, rng):
    """Most changes get a valid checksum, so that they reach the validation behind it."""
    if rng.random() < 0.1:
        return _corrupt_bytes(content, rng)
    document = json.loads(content)
    model = document["model"]
    for _ in range(rng.choice([1, 1, 2])):
        part = model.get("risk_model") if rng.random() < 0.4 else model
        _corrupt_value(part if isinstance(part, dict) and part else model, rng)
    return json.dumps(document | {"sha256": compute_checksum(model)}).encode()


def _use_model(path, X, rng):
    model = sssuperpca.load(path)
    if rng.random() < 0.1:
        X = read_features(NEW_PATIENTS, model=model)[0]
    survival = model.predict_survival(X, [0, 500])
    assert np.isfinite(model.predict(X)).all()
    assert ((survival >= 0) & (survival <= 1)).all()
    assert repr(model.summary())
    for prediction in model.references_.predict(X).values():
        assert np.isfinite(prediction.risk).all()


def fuzz_loader(directory, seeds):
    """Count results and clear errors. Anything else raises, with the seed as a note."""
    samples = [path.read_bytes() for path in sorted(FIXTURES.glob("format_*/[A-Z]*.json"))]
    X = pd.read_csv(NEW_PATIENTS, index_col="id").assign(volume=lambda table: np.exp(table.f0))
    path = Path(directory) / "model.json"
    counts = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        path.write_bytes(_corrupt_file(rng.choice(samples), rng))
        try:
            with warnings.catch_warnings(action="ignore"):
                warnings.simplefilter("error", RuntimeWarning)
                _use_model(path, X, rng)
            counts["result"] += 1
        except Exception as error:
            if not is_clear_error(error):
                error.add_note(f"The seed was {seed}.")
                raise
            counts["clear error"] += 1
    return counts
