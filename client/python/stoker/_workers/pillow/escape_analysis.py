"""Finds out whether a transform's result reaches collation with no code looking at it on the way.

Such a tensor need not exist: its values can be written straight into its row of the batch. The proof comes
from the bytecode of the dataset's `__getitem__`, and any unknown instruction counts against it.
"""

import dis
import functools
import sys
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

_CALLS = ("CALL", "CALL_METHOD", "CALL_FUNCTION")
_CONTAINERS = ("BUILD_TUPLE", "BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP")
_PUSHES = ("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_GLOBAL", "LOAD_DEREF", "PUSH_NULL")
_OPERATIONS = ("LOAD_ATTR", "LOAD_METHOD", "BINARY_", "PRECALL", "CALL", "KW_NAMES")
"""Each takes its operands from the top of the stack, and leaves at least one value in their place."""
_READERS_OF_LOCALS = frozenset(("locals", "vars", "eval", "exec", "breakpoint"))


@dataclass
class Collation:
    """What a worker's job and its transforms tell each other about deferred tensors."""

    reader: CodeType | None = None
    """The function that reads samples only to collate them, and takes DeferredTensors, if there is one."""
    has_met_deferred: bool = False


collation = Collation()


def _effect(instruction: dis.Instruction) -> int:
    return dis.stack_effect(instruction.opcode, instruction.arg)


def _variables(instruction: dis.Instruction) -> tuple[Any, ...]:
    """Returns the local variables that an instruction names. From Python 3.13 there may be two."""
    if "_FAST" not in instruction.opname:
        return ()
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


def _is_only_returned(rest: list[dis.Instruction], above: int = 0) -> bool:
    """Returns whether the instructions only pack and return a value that has `above` others on top of it."""
    for instruction in rest:
        if instruction.opname == "RETURN_VALUE":
            return above == 0
        if instruction.opname in _CONTAINERS:
            above = max(above + _effect(instruction), 0)
        elif instruction.opname.startswith(_PUSHES) or (above and instruction.opname.startswith(_OPERATIONS)):
            above += _effect(instruction)
            if above < 1:
                return False
        else:
            return False
    return False


def _is_stored_and_only_returned(rest: list[dis.Instruction]) -> bool:
    if rest[0].opname != "STORE_FAST":
        return False
    variable = rest[0].argval
    for index, instruction in enumerate(rest[1:], 2):
        if instruction.opcode in dis.hasjrel + dis.hasjabs and instruction.argval <= instruction.offset:
            return False
        if variable in (names := _variables(instruction)):
            above = len(names) - 1 - names.index(variable)
            if not (instruction.opname.startswith("LOAD_FAST") and _is_only_returned(rest[index:], above)):
                return False
    return True


def _method_called(code: CodeType, before: list[dis.Instruction]) -> str | None:
    """Returns NAME if the instructions end with the callee and the one argument of `self.NAME(...)`."""
    pushed = 0
    while pushed != 1:
        if len(before) < 3 or before[-1].is_jump_target:
            return None
        pushed += _effect(before.pop())
    owner, method = before[-2:]
    is_method = method.opname in ("LOAD_METHOD", "LOAD_ATTR") and _effect(method) == 1
    is_of_self = "LOAD_FAST" in owner.opname and _variables(owner)[-1] == code.co_varnames[0]
    return method.argval if is_method and is_of_self and not method.is_jump_target else None


@functools.lru_cache(64)
def _returned_call(code: CodeType, offset: int) -> str | None:
    """Returns NAME if the call at this offset is `self.NAME(x)`, and its result is only returned."""
    instructions = list(dis.get_instructions(code))
    index = sum(each.offset <= offset for each in instructions) - 1
    # Python 3.11 begins each call with an instruction of its own.
    index += instructions[index].opname == "PRECALL"
    start = index - (instructions[index - 1].opname == "PRECALL")
    call, rest = instructions[index], instructions[index + 1 :]
    if call.opname not in _CALLS or call.arg != 1 or not _READERS_OF_LOCALS.isdisjoint(code.co_names):
        return None
    if instructions[start].is_jump_target or not (
        _is_only_returned(rest) or _is_stored_and_only_returned(rest)
    ):
        return None
    return _method_called(code, instructions[:start])


@functools.cache
def _codes_that_pass_on() -> tuple[CodeType, ...]:
    data = sys.modules["torch.utils.data"]
    methods = (kind.__getitem__ for kind in (data.Subset, data.ConcatDataset))
    return tuple(each.__code__ for each in methods if each.__globals__["__name__"].startswith("torch."))


def goes_straight_to_collation(transform: Any, caller: FrameType) -> bool:
    """Returns whether only collation will see the result of the transform, which `caller` has called."""
    frame = caller.f_back
    while frame and frame.f_code in _codes_that_pass_on():
        frame = frame.f_back
    if frame is None or frame.f_code is not collation.reader:
        return False
    code = caller.f_code
    if (name := _returned_call(code, caller.f_lasti)) is None:
        return False
    dataset = caller.f_locals[code.co_varnames[0]]
    # A wrapper that is written in C, such as a cache, has no frame.
    is_unwrapped = getattr(getattr(type(dataset), "__getitem__", None), "__code__", None) is code
    return is_unwrapped and getattr(dataset, "__dict__", {}).get(name) is transform
