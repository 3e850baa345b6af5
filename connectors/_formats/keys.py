"""Reads the fields that are in a Kafka record's key and headers."""

import contextlib
from collections.abc import Iterable
from typing import Any

import msgspec

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Path
from stream_perceptron._events.fields import HEADER, KEY, Fields, is_beside_the_value
from stream_perceptron._json import decode_json_value
from stream_perceptron.connectors._batch import Headers, Records

from .registry import Registry, is_framed
from .text import label_value

LONGEST_KEY = 2**16  # bytes, of a header too


class KeyFields:
    """The fields that options name as @key, @key.PATH or @header.NAME."""

    def __init__(self, fields: Fields, registry: Registry, other_names: Iterable[str] = ()) -> None:
        names = list(filter(is_beside_the_value, [*fields.by_role().values(), *other_names]))
        self._registry = registry
        self._in_headers = {
            name.removeprefix(HEADER): name for name in names if name.startswith(HEADER)
        }
        self._in_key = {
            name: None if name == KEY else Path(name.removeprefix(f"{KEY}."))
            for name in names
            if not name.startswith(HEADER)
        }
        # A key or a header is mostly text, so these are typed as the cells of CSV are.
        typed = {fields.label, fields.weight, fields.compare}
        self._typed = [name for name in names if name in typed]
        self.is_needed = bool(names)

    def fetch_schemas(self, records: Records) -> bool:
        """Whether the registry has answered for these records' keys. If not, ask again."""
        if not (self._in_key and self._registry.has_url):
            return True
        keys = [key for key in records.keys or () if key and self._is_framed(key)]
        return self._registry.fetch_schemas(keys)

    def read(self, records: Records, index: int) -> dict[str, Any]:
        """Those that the record has, by name. Raises BadEvent."""
        found = {}
        if self._in_headers and records.headers is not None:
            found = self._from_headers(records.headers[index])
        if self._in_key and records.keys is not None and (raw := records.keys[index]):
            key = self._decode_key(raw)
            for name, path in self._in_key.items():
                if (value := _whole(key) if path is None else _part(key, path)) is not None:
                    found[name] = value
        for name in self._typed:
            if type(found.get(name)) is str:
                found[name] = label_value(found[name].strip())
        return found

    def _from_headers(self, headers: Headers) -> dict[str, Any]:
        """Of two with one name the last counts, as in Kafka's own client."""
        wanted = self._in_headers
        return {wanted[name]: _plain(raw) for name, raw in headers if name in wanted and raw}

    def _decode_key(self, raw: bytes) -> Any:
        if self._is_framed(raw):
            return self._registry.decode(raw)
        key: Any = _plain(raw)
        if raw.startswith((b"{", b'"')):
            with contextlib.suppress(BadEvent):  # then it is only text
                key = decode_json_value(raw)
        if type(key) is dict and key.keys() == {"schema", "payload"}:
            return key["payload"]
        return key

    def _is_framed(self, raw: bytes) -> bool:
        """A key that is a 64-bit number or a UUID can start as a framed record does."""
        if len(raw) == 8:  # no schema has the id 0
            return is_framed(raw) and self._registry.has_url and not raw.startswith(bytes(5))
        return is_framed(raw) and (raw[0] == 0 or self._registry.has_url)


def _plain(raw: bytes) -> str | int:
    """Text, a number as Kafka's serializers write it, or else the bytes in hexadecimal."""
    if len(raw) > LONGEST_KEY:
        raise BadEvent("a key or a header is larger than 64 KiB", "limit")
    with contextlib.suppress(UnicodeDecodeError):
        if (text := raw.decode()).rstrip().isprintable():
            return text
    return int.from_bytes(raw, signed=True) if len(raw) in (4, 8) else raw.hex()


def _whole(key: Any) -> Any:
    """A structured key as one value: its only field, or else its JSON."""
    while type(key) is dict and len(key) == 1:
        (key,) = key.values()
    if type(key) in (dict, list):
        return msgspec.json.encode(key, order="sorted").decode()
    return key


def _part(key: Any, path: Path) -> Any:
    if type(key) is not dict:
        return None
    value = path.find(key, None)
    # The key has lost its Connect envelope, but a path may still go through that.
    return path.find({"payload": key}, None) if value is None else value
