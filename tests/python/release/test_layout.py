"""The package's modules depend on each other in one direction, and its public names are documented."""

import ast
import graphlib
import importlib.util
import inspect
from pathlib import Path

import pytest
from support import numbers

import stoker

PACKAGE = Path(stoker.__file__).parent

SHARED = ("stoker._shared",)
WORKERS = ("stoker._workers", "stoker.torch._workers", "stoker._worker")


def import_graph(package):
    """Maps each module to the package's modules that it imports anywhere, even inside a function."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    graph = {}
    for module, path in files.items():
        parent = module if path.stem == "__init__" else module.rpartition(".")[0]
        names = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
                members = (f"{origin}.{alias.name}" for alias in node.names)
                names.update(member if member in files else origin for member in members)
        graph[module] = names & files.keys()
    return graph


def is_in(module, packages):
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def test_the_graph_has_the_imports_inside_functions_and_those_of_a_package_itself(tmp_path):
    package = tmp_path / "top"
    (package / "inner").mkdir(parents=True)
    (package / "__init__.py").write_text("import os, top.first")
    (package / "first.py").write_text("def later():\n    from .inner import second")
    (package / "inner/second.py").write_text("from .. import name")
    assert import_graph(package) == {
        "top": {"top.first"},
        "top.first": {"top.inner.second"},
        "top.inner.second": {"top"},
    }


def test_no_import_is_part_of_a_cycle():
    """The sorter raises CycleError, which lists the modules of the cycle."""
    order = list(graphlib.TopologicalSorter(import_graph(PACKAGE)).static_order())
    assert order.index("stoker._shared.errors") < order.index("stoker")


@pytest.mark.parametrize(
    ("layer", "allowed"),
    [
        # Shared code names the types of the workers' extension module in its annotations.
        pytest.param(SHARED, (*SHARED, "stoker._worker"), id="shared"),
        pytest.param(WORKERS, (*SHARED, *WORKERS), id="workers"),
    ],
)
def test_code_that_runs_in_workers_imports_none_of_the_trainers(layer, allowed):
    imports = [
        (module, name)
        for module, names in import_graph(PACKAGE).items()
        if is_in(module, layer)
        for name in names
    ]
    assert imports
    assert [(module, name) for module, name in imports if not is_in(name, allowed)] == []


def test_nothing_outside_stoker_torch_imports_it():
    graph = import_graph(PACKAGE)
    importers = [module for module, names in graph.items() if any(is_in(n, ["stoker.torch"]) for n in names)]
    assert [module for module in importers if not is_in(module, ["stoker.torch"])] == []


def undocumented(values):
    """Returns the names of those functions and classes, and of their public members, without a docstring."""
    named = {value.__name__: value for value in values if callable(value)}
    for kind in filter(inspect.isclass, values):
        # Methods of the same name hide each other, so the bases come first.
        for base in reversed([base for base in kind.__mro__ if base.__module__.startswith("stoker")]):
            for name, member in vars(base).items():
                if name[0] != "_" and (inspect.isroutine(member) or isinstance(member, property)):
                    named[f"{kind.__name__}.{name}"] = member
    # Python gives a dataclass or a named tuple its signature for a docstring.
    return [name for name, value in named.items() if (value.__doc__ or f"{name}(").startswith(f"{name}(")]


def exported(*modules):
    return [getattr(module, name) for module in modules for name in module.__all__]


def test_every_public_function_class_and_method_has_a_docstring(tmp_path):
    with stoker.Loader(numbers(tmp_path, 4), batch_size=2) as loader:
        batches = stoker.DataIter(loader)
        results = [batches.next(), batches.provide_data[0], stoker.from_generator(capacity=1)]
    assert undocumented([*exported(stoker, stoker.ops, stoker.sources), *map(type, results)]) == []


def test_everything_public_in_stoker_torch_has_a_docstring():
    pytest.importorskip("torch")
    prepared = stoker.torch.prepare(stoker.torch.DataLoader([1]))
    assert undocumented([*exported(stoker.torch), type(prepared)]) == []
