"""Validation and conversion of the arguments of R functions."""

from typing import Any

from sssuperpca._utils.validation import format_items


def check_unsupported_arguments(function_name: str, arguments: dict[str, Any]) -> None:
    """Raise `TypeError` if `arguments`, the `**unsupported` of a function, is not empty."""
    if not arguments:
        return
    noun = "argument" if len(arguments) == 1 else "arguments"
    message = f"{function_name} does not support the {noun} {format_items(arguments)}."
    if {"papply", "mc_cores", "mc_preschedule"} & arguments.keys():
        message += " Set n_jobs instead."
    raise TypeError(message)
