"""A directory of finished fits, each an atomically written JSON file."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
import pandas as pd

import sssuperpca
from sssuperpca._utils.files import write_atomically
from sssuperpca._utils.scaling import iterate_column_blocks
from sssuperpca.persistence.document import compute_checksum
from sssuperpca.persistence.json_codec import decode_value, encode_value
from sssuperpca.study.scoring import Evaluation, Evaluator

MANIFEST_FILE_NAME = "study.json"
# These decide where a fit runs and what it shows, and never its result.
RESULT_INDEPENDENT_PARAMETERS = ("n_jobs", "verbose")


class Checkpoint:
    """The checkpoint of one study. A directory that belongs to another study raises an error."""

    def __init__(self, directory: str | os.PathLike[str], study: Evaluator) -> None:
        self.directory = Path(directory)
        self._labels = list(study.models)
        identity = _compute_identity(study)
        self._study = compute_checksum(identity)
        self.directory.mkdir(parents=True, exist_ok=True)
        if (self.directory / MANIFEST_FILE_NAME).exists():
            self._check_identity(identity)
        elif any(not path.name.startswith(".") for path in self.directory.iterdir()):
            raise ValueError(
                f"{directory} holds other files. A checkpoint needs a directory of its own."
            )
        else:
            self._write_json(self.directory / MANIFEST_FILE_NAME, identity)

    def read_result(self, task: tuple[str, int]) -> Evaluation | None:
        """Return the task's result, or None if its file is missing or corrupt."""
        try:
            record = json.loads(self._get_path(*task).read_bytes())
            is_valid = record["sha256"] == compute_checksum([self._study, task, record["result"]])
        except FileNotFoundError, LookupError, TypeError, ValueError:
            return None
        return Evaluation(**decode_value(record["result"])) if is_valid else None

    def write_result(self, evaluation: Evaluation) -> None:
        """Store a successful fit. A failure, such as running out of memory, may be transient."""
        if evaluation.error is None:
            task, result = (evaluation.model, evaluation.split), encode_value(asdict(evaluation))
            record = {"sha256": compute_checksum([self._study, task, result]), "result": result}
            self._write_json(self._get_path(*task), record)

    def _get_path(self, label: str, split: int) -> Path:
        return self.directory / f"model-{self._labels.index(label)}-split-{split}.json"

    def _write_json(self, path: Path, content: Any) -> None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(content) + "\n", encoding="utf-8")

    def _check_identity(self, identity: dict[str, str]) -> None:
        try:
            stored = dict(json.loads((self.directory / MANIFEST_FILE_NAME).read_bytes()))
        except TypeError, ValueError:
            raise ValueError(
                f"{self.directory / MANIFEST_FILE_NAME} is corrupt. Use a new directory."
            ) from None
        if changed := [part for part in identity if stored.get(part) != identity[part]]:
            raise ValueError(
                f"The checkpoint {self.directory} belongs to another study, which differs in its "
                f"{' and its '.join(changed)}. Repeat the call that made it, or use a new "
                "directory."
            )


def _compute_identity(study: Evaluator) -> dict[str, str]:
    try:
        models = joblib.hash(_collect_parameters(list(study.models.items())))
    except (AttributeError, PicklingError, TypeError) as error:
        raise ValueError(f"A checkpoint needs models that can be pickled: {error}") from None
    return {
        "version of sssuperpca": sssuperpca.__version__,
        "features": _hash_table(study.X),
        "outcome": joblib.hash(study.y),
        "splits or their seed": joblib.hash([vars(split) for split in study.splits]),
        "horizon": repr(study.tau),
        "models": models,
    }


def _collect_parameters(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_collect_parameters(item) for item in value]
    if isinstance(value, type) or not hasattr(value, "get_params"):
        return value
    parameters = value.get_params(deep=False).items()
    return [
        type(value),
        {
            k: _collect_parameters(v)
            for k, v in parameters
            if k not in RESULT_INDEPENDENT_PARAMETERS
        },
    ]


def _hash_table(X: Any) -> str:
    """Hash the names and values, independently of their layout in memory."""
    frame = pd.DataFrame(X, copy=False)
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])
    others = [
        [column.astype(str).tolist(), [*getattr(column.dtype, "categories", [])]]
        for _, column in frame.loc[:, ~numeric].items()
    ]
    digest = hashlib.sha256(repr([frame.columns.tolist(), numeric.tolist(), others]).encode())
    values = frame.loc[:, numeric].to_numpy(np.float64, na_value=np.nan)
    for block in iterate_column_blocks(values):
        digest.update(values[:, block].tobytes(order="F"))
    return digest.hexdigest()
