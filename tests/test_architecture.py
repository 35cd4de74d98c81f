"""The import layers, the absence of import cycles, and the naming and report rules."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import sssuperpca

PACKAGE = Path(sssuperpca.__file__).parent
# From the lowest layer up. A package imports only from itself and from earlier rows.
LAYERS = [
    {"_utils", "_kernels"},
    {"core"},
    {"preprocessing", "metrics", "datasets"},
    {"io", "imaging", "plot"},
    {"models", "r"},
    {"persistence"},
    {"study"},
    {"report"},
    {"cli"},
]
LOWER = {name: set().union(*LAYERS[:index]) for index, row in enumerate(LAYERS) for name in row}
MODULE_PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}
LAZY_MODULES = sssuperpca._LAZY_EXPORT_MODULES | sssuperpca._LAZY_INTERNAL_MODULES
# Methods whose names scikit-learn dictates.
PROTOCOL_METHODS = {"fit", "predict", "transform", "score", "split"}
PROPERTY_DECORATORS = {"property", "cached_property"}
MAX_ONE_WORD_FRACTION = 0.1
FITTING_PREFIXES = ("fit_", "refit_", "cross_fit", "calibrate_", "train_")


@cache
def parse_module(module):
    return list(ast.walk(ast.parse(MODULE_PATHS[module].read_text("utf-8"))))


def list_modules(package):
    return [name for name in MODULE_PATHS if f"{name}.".startswith(f"sssuperpca.{package}.")]


def list_imported_names(module):
    """Return the imported dotted names: in functions, under TYPE_CHECKING and lazy ones too."""
    names = []
    for node in parse_module(module):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.append(f"{node.value.id}.{node.attr}")
    if module == "sssuperpca.models.base":
        # The one exception: `model.save` reaches the persistence layer through the root package.
        names.remove("sssuperpca.save_model")
    return [name for name in names if name.startswith("sssuperpca.")]


def resolve_module(name):
    """Return the module that a dotted name is, or is imported from."""
    parent, _, attribute = name.rpartition(".")
    if name in MODULE_PATHS:
        return name
    if parent == "sssuperpca" and attribute in LAZY_MODULES:
        return f"sssuperpca.{LAZY_MODULES[attribute]}"
    return parent


def list_imported_modules(module):
    return {resolve_module(name) for name in list_imported_names(module)} - {"sssuperpca"}


def list_function_names():
    """Return the names that this package chooses: not properties, protocols' or R's names."""
    exported_from_r = set(sssuperpca.r.__all__)
    r_modules = set(list_modules("r"))
    return [
        node.name
        for module in MODULE_PATHS
        for node in parse_module(module)
        if isinstance(node, ast.FunctionDef)
        and not node.name.endswith("__")
        and node.name not in PROTOCOL_METHODS
        and not (module in r_modules and node.name in exported_from_r)
        and not PROPERTY_DECORATORS & set(map(ast.unparse, node.decorator_list))
    ]


@pytest.mark.parametrize("package", sorted(LOWER))
def test_package_imports_only_lower_layers(package):
    violations = [
        (module, imported)
        for module in list_modules(package)
        for imported in list_imported_modules(module)
        if imported.split(".")[1] not in LOWER[package] | {package}
    ]
    assert not violations


def test_every_package_has_a_layer():
    packages = {name.split(".")[1] for name in MODULE_PATHS if "." in name}
    assert packages - {"__main__"} <= LOWER.keys()


def test_modules_have_no_import_cycle():
    graph = {name: list_imported_modules(name) - {name} for name in MODULE_PATHS}
    # A cycle raises a CycleError, which lists its modules.
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


def test_few_function_names_are_one_word():
    names = list_function_names()
    one_word = [name for name in names if "_" not in name.strip("_")]
    assert len(one_word) <= MAX_ONE_WORD_FRACTION * len(names), sorted(set(one_word))


@pytest.mark.parametrize("module", list_modules("report"))
def test_report_fits_no_model(module):
    imported = {name.rpartition(".")[2] for name in list_imported_names(module)}
    called = {
        node.func.attr if isinstance(node.func, ast.Attribute) else node.func.id
        for node in parse_module(module)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute | ast.Name)
    }
    assert "fit" not in called
    assert not [name for name in imported | called if name.startswith(FITTING_PREFIXES)]
