"""Reading a TOML file into a struct, with all of its mistakes reported together."""

import difflib
import typing
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli
from msgspec import inspect

from protocol.errors import Refusal, TooLarge
from protocol.home import write_private

S = TypeVar("S", bound=msgspec.Struct)

MAX_TEXT = 1 << 20  # bytes
MAX_MISTAKES = 30  # that are named; with more, it is the wrong file


def read_text(path: Path) -> str:
    """A file that a person wrote: UTF-8, with or without a byte-order mark, with any line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT + 1)
        if len(data) > MAX_TEXT:
            raise TooLarge(f"{path} is larger than {MAX_TEXT >> 20} MiB: is it the right file?")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 (at byte {error.start}): save it as UTF-8") from error


def read_config(path: Path, shape: type[S]) -> S:
    try:
        table = tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        # A no-break space or a curly quote looks right in an editor.
        char = error.doc[error.pos : error.pos + 1]
        there = "" if char.isascii() else f": it has {unicodedata.name(char, ascii(char))} there"
        raise Refusal(f"{path}: {error}{there}") from error
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path}: {error}") from error
    if mistakes := list(islice(_mistakes(table, shape, ""), MAX_MISTAKES)):
        raise Refusal(f"{path}: {'; '.join(mistakes)}")
    return msgspec.convert(table, shape)


def _mistakes(table: dict[str, Any], shape: type[msgspec.Struct], where: str) -> Iterator[str]:
    fields = {field.encode_name: field for field in msgspec.structs.fields(shape)}
    meant = set(table)
    for key, value in table.items():
        if key in fields:
            yield from _bad_values(value, fields[key].type, where + key)
        elif close := difflib.get_close_matches(key.lower(), fields, n=1):
            meant.add(close[0])
            yield f"unknown key {where}{key} (did you mean {close[0]}?)"
        else:
            yield f"unknown key {where}{key} (known: {', '.join(fields)})"
    yield from (f"{where}{key} is missing" for key, f in fields.items() if f.required and key not in meant)


def _bad_values(value: Any, kind: Any, where: str) -> Iterator[str]:
    if isinstance(value, dict) and typing.get_origin(kind) is dict:
        for name, item in value.items():
            yield from _bad_values(item, typing.get_args(kind)[1], f"{where}.{name}")
    elif isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        yield from _mistakes(value, kind, f"{where}.")
    else:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError:
            yield f"{where} must be {_in_words(inspect.type_info(kind))}"


def _in_words(kind: inspect.Type) -> str:
    """What a value of this type looks like in TOML."""
    match kind:
        case inspect.UnionType():
            return _in_words(kind.types[0])  # the other type is None, which TOML cannot write
        case inspect.BoolType():
            return "true or false, with no quotes"
        case inspect.LiteralType():
            return " or ".join(f'"{choice}"' for choice in kind.values)
        case inspect.IntType() | inspect.FloatType():
            number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            bounds = {"at least": kind.ge, "more than": kind.gt, "at most": kind.le}
            limits = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
            return ", ".join(filter(None, [number, limits, "with no quotes"]))
        case inspect.StrType():
            return "text in quotes" + ", and not empty" * bool(kind.min_length)
        case inspect.ListType():
            return f'a list of {"one or more " * bool(kind.min_length)}texts in quotes, as in ["one", "two"]'
    return "a table, under a heading in square brackets"


@contextmanager
def edit_config(path: Path) -> Iterator[Any]:
    """Change a TOML file, keeping its comments and layout."""
    import tomlkit

    document = tomlkit.parse(read_text(path) if path.exists() else "")
    yield document
    write_private(path.resolve(), tomlkit.dumps(document).encode())
