"""Nothing public goes into a release unpinned. To pin it, add a case in `goldens` and record that."""

import ast
import inspect
import json
import sys

import pytest
from goldens.record import LOADER_CASES, PICKLE_CASES, RELEASED, recordings

import stoker
from stoker import ops, sources

each_module = pytest.mark.parametrize("module", [ops, sources], ids=["ops", "sources"])

UNPINNED_OPTIONS = {
    *("capacity", "timeout", "restarts", "cache", "share", "share_count", "share_timeout"),
    *("framework", "device"),
}
"""These options of a Loader have no effect on the values in its batches."""


def functions(module):
    return {name for name in module.__all__ if inspect.isfunction(getattr(module, name))}


def syntax_nodes(cases):
    """Returns the nodes of all the modules that define the cases."""
    modules = {sys.modules[make.__module__] for make in cases.values()}
    return [node for module in modules for node in ast.walk(ast.parse(inspect.getsource(module)))]


def functions_used(cases, module):
    prefix = module.__name__.removeprefix("stoker.")
    attributes = (node for node in syntax_nodes(cases) if isinstance(node, ast.Attribute))
    return {node.attr for node in attributes if ast.unparse(node.value) == prefix}


def test_every_loader_case_is_recorded():
    assert {name for _, name, _ in recordings()} == set(LOADER_CASES)


@each_module
def test_every_op_and_source_is_in_a_pinned_stream(module):
    # The case of idx gets its source from the tests' shared helpers.
    assert functions(module) - functions_used(LOADER_CASES, module) - {"idx"} == set()


@each_module
def test_every_op_and_source_is_in_a_pinned_pickle(module):
    assert functions(module) - functions_used(PICKLE_CASES, module) == set()


@pytest.mark.parametrize(("module", "key"), [(ops, "op"), (sources, "kind")], ids=["ops", "sources"])
def test_every_native_op_and_source_is_in_a_pinned_spec(module, key):
    used = set()
    for path in RELEASED.glob("*-specs/*.json"):
        json.loads(path.read_text(), object_hook=lambda members: used.add(members.get(key)))
    assert functions(module) - used - {"python", "as_list"} == set()


def test_every_option_of_a_loader_is_in_a_pinned_stream():
    nodes = syntax_nodes(LOADER_CASES)
    used = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    used |= {getattr(key, "value", None) for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
    parameters = inspect.signature(stoker.Loader).parameters.values()
    assert {each.name for each in parameters if each.kind is each.KEYWORD_ONLY} - used == UNPINNED_OPTIONS
