"""What a command line names: a schema file, or an object in the user's code."""

import json
import os
import re
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from llmconf._pipeline import digest
from llmconf._schema import Schema, compile_schema
from llmconf.errors import InputError, SchemaError

_NAME = re.compile(r"(.+):([^\W\d][\w.]*)")


def load_schema(name: str) -> Schema:
    """From a JSON Schema file or `module:Class`."""
    if Path(name).exists() or not _NAME.fullmatch(name):
        try:
            source = json.loads(Path(name).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}; give a JSON Schema file or module:Class") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{name} line {error.lineno}: not valid JSON ({error.msg})") from None
        except (ValueError, RecursionError):
            raise InputError(f"{name}: not a JSON Schema in UTF-8") from None
    else:
        source = load_object(name)
    try:
        return compile_schema(source)
    except SchemaError as error:
        raise SchemaError(f"{name}: {error}") from None


def load_object(name: str) -> Any:
    """From `module:name` or `path/to/file.py:name`. Modules in the current folder are found."""
    if not (parts := _NAME.fullmatch(name)):
        raise InputError(f"{name!r} must have the form module:name")
    folder, module = _place(parts[1])
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        found = import_module(module)
    except Exception as error:
        raise InputError(f"{name}: cannot import {module} ({type(error).__name__}: {error})") from None
    try:
        return reduce(getattr, parts[2].split("."), found)
    except AttributeError:
        raise InputError(f"{name}: {module} has no {parts[2]}") from None


def code_version(*names: str | None) -> str:
    """A digest of the loaded modules that the names refer to, which changes when one is edited."""
    named = (sys.modules.get(_place(parts[1])[1]) for name in names if (parts := _NAME.fullmatch(name or "")))
    files = (Path(getattr(module, "__file__", None) or "") for module in named)
    return digest([file.read_bytes() for file in files if file.is_file()])


def _place(module: str) -> tuple[str, str]:
    if module.endswith(".py"):
        return str(Path(module).resolve().parent), Path(module).stem
    return os.fspath(Path.cwd()), module
