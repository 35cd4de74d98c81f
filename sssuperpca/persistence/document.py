"""Read and write the model file: a versioned JSON document with a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import msgspec

from sssuperpca import __version__
from sssuperpca._utils.files import write_atomically
from sssuperpca.persistence import schema
from sssuperpca.persistence.migrations import MIGRATIONS
from sssuperpca.persistence.schema import SchemaError, convert_record
from sssuperpca.persistence.validation import check_model

FORMAT = "sssuperpca-model"
VERSION = 2
MAX_BYTES = 2**31


def compute_checksum(content: Any) -> str:
    """Hash the JSON values, so that whitespace and key order do not matter."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write_document(model: schema.Model, path: str | os.PathLike[str]) -> None:
    """Write `model` atomically, in the current format."""
    content = msgspec.to_builtins(model)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"sssuperpca {__version__}",
        "sha256": compute_checksum(content),
        "model": content,
    }
    with write_atomically(path) as temporary:
        temporary.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")


def read_document(path: str | os.PathLike[str]) -> schema.Model:
    """Read a file of any format version, or raise a `SchemaError` that names the invalid field."""
    if Path(path).stat().st_size > MAX_BYTES:
        raise SchemaError("it is larger than 2 GB")
    data = Path(path).read_bytes()
    try:
        document = json.loads(data)
        # A lone surrogate is valid JSON, but not a valid string.
        json.dumps(document, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"it is not valid JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SchemaError("it is not a model saved by sssuperpca")
    version = convert_record(document.get("version"), int, "version")
    if version > VERSION:
        raise SchemaError(
            f"it has format version {version}, newer than the version {VERSION} that this "
            "sssuperpca reads. Upgrade sssuperpca"
        )
    if version < 1:
        raise SchemaError(f"version is {version}; expected 1 to {VERSION}")
    content: Any = document.get("model")
    if document.get("sha256") != compute_checksum(content):
        raise SchemaError("sha256 does not match: the file has changed since it was saved")
    for earlier_version in range(version, VERSION):
        content = MIGRATIONS[earlier_version](content)
    model = convert_record(content, schema.Model, "model")
    check_model(model)
    return model
