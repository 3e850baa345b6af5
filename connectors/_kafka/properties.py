"""Kafka's settings as they are handed out: Java properties files and JAAS lines."""

import re
from pathlib import Path
from typing import NamedTuple

# Java drops a backslash before any other character, which would spoil a password or a path.
JAVA_ESCAPE = re.compile(r"""(\\(?:[\\tnrf=:#!"' \r\n]|u[0-9a-fA-F]{4}|\Z))|\\""")
JAAS_LOGIN = re.compile(
    r"\s*([\w.$]+)\s+(?:required|requisite|sufficient|optional)\b(.*?)[\s;]*", re.S | re.I
)
JAAS_OPTION = re.compile(
    r"""\s*([\w.-]+)\s*=\s*(?:(["'])((?:\\.|[^\\])*?)\2|([^\s"';]+))(?=\s|\Z)""", re.S
)


class Login(NamedTuple):
    module: str
    options: dict[str, str]


def read_properties(path: Path) -> dict[str, str]:
    import javaproperties

    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    text = JAVA_ESCAPE.sub(lambda found: found[1] or r"\\", text)
    settings, line = {}, 1
    for entry in javaproperties.parse(text):
        if isinstance(entry, javaproperties.KeyValue):
            # To Java any word is a name. It may be a stray secret, so it is never shown.
            is_pair = re.match(r"\s*([\w.]+\s*[=:]|\w+\.[\w.]+[ \t]+\S)", entry.source)
            if not is_pair:
                raise ValueError(f"{path} line {line} is not NAME=VALUE")
            settings[entry.key] = entry.value.strip()
        line += entry.source.count("\n")
    return settings


def parse_jaas(text: str) -> Login:
    """The value of `sasl.jaas.config`: a class, a word such as `required`, and options."""
    malformed = ValueError('sasl.jaas.config is not of the form MODULE required name="value" …;')
    login = JAAS_LOGIN.fullmatch(text)
    if not login:
        raise malformed
    options, rest = {}, login[2]
    while rest:
        found = JAAS_OPTION.match(rest)
        if not found:
            raise malformed
        name, quote, quoted, bare = found.groups()
        options[name] = re.sub(r"""\\([\\"'])""", r"\1", quoted) if quote else bare
        rest = rest[found.end() :]
    return Login(login[1], options)
