"""Which fields of a record are not features, and which records are events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from stream_perceptron._text import option

ROLES = ("label", "id", "weight", "time")

# How a field's name starts when it is outside the event.
KEY, HEADER, VALUE = "@key", "@header.", "@value."

Where = str | Iterable[str] | Mapping[str, Any] | None


@dataclass(frozen=True)
class Fields:
    """Each is a name, a path with dots, or one of @key, @key.PATH, @header.NAME and @value.PATH."""

    label: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None
    compare: str | None = None

    def by_role(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}


def is_beside_the_value(name: str) -> bool:
    """Whether it names a Kafka record's key, a part of that, or a header."""
    return name == KEY or name.startswith((f"{KEY}.", HEADER))


def checked_where(given: Where) -> list[str] | None:
    """The conditions as a state holds them: one "FIELD=A,B" for each field. Raises ValueError."""
    if isinstance(given, Mapping):
        given = [f"{field}={_joined(values)}" for field, values in given.items()]
    wanted = values_by_field([given] if isinstance(given, str) else given or ())
    return [f"{field}={','.join(sorted(wanted[field]))}" for field in sorted(wanted)] or None


def values_by_field(conditions: Iterable[str]) -> dict[str, set[str]]:
    """Two conditions on one field are alternatives, since no record could meet both."""
    wanted: dict[str, set[str]] = {}
    for condition in conditions:
        field, equals, values = (part.strip() for part in condition.partition("="))
        if not (field and equals) or field.endswith(("!", "<", ">")) or values.startswith("="):
            raise ValueError(
                f"{option('where')} takes FIELD=A,B, such as op=c,r, not {condition!r:.60}"
            )
        wanted.setdefault(field, set()).update(value.strip() for value in values.split(","))
    return wanted


def _joined(values: Any) -> str:
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    texts = ["" if value is None else str(value) for value in several]
    if not texts or any("," in text for text in texts):
        raise ValueError(f"{option('where')} needs values without commas, not {values!r:.60}")
    return ",".join(texts)
