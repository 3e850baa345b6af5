"""ARFF, Weka's and MOA's format: typed attributes, then dense or sparse rows."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Oversized

from .format import Expected, Framed, LineFormat, not_text
from .labels import Labels, label_values
from .text import id_value, number_value

MOST_HEADER_BYTES = 64 * 2**20
MOST_FILLED = 1000  # attributes, up to which a sparse row is given the zeros that it leaves out

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# A value, a brace or a comment. An unquoted value runs to the next comma or tab.
TOKEN = re.compile(rf"""(?:\d+ +)?(?:{QUOTED})|[{{}},]|%.*|[^\s{{}},][^\t{{}},%]*+""")
SPARSE_VALUE = re.compile(r"([0-9]{1,9})\s+(.+)")
NEEDS_TOKENS = re.compile(r"""['"{}%\t]""")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# ARFF's date patterns are Java's: runs of a letter, and text in quotes.
DATE_PART = re.compile(r"([a-zA-Z])\1*|'[^']*'|%")
STRPTIME = {
    **{"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"},
    **{"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"X": "%z", "Z": "%z", "z": "%Z"},
}
NUMERIC = ("numeric", "real", "integer")


class Attribute(NamedTuple):
    name: str
    value: Callable[[str], Any]  # raises ValueError or KeyError
    type: str  # for messages
    zero: Any  # what a sparse row means by leaving it out


class Arff(LineFormat):
    def __init__(self, name: str, expected: Expected) -> None:
        super().__init__(name)
        self.expected, self.attributes = expected, list[Attribute]()
        self.is_in_header, self.header_bytes = True, 0
        self.types: dict[str, str] = {}

    def declared(self) -> dict[str, str]:
        return self.types

    def frame_lines(self, lines: Sequence[bytes], first: int, last: bool) -> Framed:
        at = 0
        while self.is_in_header and at < len(lines) and not self.ends_mid_line:
            try:
                self._declare(lines[at])
            except ValueError as error:
                raise ConnectorError(f"{self.name} line {first + at}: {error}") from None
            at += 1
        if self.is_in_header:
            return Framed([], [])
        rows = [b"\n" if line.lstrip().startswith(b"%") else line for line in lines[at:]]
        return super().frame_lines(rows, first + at, last)

    def _declare(self, line: bytes) -> None:
        self.header_bytes += len(line)
        if type(line) is Oversized or self.header_bytes > MOST_HEADER_BYTES:
            raise ValueError("the header is larger than 64 MiB, or has a line of over 8 MiB")
        if line.isspace() or line.lstrip().startswith(b"%"):
            return
        try:
            text = line.decode().strip()
        except UnicodeDecodeError:
            raise ValueError(f"the header is {not_text(self.encoding)}") from None
        if declared := ATTRIBUTE.fullmatch(text):
            self.attributes.append(self._attribute(_unquoted(declared[1]), declared[2]))
        elif re.fullmatch(r"@data\s*(%.*)?", text, re.IGNORECASE):
            self._end_header()
        elif not text.lower().startswith("@relation"):
            raise ValueError(f"{text!r:.60} is not @relation, @attribute or @data, as ARFF has")

    def _attribute(self, name: str, declared: str) -> Attribute:
        fields = self.expected.fields
        roles = filter(None, (fields.label, fields.id, fields.weight, fields.time))
        name = next((role for role in roles if role.casefold() == name.casefold()), name)
        if declared.startswith("{"):
            self.types[name] = "category"
            return self._nominal(name, declared)
        kind = re.split(r"[\s\[(%]", declared.lower())[0]
        if kind not in (*NUMERIC, "string", "date"):
            raise ValueError(f"{name!r} is of type {kind!r:.40}, which is not read")
        if kind != "string":
            self.types[name] = "time" if kind == "date" else "number"
        if name == fields.id:
            return Attribute(name, id_value, kind, 0 if kind in NUMERIC else None)
        if kind in NUMERIC:
            number = _numeric_label if name == fields.label else number_value
            return Attribute(name, number, "a number", number("0"))
        if name == fields.label:
            labels = Labels(self.name, self.expected.classes, self.expected.is_legacy)
            labels.are_words = True
            return Attribute(name, labels.__getitem__, kind, None)
        pattern = _tokens(declared[len(kind) :])
        if kind == "date" and pattern and not self.expected.is_legacy:
            return _date(name, _unquoted(pattern[0]))
        return Attribute(name, str, kind, None)

    def _nominal(self, name: str, declared: str) -> Attribute:
        tokens = _tokens(declared)
        texts = [_unquoted(token) for token in tokens[1:-1] if token != ","]
        if tokens[-1] != "}" or "{" in tokens[1:]:
            raise ValueError(f"the values of {name!r} are not all between one {{ and one }}")
        values: list[Any] = texts
        if name == self.expected.fields.label:
            values = label_values(texts)
        elif name == self.expected.fields.id:
            values = [id_value(text) for text in texts]
        by_text = dict(zip(texts, values, strict=True))
        zero = values[0] if values else None
        return Attribute(name, by_text.__getitem__, f"one of {texts!r:.200}", zero)

    def _end_header(self) -> None:
        names, label = [attribute.name for attribute in self.attributes], self.expected.fields.label
        if not names or len(set(names)) < len(names):
            raise ValueError("@data must follow attributes, each with a name of its own")
        if self.expected.needs_label and label not in names:
            raise ValueError(
                f"there is no attribute {label!r}, only {names!r:.500}. The last is {names[-1]!r}"
            )
        weight = self.expected.fields.weight
        self.weight_field = None if weight in names else weight
        roles = (label, weight, self.expected.fields.id, self.expected.fields.time)
        self.zeros = {
            attribute.name: attribute.zero
            for attribute in self.attributes
            if len(names) <= MOST_FILLED or attribute.name in roles
        }
        self.is_in_header = False

    def decode(self, record: bytes) -> dict[str, Any]:
        text = record.decode().strip()
        if not NEEDS_TOKENS.search(text):
            return self._dense([cell.strip() for cell in text.split(",")])
        tokens, weight = _tokens(text), None
        match tokens:
            case [first, *others, "{", given_weight, "}"]:
                tokens, weight = [first, *others], given_weight
        if tokens[:1] == ["{"]:
            document = self._sparse(tokens)
        else:
            document = self._dense([token for token in tokens if token != ","])
        if weight is not None:
            self._add_weight(document, weight)
        return document

    def _dense(self, cells: list[str]) -> dict[str, Any]:
        width = len(self.attributes)
        if len(cells) == width + 1 and not cells[-1]:  # MOA ends each row with a comma
            cells.pop()
        elif len(cells) == 1 < width:
            cells = cells[0].split()
        if len(cells) != width:
            raise BadEvent(f"the row has {len(cells)} values, not {width}", "malformed")
        return {
            attribute.name: _value(attribute, cell)
            for attribute, cell in zip(self.attributes, cells, strict=True)
        }

    def _sparse(self, tokens: list[str]) -> dict[str, Any]:
        while tokens[-1] == ",":
            tokens.pop()
        if tokens[-1] != "}":
            raise BadEvent("the sparse row does not end with }", "malformed")
        given = {}
        for token in tokens[1:-1]:
            if token == ",":
                continue
            pair = SPARSE_VALUE.fullmatch(token)
            if pair is None or int(pair[1]) >= len(self.attributes):
                raise BadEvent(
                    f"{token!r:.40} is not an index below {len(self.attributes)} and a value",
                    "malformed",
                )
            attribute = self.attributes[int(pair[1])]
            if attribute.name in given:
                raise BadEvent(f"index {pair[1]} is given twice", "malformed")
            given[attribute.name] = _value(attribute, pair[2])
        return self.zeros | given

    def _add_weight(self, document: dict[str, Any], text: str) -> None:
        try:
            weight = number_value(text)
        except ValueError:
            raise BadEvent(f"the row's weight, {text!r:.40}, is not a number", "weight") from None
        if self.weight_field is not None:
            document[self.weight_field] = weight
        elif weight != 1 and self.expected.needs_label:
            raise BadEvent(
                f"the row ends in a weight: give {option('weight')} a name that no attribute has",
                "weight",
            )


def _date(name: str, java_pattern: str) -> Attribute:
    """Its values become ISO 8601, which is how every other part of a run takes a time."""
    pattern = DATE_PART.sub(_as_strptime, java_pattern)
    parts = re.findall("%[^%]", pattern)
    if len(set(parts)) < len(parts):
        raise ValueError(f"the date pattern {java_pattern!r:.60} has a part twice")
    has_day, has_hour = {"%d", "%j"} & set(parts), {"%H", "%I"} & set(parts)

    def read(text: str) -> str:
        try:
            moment = datetime.strptime(text, pattern)
        except ValueError:
            datetime.fromisoformat(text)  # which has one reading, whatever was declared
            return text
        if has_day:
            return (moment if has_hour else moment.date()).isoformat()
        return moment.time().isoformat() if has_hour else text

    return Attribute(name, read, f"a date as {java_pattern!r:.60}", None)


def _as_strptime(part: re.Match[str]) -> str:
    if part[1] is None:  # text in quotes, or a percent sign
        return (part[0].strip("'") or "'").replace("%", "%%")
    for letters in (part[0][:4], part[1]):  # from four on, a longer run means the same
        if letters in STRPTIME:
            return STRPTIME[letters]
    raise ValueError(f"{part[0]!r:.20} in a date pattern is not read: save the dates as ISO 8601")


def _tokens(text: str) -> list[str]:
    return [token.rstrip() for token in TOKEN.findall(text) if not token.startswith("%")]


def _unquoted(text: str) -> str:
    if not text.startswith(("'", '"')):
        return text
    if len(text) == 1 or text[-1] != text[0]:
        raise BadEvent("a quote is never closed", "malformed")
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _value(attribute: Attribute, cell: str) -> Any:
    if cell in ("?", ""):
        return None
    text = _unquoted(cell)
    try:
        return attribute.value(text)
    except (ValueError, KeyError):
        raise BadEvent(f"{attribute.name!r} is {text!r:.40}, not {attribute.type}") from None


def _numeric_label(text: str) -> Any:
    number_value(text)
    return label_values([text])[0]
