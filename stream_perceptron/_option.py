"""How an option is declared: beside the setting that it gives, and only there.

The flag, its variable, its key in a file of settings and its line in `--help` all follow from the
declaration, as does what a restart remembers and lets change.
"""

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
BYTES |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


@dataclass(frozen=True)
class Form:
    """How an option's value is written."""

    metavar: str
    read: Callable[[str], Any] = str  # raises ValueError with a message for the user
    # An option that may be repeated has this between the repeats in its variable. Its `read`
    # gives a list, and the lists of all repeats are joined.
    repeats_with: str | None = None


@dataclass(frozen=True)
class Option:
    help: str
    form: Form
    _: KW_ONLY
    flag: str | None = None  # where it is not the setting's name
    section: str = "Options"  # of --help
    needs: str | None = None  # another setting, without which this one means nothing
    # Over which source a restart takes the setting from the state, if it is left out.
    remembered: Literal["any source", "same source"] | None = None
    may_change: bool = False  # once something was learned, or among the workers of a group


def whole(least: int, most: float = math.inf, metavar: str = "N") -> Form:
    def read(text: str) -> int:
        try:
            if least <= int(text) <= most:
                return int(text)
        except ValueError:
            pass
        bounds = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{text!r} is not a whole number {bounds}")

    return Form(metavar, read)


def choice(*words: str) -> Form:
    def read(text: str) -> str:
        if text not in words:
            raise ValueError(f"{text!r} is not one of {', '.join(map(repr, words))}")
        return text

    return Form(f"[{'|'.join(words)}]", read)


def size(least: int) -> Form:
    def read(text: str) -> int:
        found = re.fullmatch(r"(\d{0,15}\.?\d{1,15}) ?([kmgt]i?|)b?", text.strip().lower())
        count = round(float(found[1]) * BYTES[found[2]]) if found else 0
        if count < least:
            raise ValueError(
                f"{text!r} is not a size of {least // 2**20}MiB or more, such as 500MB or 2GiB"
            )
        return count

    return Form("SIZE", read)


def read_duration(text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+) ?(ms|s|m|h|d|)", text.strip())
    if not found or not 0 < float(found[1]) < math.inf:
        raise ValueError(f"{text!r} is not a time such as 30s, 10m, 2h or 1d")
    return float(found[1]) * SECONDS[found[2]]


def read_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def read_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


SWITCH = Form("")  # a flag with no value
COUNT = whole(1)
NUMBER = Form("NUMBER", read_number)
SHARE = Form("SHARE", read_number)
DURATION = Form("DURATION", read_duration)
FIELD = Form("FIELD")
FIELDS = Form("FIELD", read_names, repeats_with=",")
LABEL = Form("LABEL")  # the command line reads it as it would read a label in a CSV file
