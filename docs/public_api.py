"""The public API, discovered from the package, for the API reference and the docstring tests."""

import inspect
from annotationlib import Format, get_annotations
from functools import cached_property
from importlib import import_module
from typing import Any, get_args

import sssuperpca
from sssuperpca.r._result import Result

PUBLIC_MODULES = [
    "sssuperpca",
    *(f"sssuperpca.{n}" for n in sssuperpca.__all__ if inspect.ismodule(getattr(sssuperpca, n))),
    "sssuperpca.models.catalog",
]


def is_defined_in_package(member: Any) -> bool:
    return (getattr(member, "__module__", None) or "").partition(".")[0] == "sssuperpca"


def list_exports(module_name: str) -> dict[str, Any]:
    """Return the module's public functions and classes, by qualified name."""
    module = import_module(module_name)
    names = getattr(module, "__all__", [name for name in dir(module) if name[0] != "_"])
    if module_name == "sssuperpca.models.catalog":
        names = ["make"]
    members = {name: getattr(module, name) for name in sorted(names, key=str.lower)}
    return {
        f"{module_name}.{name}": member
        for name, member in members.items()
        if callable(member) and is_defined_in_package(member)
    }


def list_methods(cls: type) -> dict[str, Any]:
    """Return the public methods that `cls` defines or inherits from this package."""
    methods = {
        name: inspect.unwrap(method)
        for name, method in inspect.getmembers(cls)
        if name[0] != "_" and (inspect.isfunction(method) or inspect.ismethod(method))
    }
    return {name: method for name, method in methods.items() if is_defined_in_package(method)}


def list_attributes(cls: type) -> set[str]:
    """Return the public properties and record fields that `cls` gets from this package."""
    names = {*getattr(cls, "__dataclass_fields__", ())}
    for base in filter(is_defined_in_package, cls.__mro__):
        names |= {k for k, v in vars(base).items() if isinstance(v, property | cached_property)}
    return {name for name in names if name[0] != "_"}


def list_result_types(module_name: str) -> dict[str, type]:
    """Return the classes that the module's functions return and that no module exports."""
    exported = [member for name in PUBLIC_MODULES for member in list_exports(name).values()]
    candidates = []
    for function in filter(inspect.isfunction, list_exports(module_name).values()):
        annotation = get_annotations(function, format=Format.FORWARDREF).get("return")
        candidates += filter(inspect.isclass, (annotation, *get_args(annotation)))
        # An R function whose result depends on its arguments is annotated with `Any`.
        siblings = inspect.getmembers(inspect.getmodule(function), inspect.isclass)
        candidates += [cls for _, cls in siblings if issubclass(cls, Result) and cls is not Result]
    return {
        f"{cls.__module__}.{cls.__name__}": cls
        for cls in candidates
        if is_defined_in_package(cls) and cls not in exported
    }
