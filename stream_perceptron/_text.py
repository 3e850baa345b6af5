"""The wording of messages and outputs: options as the caller spells them, and users' text."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

Speller = Callable[[str, object], str]


def as_argument(name: str, value: object) -> str:
    return f"{name}=" if value is None else f"{name}={value!r}"


_speller: Speller = as_argument


def option(name: str, value: object = None) -> str:
    """An option for a message, by its Python name. The command line shows it as its flag."""
    return _speller(name, value)


def missing_extra(what: str, extra: str, *packages: str) -> str:
    """We are not on PyPI, where a package of our name would be a stranger's."""
    named = " ".join(packages)
    return f"{what} needs `pip install {named}`, or in the clone `pip install '.[{extra}]'`"


@contextlib.contextmanager
def spelling_options_with(speller: Speller) -> Iterator[None]:
    """For the whole process, since its threads log too."""
    global _speller
    before, _speller = _speller, speller
    try:
        yield
    finally:
        _speller = before


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def plain(value: Any) -> Any:
    """numpy's scalars and arrays as Python's, for an encoder's hook."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not text, a number or a boolean")
