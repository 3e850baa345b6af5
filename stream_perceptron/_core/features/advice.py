"""What the model tells its user about fields that seem to be read wrongly."""

from stream_perceptron._text import option

from .values import MISSING_NUMBERS, is_within, looks_like_number

PROSE_SAMPLE = 50  # different values
PROSE_SPACES = 3  # in a value, on average


class Categories:
    """The different values that one field has brought, as far as they hint at another role."""

    def __init__(self, path: str, categorical: tuple[str, ...]) -> None:
        self.path = path
        self.count = self.repeats = self.spaces = 0
        self.first_number: str | None = None
        self.is_declared = any(is_within(path, field) for field in categorical)
        self.may_be_numbers = not (self.is_declared or path.endswith(".hour"))  # ours, of a time
        self.has_other_advice = False  # than to ignore it

    def add(self, value: str) -> str | None:
        """Takes a new value, and returns a warning if one is due."""
        self.count += 1
        self.spaces += value.count(" ")
        if self.may_be_numbers and value.lower() not in MISSING_NUMBERS:
            if not looks_like_number(value):
                self.may_be_numbers = False
            elif self.first_number is None:  # one value alone may be a constant, such as a version
                self.first_number = value
            else:
                self.may_be_numbers, self.has_other_advice = False, True
                return for_numbers_as_text(self.path, self.first_number)
        is_prose = self.count == PROSE_SAMPLE and self.spaces > PROSE_SPACES * self.count
        if is_prose and not self.is_declared:
            self.has_other_advice = True
            return (
                f"{self.path!r:.60} looks like prose, but each value is one category: "
                f"try {option('text', self.path)}"
            )
        return None


def for_numbers_as_text(path: str, value: str) -> str:
    is_plain = not value.strip("0123456789.eE-")
    what = "numbers written as text," if is_plain else "formatted numbers"
    return (
        f"{path!r:.60} holds {what} such as {value!r:.40}, which are taken as categories: say "
        f"{option('numeric', path)} for amounts, or {option('categorical', path)} for codes"
    )


def for_values_that_never_repeat(path: str, count: int) -> str:
    return (
        f"{path!r:.60} has had {count} different values, which do not repeat: if it is an id or "
        f"a date, leave it out with {option('ignore', path)}"
    )


def for_text_among_numbers(path: str, value: str, is_numeric: bool) -> str:
    message = f"{path!r} holds numbers, but also text such as {value!r:.40}, taken as a category"
    if not is_numeric and looks_like_number(value):
        return f"{message}: {option('numeric', path)} reads it as a number"
    if "," in value and looks_like_number(value.replace(".", "").replace(",", ".")):
        return f"{message}: in text, a comma can only mark thousands"
    return message


def for_hashing(named: int) -> str:
    return f"{named} features are named; new ones now share hashed slots"
