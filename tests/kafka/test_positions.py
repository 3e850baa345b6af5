"""A saved position against the log that the broker has now."""

import pytest

from stream_perceptron.connectors._kafka.positions import Log, LogPosition, Start, check

# The last record read was 97. Offsets 98 and 99 held transaction markers.
OURS = LogPosition(offset=100, topic_id="a", epoch=3, last=97)


@pytest.mark.parametrize(
    ("log", "offset", "gap", "skipped"),
    [
        (Log("a", 0, 150, None), 100, None, 0),
        (Log("a", 0, 150, 120), 100, None, 0),
        (Log("a", 0, 150, 98), 98, None, 0),
        (Log("a", 100, 150, 98), 100, None, 0),
        (Log("a", 0, 150, 97), 97, "lost the 3 offsets from 97 to 99", 3),
        (Log("a", 0, 60, 50), 50, "lost the 50 offsets from 50 to 99", 50),
        (Log("a", 0, 60, None), 60, "now ends at offset 60", 40),
        (Log("a", 130, 150, 130), 130, "offsets 100 to 129 expired", 30),
        (Log("a", 70, 150, 50), 70, "lost the 50 offsets from 50 to 99", 70),
        (Log("b", 5, 150, None), 5, "deleted and created again", 0),
    ],
)
def test_where_reading_goes_on_and_what_is_said(log, offset, gap, skipped):
    finding = check(("t", 0), OURS, log)
    assert (finding.position.offset, finding.skipped) == (offset, skipped)
    assert gap in finding.gap if gap else finding.gap is None
    assert check(("t", 0), finding.position, log).gap is None


@pytest.mark.parametrize("unknown", ["None", "00000000-0000-0000-0000-000000000000"])
def test_a_topic_that_gains_an_id_is_the_same_topic(unknown):
    released = LogPosition.from_saved({"offset": 7, "topic_id": unknown})
    assert check(("t", 0), released, Log("a", 0, 9, None)) == (LogPosition(7, "a"), None, 0)


def test_a_broker_that_is_not_yet_upgraded_does_not_erase_the_id():
    assert check(("t", 0), OURS, Log("None", 0, 150, None)).position == OURS


def test_a_start_of_eight_digits_is_a_date():
    assert Start("20270301").time == Start("2027-03-01T00:00:00Z").time
