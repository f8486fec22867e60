"""The Python client and the manual agree with the daemon's declarations of its ops and sources."""

import inspect
import json
import re
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM

from stoker import ops, sources

DECLARED = json.loads(subprocess.check_output([PROGRAM.with_name("stokerd"), "--definitions"]))
MODULES = {"ops": ops, "sources": sources}
# Each of these has no declaration of its own. as_list is a use of the op `python`.
ONLY_IN_PYTHON = {"ops": {"Op", "as_list"}, "sources": {"Source", "python"}}
# The one argument whose name differs from its option's.
OPTION_OF = {"path_or_mapping": "path"}

each_definition = pytest.mark.parametrize(
    ("group", "definition"),
    [
        pytest.param(group, each, id=f"{group}.{each['name']}")
        for group in MODULES
        for each in DECLARED[group]
    ],
)


def public_parameters(definition):
    return {each["name"]: each for each in definition["parameters"] if not each["internal"]}


def call_with_distinct_values(function, parameters):
    """Returns the options that the function makes, and the value that it was given for each."""
    special = {"fn": len, "ops": [], **{name: [name] for name in ("inputs", "outputs", "labels")}}
    special |= {"sources": [], "source": sources.Source({"kind": "idx"})}
    if function is sources.blend:
        special["sources"] = {}
    given = {name: special.get(name, f"value of {name}") for name in parameters}
    arguments = {name: given[OPTION_OF.get(name, name)] for name in inspect.signature(function).parameters}
    if "options" in given:  # A plug-in's options are keywords.
        given["options"] = {"options": given["options"]}
    if "source" in given:
        given["source"] = given["source"]._options
    return function(**arguments)._options, given


@pytest.mark.parametrize("group", MODULES)
def test_python_has_a_function_for_each_declaration_and_no_other(group):
    assert set(MODULES[group].__all__) == {each["name"] for each in DECLARED[group]} | ONLY_IN_PYTHON[group]


@each_definition
def test_a_function_has_the_declared_parameters_and_defaults(group, definition):
    declared = public_parameters(definition)
    arguments = inspect.signature(getattr(MODULES[group], definition["name"])).parameters
    assert [OPTION_OF.get(name, name) for name in arguments] == list(declared)
    for argument, parameter in zip(arguments.values(), declared.values(), strict=True):
        if argument.kind is argument.VAR_KEYWORD:
            assert not parameter["required"], argument
        elif argument.default is argument.empty:
            # resize must be given a size, but that may be None.
            assert parameter["required"] or "None" in str(argument.annotation), argument
            assert parameter["default"] is None, argument
        else:
            assert not parameter["required"], argument
            assert json.loads(json.dumps(argument.default)) == parameter["default"], argument


@each_definition
def test_a_function_passes_each_argument_on_under_its_name(group, definition):
    function = getattr(MODULES[group], definition["name"])
    options, given = call_with_distinct_values(function, public_parameters(definition))
    assert options == {"op" if group == "ops" else "kind": definition["name"], **given}
    if group == "ops":
        assert ops._op.runs_in_python(options) == definition["traits"]["runs_in_python"]


@each_definition
def test_the_manual_has_an_entry_with_every_option(group, definition):
    """An entry is a heading or a table row that starts with the name. Its page must name each option."""
    entry = re.compile(rf"^(#+|\|) \[?`({group}\.)?{definition['name']}[`(]", re.MULTILINE)
    pages = [path.read_text() for path in (Path(__file__).parents[3] / "docs").rglob("*.md")]
    missing = []
    for page in filter(entry.search, pages):
        code = " ".join(re.findall(r"`([^`\n]+)`", page))
        missing.append(set(public_parameters(definition)) - set(re.findall(r"\w+", code)))
    assert missing, "the manual has no entry for it"
    assert min(missing, key=len) == set()
