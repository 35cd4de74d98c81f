"""The compiled kernels, each built once per instruction set. Results do not depend on the set."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any


@cache
def list_instruction_sets() -> tuple[str, ...]:
    """Return the instruction sets that were built and that this processor runs, fastest last."""
    supported = _import_kernel("cpu", "baseline").detect_instruction_sets()
    return tuple(isa for isa in supported if supported[isa] and _is_built("cox", isa))


def get_active_isa() -> str:
    """Return the fastest instruction set, unless the variable SSSUPERPCA_ISA names another."""
    available = list_instruction_sets()
    requested = os.environ.get("SSSUPERPCA_ISA") or available[-1]
    if requested not in available:
        raise ValueError(
            f"SSSUPERPCA_ISA is {requested!r}; this machine has {', '.join(available)}."
        )
    return requested


def load_kernel(name: str) -> Any:
    """Return the module compiled from _ext/*/<name>.pyx for the active instruction set."""
    return _import_kernel(name, get_active_isa())


def _is_built(name: str, isa: str) -> bool:
    return find_spec(f"{__name__}.{name}_{isa}") is not None


@cache
def _import_kernel(name: str, isa: str) -> Any:
    return import_module(f"{__name__}.{name}_{isa if _is_built(name, isa) else 'baseline'}")
