"""Scores another model's answers, which come in a field of each event, in a tally of their own."""

from libc.stdint cimport int64_t

from stream_perceptron._core.learning.model cimport NO_CLASS, Classes, is_missing


cdef object score_compared(Tally tally, answer, int label, int64_t stands_for):
    """Returns the event's number in the tally's window, or None if it could not be scored."""
    if is_missing(answer):
        return None
    if class_in(tally.classes, answer) == NO_CLASS:
        number = number_in(answer)
        is_probability = number is not None and 0 <= number <= 1 and tally.classes.seen <= 2
        # Any other text may be a class that no label has named yet.
        if not is_probability and (number is not None or type(answer) in (list, dict)):
            tally.others["unreadable"] += 1
            return None
        if not is_probability:
            tally.others["unknown_classes"] += 1
        elif 0 < number < 1:
            tally.others["probabilities"] += 1
    tally.score(verdict_on_compared(tally, answer, label, stands_for))
    return tally.recent_window.added


cdef Verdict verdict_on_compared(Tally tally, answer, int label, int64_t stands_for) except *:
    """The answer is a class, or the probability of the positive one."""
    cdef int predicted = class_in(tally.classes, answer)
    cdef Probabilities served = NO_PROBABILITIES
    if predicted == NO_CLASS:
        positive = number_in(answer)
    else:  # among probabilities, a 0 or a 1 may read as a class
        positive = float(predicted) if tally.classes.seen <= 2 else None
    if positive is not None:
        predicted = positive >= 0.5
        served.of_positive = positive
        served.of_label = positive if label == 1 else 1 - positive
    return tally.verdict(predicted, label, served, stands_for)


cdef int class_in(Classes classes, value) except -2:
    """Unlike `Classes.find`, this refuses nothing."""
    if type(value) in (list, dict):
        return NO_CLASS
    return classes.by_key.get(classes.key(value), NO_CLASS)


cdef object number_in(value):
    """As a float, or None."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
