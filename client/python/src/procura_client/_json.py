"""JSON that keeps every digit, and never guesses at a value."""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, NoReturn
from uuid import UUID

# The service's own limit. It also stops a value that holds itself.
_MAX_DEPTH = 64


def encode(value: object) -> bytes:
    # A lone surrogate becomes an escape: an encoding error would carry the body, tokens and all.
    return _text(value, 0).encode(errors="backslashreplace")


def decode(data: bytes) -> Any:
    """Fractions become `Decimal`. Whatever is not plain JSON raises `ValueError`."""
    try:
        return json.loads(
            data.decode(), object_pairs_hook=_unique, parse_float=Decimal, parse_constant=_refuse
        )
    except (RecursionError, ArithmeticError):
        raise ValueError("the JSON is too deep, or a number too large") from None


def _text(value: object, depth: int) -> str:
    if depth > _MAX_DEPTH:
        raise ValueError(f"a value is nested more than {_MAX_DEPTH} deep")
    if value is None or isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float | Decimal):
        text = float.__repr__(value) if isinstance(value, float) else Decimal.__str__(value)
        if not Decimal(text).is_finite():
            raise ValueError(f"{text} is not a number that can be checked")
        return text
    if isinstance(value, list | tuple):
        return "[" + ",".join(_text(item, depth + 1) for item in value) + "]"
    if isinstance(value, Mapping):
        # Turning keys into text could merge `1` with `"1"`, and hide one of them.
        if not all(isinstance(key, str) for key in value):
            raise TypeError("the keys of a mapping must be strings")
        members = (f"{_text(key, depth)}:{_text(item, depth + 1)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    return _text(_plain(value), depth)


def _plain(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # A Pydantic model's own fields: `model_dump` may leave some out, or show them changed.
    if hasattr(value, "model_dump") and isinstance(value, Iterable):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} has no form in JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object has a duplicate key")
    return members


def _refuse(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
