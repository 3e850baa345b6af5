"""What the features are called. Explanations show these names, so they read as plain English."""

from collections.abc import Sequence


def activity_names(entity: str, spans: Sequence[float]) -> list[str]:
    """One for each span, and then one more."""
    counts = [f"{entity}'s events in {span_name(span)}" for span in spans]
    return [*counts, f"days since {entity}'s last event"]


def class_names(entity: str, label: str, spans: Sequence[float]) -> list[str]:
    """One for each span, and then one more."""
    shares = [f"{entity}'s share of {label} in {span_name(span)}" for span in spans]
    return [*shares, f"days since {entity}'s run of {label} began"]


def number_names(entity: str, field: str, recent_span: float) -> tuple[str, str, str, str]:
    return (
        f"{entity}'s usual {field}",
        f"{field} / {entity}'s usual",
        f"{entity}'s {field} in {span_name(recent_span)} / usual",
        f"{field} in deviations from {entity}'s usual",
    )


def category_name(entity: str, field: str) -> str:
    return f"{field} is new to {entity}"


def span_name(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds % length == 0:
            return f"{seconds / length:.0f}{unit}"
    return f"{seconds:.10g}s"
