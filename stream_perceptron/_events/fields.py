"""Which fields of a record are not features."""

from dataclasses import dataclass

ROLES = ("label", "id", "weight", "time")

# How a field's name starts when it is outside the event.
KEY, HEADER, VALUE = "@key", "@header.", "@value."


@dataclass(frozen=True)
class Fields:
    """Each is a name, a path with dots, or one of @key, @key.PATH, @header.NAME and @value.PATH."""

    label: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None

    def by_role(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}


def is_beside_the_value(name: str) -> bool:
    """Whether it names a Kafka record's key, a part of that, or a header."""
    return name == KEY or name.startswith((f"{KEY}.", HEADER))
