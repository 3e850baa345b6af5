"""Says in plain words what the value of an entity's feature means."""

import re
from collections.abc import Sequence

UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def in_words(feature: str, value: float, entities: Sequence[str]) -> str | None:
    """None for a feature that does not come from one of these entity fields.

    >>> in_words("amount / customer's usual", 6.04, ["customer"])
    "amount is 6 times this customer's usual"

    """
    for entity in entities:
        if (sentence := _about(entity, feature, value)) is not None:
            return sentence
    return None


def _about(entity: str, feature: str, value: float) -> str | None:
    """The patterns are the names in names.py."""

    def named(pattern: str) -> re.Match[str] | None:
        return re.fullmatch(pattern.replace("ENTITY", re.escape(entity)), feature)

    if found := named("(.+) / ENTITY's usual"):
        return f"{found[1]} is {_rounded(value)} times this {entity}'s usual"
    if found := named("(.+) in deviations from ENTITY's usual"):
        side = "below" if value < 0 else "above"
        return f"{found[1]} is {_rounded(abs(value))} deviations {side} this {entity}'s usual"
    if found := named("ENTITY's usual (.+)"):
        return f"this {entity}'s usual {found[1]} is {_rounded(value, digits=3)}"
    if found := named(r"ENTITY's (.+) in (\S+) / usual"):
        return f"this {entity}'s {found[1]} over {found[2]} is {_rounded(value)} times its usual"
    if found := named(r"ENTITY's events in (\S+)"):
        events = f"about {_rounded(value)} events" if value else "no event"
        return f"this {entity} had {events} in the last {found[1]}"
    if found := named(r"ENTITY's share of (.+) in (\S+)"):
        share = f"{_rounded(100 * value)}%"
        return f"{share} of this {entity}'s labels in the last {found[2]} were {found[1]}"
    if named("days since ENTITY's last event"):
        return f"this {entity}'s last event was {_duration(value)} earlier"
    if found := named("days since ENTITY's run of (.+) began"):
        return f"this {entity}'s latest run of {found[1]} began {_duration(value)} earlier"
    if found := named("(.+) is new to ENTITY"):
        return f"this {found[1]} is {'new' if value else 'known'} to this {entity}"
    return None


def _rounded(value: float, digits: int = 2) -> str:
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def _duration(days: float) -> str:
    seconds = days * 86400
    for unit, length in UNITS:
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{_rounded(seconds)} seconds"
