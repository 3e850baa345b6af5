"""Fields that Spark, Hive and pandas keep only in the names of folders, such as `city=Oslo/`."""

import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from stream_perceptron.connectors._formats.format import Expected
from stream_perceptron.connectors._formats.text import id_value

NULL = "__HIVE_DEFAULT_PARTITION__"
WHOLE = re.compile(r"-?[0-9]{1,18}")
DECIMAL = re.compile(r"-?[0-9]{1,18}\.[0-9]+([eE][+-]?[0-9]{1,2})?")
BOOLEANS = {"true": True, "false": False}


def text_columns(paths: Iterable[str]) -> set[str]:
    """A column has one type. It is text if any of these files has text for it."""
    return {
        name
        for path in paths
        for name, text in _texts(path).items()
        if text is not None and type(_typed(text)) is str
    }


def partition_of(path: str, expected: Expected, are_text: Collection[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in _texts(path).items():
        if text is None:
            values[name] = None
        elif expected.is_legacy or name == expected.fields.id:
            values[name] = id_value(text)
        elif name in are_text or name in expected.verbatim:
            values[name] = text
        else:
            values[name] = _typed(text)
    return values


def _texts(path: str) -> dict[str, str | None]:
    folders = itertools.takewhile(lambda name: "=" in name[1:], PurePath(path).parts[-2::-1])
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders]
    return {name: None if text in (NULL, "") else text for name, text in reversed(pairs)}


def _typed(text: str) -> Any:
    if WHOLE.fullmatch(text):
        return int(text)
    return float(text) if DECIMAL.fullmatch(text) else BOOLEANS.get(text.lower(), text)
