"""Every public callable has a complete numpydoc docstring, whose examples run."""

import doctest
import inspect
from annotationlib import Format
from dataclasses import is_dataclass
from typing import is_protocol

import matplotlib
import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString
from sklearn.base import BaseEstimator

from docs.public_api import PUBLIC_MODULES, list_exports, list_methods, list_result_types


def collect_callables():
    """Map names to the exports and their methods. An inherited method appears once."""
    names = {}
    for module_name in PUBLIC_MODULES:
        exports = list_exports(module_name)
        for name, member in exports.items():
            names.setdefault(member, name)
        for name, member in (exports | list_result_types(module_name)).items():
            if inspect.isclass(member):
                for method_name, method in list_methods(member).items():
                    names.setdefault(method, f"{name}.{method_name}")
    return {name: member for member, name in names.items()}


def get_docstring(name):
    return inspect.getdoc(CALLABLES[name]) or ""


def get_signature(name):
    return inspect.signature(CALLABLES[name], annotation_format=Format.STRING)


def list_documented_names(entries):
    return {name.strip().lstrip("\\*") for entry in entries for name in entry.name.split(",")}


def is_estimator_or_metric(name):
    member = CALLABLES[name]
    if inspect.isclass(member):
        return issubclass(member, BaseEstimator)
    return name.rpartition(".")[0] == "sssuperpca.metrics"


CALLABLES = collect_callables()
FUNCTION_NAMES = [name for name, member in CALLABLES.items() if not inspect.isclass(member)]


def test_discovery_finds_each_kind_of_callable():
    expected = {
        "CoxNet",
        "CoxNet.path",
        "compare",
        "metrics.uno_c",
        "plot.calibration",
        "r.stabsel",
    }
    assert {f"sssuperpca.{name}" for name in expected} <= set(CALLABLES)


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_describes_every_parameter(name):
    member = CALLABLES[name]
    sections = NumpyDocString(get_docstring(name))
    assert sections["Summary"]
    if inspect.isclass(member) and inspect.ismethoddescriptor(member.__init__):
        return  # A warning or an exception with the built-in constructor.
    if is_protocol(member):
        return

    entries = sections["Parameters"] + sections["Other Parameters"]
    is_record = is_dataclass(member) or hasattr(member, "_fields")
    if is_record and not entries:
        assert sections["Attributes"]  # A result object, which users do not construct.
        return

    assert list_documented_names(entries) == {*get_signature(name).parameters} - {"self", "cls"}
    assert not [entry.name for entry in entries if not (entry.type or entry.desc)]


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_describes_return_value(name):
    sections = NumpyDocString(get_docstring(name))
    is_documented = bool(sections["Returns"] or sections["Yields"])
    annotation = get_signature(name).return_annotation
    assert is_documented or annotation in {"None", "Iterator[None]", "Generator[None]"}


@pytest.mark.parametrize("name", list(filter(is_estimator_or_metric, CALLABLES)))
def test_estimator_or_metric_has_references_and_examples(name):
    sections = NumpyDocString(get_docstring(name))
    assert sections["References"]
    assert any(line.startswith(">>>") for line in sections["Examples"])


@pytest.mark.parametrize("name", [name for name in CALLABLES if ">>>" in get_docstring(name)])
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(get_docstring(name), {}, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failure_count = runner.run(examples).failed
    pyplot.close("all")
    assert failure_count == 0
