"""Decodes users' JSON, wherever it comes from: a file, a topic, a request or an option.

Two things that the standard forbids are taken, because common writers produce them: NaN, which
becomes null, and half of a surrogate pair, which becomes U+FFFD.
"""

import codecs
import re
from collections.abc import Callable
from typing import Any

import msgspec

from ._errors import BadEvent

# Strings are matched too, so that a word inside one is left alone.
STRING_OR_WORD = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|Infinity', re.DOTALL)
# A pair of surrogates, one alone, or any other escape.
ESCAPE = re.compile(rb"\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\.", re.IGNORECASE)
INFINITE_FIELD = re.compile(rb'"([^"]{0,100})"\s*:\s*(-?Infinity)')

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_decode_value = msgspec.json.Decoder().decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def decode_json(text: bytes) -> dict[str, Any]:
    """The object that the text holds, also if it was encoded twice. Raises BadEvent."""
    try:
        return _decode_object(text)
    except (ValueError, RecursionError):
        if text.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'"{'):
            text = decode_json_value(text).encode()
        document: dict[str, Any] = _decode_leniently(_decode_object, text)
        return document


def decode_json_value(text: bytes) -> Any:
    """As `decode_json`, for a value of any type."""
    try:
        return _decode_value(text)
    except (ValueError, RecursionError):
        return _decode_leniently(_decode_value, text)


def split_json_list(text: bytes) -> list[bytes] | None:
    """The items of an array, each for `decode_json`; None if the text is no array.

    Raises BadEvent only if the items cannot be told apart.
    """
    if not text.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
        return None
    try:
        items = _decode_items(text)
    except (ValueError, RecursionError):
        items = _decode_leniently(_decode_items, text)
    return [bytes(item) for item in items]


def _decode_leniently(decode: Callable[[bytes], Any], text: bytes) -> Any:
    try:
        return decode(STRING_OR_WORD.sub(_as_standard, text.removeprefix(codecs.BOM_UTF8)))
    except RecursionError:
        raise BadEvent("the event is nested more than 32 deep", "limit") from None
    except msgspec.ValidationError as error:
        if "out of range" not in str(error):
            raise BadEvent(f"an event is a JSON object: {error}", "malformed") from None
        if found := INFINITE_FIELD.search(text):
            field, word = found[1].decode(errors="replace"), found[2].decode()
            raise BadEvent(f"{field!r} is {word}, which is beyond ±1e100") from None
        raise BadEvent("a number is beyond ±1e100") from None
    except UnicodeDecodeError:
        raise BadEvent("the JSON is not UTF-8 text", "malformed") from None
    except msgspec.DecodeError as error:
        raise BadEvent(str(error), "malformed") from None


def _as_standard(token: re.Match[bytes]) -> bytes:
    if token[0] == b"NaN":
        return b"null"
    if token[0] == b"Infinity":
        return b"1e999"  # well formed and out of range, so that only its own event is rejected
    return ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], token[0])
