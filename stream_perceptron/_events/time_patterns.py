"""The strptime patterns that fit a field's texts, to suggest to the user. None is used unasked."""

import re

from .times import MONTHS, hour_and_weekday, is_whole

MOST_EXAMPLES = 5  # texts from which patterns are made; May is both a short and a long name
LONGEST_TIME = 64  # characters

# In this order, the first match of each expression gives way to its directives.
_DIRECTIVES = [
    (re.compile(expression, re.ASCII), directives)
    for expression, directives in (
        (r"\d\d?:\d\d:\d\d", "%H:%M:%S"),
        (r"(?<![\d+-])\d\d?:\d\d", "%H:%M"),  # not a zone's offset
        (r"(?<=\d[T _])\d\d?([.-]?)\d\d\1\d\d(?!\d)", r"%H\1%M\1%S"),
        (r"(?<=%S)([.,])\d+", r"\1%f"),
        (r"%H(\S+?\W?)(?i:[ap]m)\b", r"%I\1%p"),
        (r"(?<=%[MSfp])( ?(?:GMT|UTC)?)(?:Z|[+-]\d\d:?\d\d)\b", r"\1%z"),
        (r"(?i)\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b", "%A"),
        (r"(?i)\b(?:mon|tue|wed|thu|fri|sat|sun)\b", "%a"),
        (rf"(?i)(?<![a-z])(?:{'|'.join(month[:3] for month in MONTHS)})(?![a-z])", "%b"),
        (rf"(?i)\b(?:{'|'.join(MONTHS)})\b", "%B"),
        (r"(?<!\d)(?:19|20)\d{6}(?=.%[HI])", "%Y%m%d"),
        (r"(?<!\d)(?:19|20)\d\d(?!\d)", "%Y"),
    )
]
_NUMBER = re.compile(r"[0-9]+")
_SHORT_DATE = re.compile(r"\d\d?([/.-])\d\d?\1\d\d")


def fitting_patterns(texts: list[str]) -> list[str]:
    """Those that fit most of the texts, and four in five or more; the month-first one leads."""
    candidates = [pattern for text in texts[:MOST_EXAMPLES] for pattern in _patterns_like(text)]
    counts = {
        pattern: sum(_fits(text, pattern) for text in texts)
        for pattern in dict.fromkeys(candidates)
    }
    most = max(counts.values(), default=0)
    return [pattern for pattern in counts if counts[pattern] == most >= 0.8 * len(texts)]


def _patterns_like(text: str) -> list[str]:
    if len(text) > LONGEST_TIME or not _NUMBER.search(text):
        return []
    template = " ".join(text.replace("%", "%%").split())
    for expression, directives in _DIRECTIVES:
        template = expression.sub(directives, template, count=1)
    # The numbers that are left are a day, a month and a short year, in one of these orders.
    if "%b" in template.lower():
        orders = ["d", "dy"]
    elif re.match(r"\D*%Y", template):
        orders = ["", "md"]
    elif re.search("%[YHI]", template):
        orders = ["", "md", "dm", "mdy", "dmy"]
    else:
        orders = ["mdy", "dmy"] if _SHORT_DATE.fullmatch(text) else []
    first, *rest = _NUMBER.split(template)
    patterns = [
        first + "".join(f"%{letter}{after}" for letter, after in zip(order, rest, strict=True))
        for order in orders
        if len(order) == len(rest)
    ]
    return [pattern for pattern in patterns if is_whole(pattern)]


def _fits(text: str, pattern: str) -> bool:
    try:
        hour_and_weekday(text, pattern)
    except (ValueError, re.error):  # the latter for a pattern that has a directive twice
        return False
    return True
