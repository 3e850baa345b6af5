"""Names what a file or a record is, when it is not in the format that it is read in."""

import codecs
import re

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import option

VOWPAL_WABBIT = "Vowpal Wabbit's format, which is not read: save it as JSON lines, CSV or libsvm"
# A label, a weight and a tag, each optional, then a bar, perhaps a namespace, and features.
VOWPAL_WABBIT_LINE = re.compile(rb"\s*(?:[-+\d][-+\d.:,e]{0,40} ){0,3}[^\s|]{0,80} ?\|[^\s|]* +\S")
ARFF_LINE = re.compile(rb"\s*@(relation|attribute)\s", re.IGNORECASE)


def check_first_line(name: str, line: bytes) -> None:
    """Refuses a file that is not text, by the bytes that it starts with."""
    if line.startswith(b"PK\x03\x04"):
        raise ConnectorError(f"{name} is a zip archive or a workbook: save it as CSV")
    if line.startswith(b"PAR1\x15"):
        raise ConnectorError(f"{name} is Parquet: give a file, and {option('format', 'parquet')}")
    if line.startswith(b"\x04\x22\x4d\x18"):
        raise ConnectorError(f"{name} is compressed with lz4: pipe it through `lz4 -dc`")
    if line.startswith(b"Obj\x01"):
        raise ConnectorError(f"{name} is an Avro container: save it as Parquet or JSON lines")
    if line[257:262] == b"ustar" and b"\0" in line[:257]:
        raise ConnectorError(f"{name} is a tar archive: unpack it, and give the folder")
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConnectorError(f"{name} is not UTF-8 text: give {option('encoding', 'utf-16')}")


def check_not_arff(name: str, line: bytes) -> None:
    if ARFF_LINE.match(line):
        raise ConnectorError(f"{name} is ARFF: give {option('format', 'arff')}")


def is_vowpal_wabbit(record: bytes) -> bool:
    return bool(VOWPAL_WABBIT_LINE.match(record))
