"""Name a function by what it does, in the same way in every process and each time that it is defined."""

import copyreg
import dis
import inspect
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from llmconf._pipeline import digest

_PLAIN_VALUES = (str, bytes, int, float, complex, bool, type(None), type(...))
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_NO_EFFECT = ("NOP", "EXTENDED_ARG", "RESUME", "PUSH_NULL")

_MAX_NESTED_OBJECTS = 4
"""An object such as a database client refers to a whole program, whose far parts change no meaning."""

_PICKLE_PROTOCOL = 2


def function_digest(function: Callable[..., Any]) -> str:
    """Digest a function's code, defaults, and the values and functions that it uses.

    Its name, its place in a file, its comments and its docstring do not count.
    """
    return digest(_describe(function, (), is_top=True))


def _describe(value: Any, parents: tuple[Any, ...], is_top: bool = False) -> Any:
    if type(value) in _PLAIN_VALUES:
        return repr(value)
    if any(value is parent for parent in parents) or sum(map(_is_object, parents)) > _MAX_NESTED_OBJECTS:
        return "..."
    parents = (*parents, value)
    if isinstance(value, list | tuple):
        return [_describe(part, parents) for part in value]
    if isinstance(value, set | frozenset):
        # The order of a set of texts differs from process to process.
        return sorted(digest(_describe(part, parents)) for part in value)
    if isinstance(value, dict):
        return sorted(digest(_describe(pair, parents)) for pair in value.items())
    if isinstance(value, FunctionType):
        return _describe_function(value, parents, is_top)
    return _describe(_parts(value), parents)


def _is_object(value: Any) -> bool:
    return not isinstance(value, list | tuple | set | frozenset | dict | FunctionType | CodeType)


def _is_from_library(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith((*_LIBRARY_FOLDERS, "<frozen"))


def _describe_function(function: FunctionType, parents: tuple[Any, ...], is_top: bool) -> Any:
    code = function.__code__
    parts = [function.__defaults__, function.__kwdefaults__, _closure(function)]
    if _is_from_library(function) and not is_top:
        # A library's helpers, and their caches, are not followed.
        return _describe([function.__module__, function.__qualname__, *parts], parents)
    used = {name: function.__globals__[name] for name in _global_names(code) if name in function.__globals__}
    return _describe([code, used, *parts], parents)


def _closure(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            # The variable has no value yet.
            values.append(None)
    return values


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


def _parts(value: Any) -> Any:
    """Return the plainer values that say what an object means."""
    if isinstance(value, CodeType):
        return [value.co_argcount, *_instructions(value)]
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, BuiltinFunctionType):
        return [value.__qualname__, value.__self__]
    return _object_parts(value)


def _instructions(code: CodeType) -> list[Any]:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _NO_EFFECT]
    offsets = [step.offset for step in steps]
    described = []
    for step in steps:
        argument = step.argval
        if step.opcode in dis.hasjrel:
            # Layout moves the bytes, so a jump is described by the number of steps before its target.
            argument = sum(offset < argument for offset in offsets)
        elif step.opcode in dis.haslocal:
            argument = step.arg
        described.append([step.opname, argument])
    return described


def _class_parts(cls: type) -> Any:
    parts: list[Any] = [cls.__name__]
    for base in cls.__mro__:
        methods = [part for part in vars(base).values() if isinstance(part, FunctionType)]
        module_file = getattr(inspect.getmodule(base), "__file__", None) or _LIBRARY_FOLDERS[0]
        if not module_file.startswith(_LIBRARY_FOLDERS) or not all(map(_is_from_library, methods)):
            parts.append({name: part for name, part in vars(base).items() if _is_behaviour(name, part)})
    return parts


def _is_behaviour(name: str, attribute: Any) -> bool:
    return name in ("__call__", "__eq__") or not (name.startswith(("__", "_abc_")) or name.endswith("_"))


def _object_parts(value: Any) -> Any:
    if isinstance(value, property):
        return value.fget
    if wrapped := inspect.getattr_static(value, "__wrapped__", None):
        # A cached function, a static method or a class method.
        return wrapped if isinstance(wrapped, FunctionType) else value.__wrapped__
    # What pickle would keep is the object's state, without its address.
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        state = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
    except Exception:
        return type(value)
    return [type(value), state if isinstance(state, str) else state[1:3]]
