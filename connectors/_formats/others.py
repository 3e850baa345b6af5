"""Names what a file or a record is, when it is not in the format that it is read in."""

import codecs
import re
from typing import Any

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import option

VOWPAL_WABBIT = "Vowpal Wabbit's format, which is not read: save it as JSON lines, CSV or libsvm"
# A label, a weight and a tag, each optional, then a bar, perhaps a namespace, and features.
VOWPAL_WABBIT_LINE = re.compile(rb"\s*(?:[-+\d][-+\d.:,e]{0,40} ){0,3}[^\s|]{0,80} ?\|[^\s|]* +\S")
FASTTEXT = "fastText's format, which is not read: save the label and the text as two columns of CSV"
FASTTEXT_LINE = re.compile(rb"\s*__label__\S+\s")
TAR_MARK_AT = 257  # in the header of a tar archive's first file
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
        raise ConnectorError(f"{name} is Avro: give a file, and {option('format', 'avro')}")
    if line.startswith(b"ustar", TAR_MARK_AT) and b"\0" in line[:TAR_MARK_AT]:
        raise ConnectorError(f"{name} is a tar archive: unpack it, and give the folder")
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConnectorError(f"{name} is not UTF-8 text: give {option('encoding', 'utf-16')}")


def check_not_arff(name: str, line: bytes) -> None:
    if ARFF_LINE.match(line):
        raise ConnectorError(f"{name} is ARFF: give {option('format', 'arff')}")


def unread_format(record: bytes) -> str | None:
    """What to say of a line that is in another learner's format."""
    if FASTTEXT_LINE.match(record):
        return FASTTEXT
    return VOWPAL_WABBIT if VOWPAL_WABBIT_LINE.match(record) else None


def table_layout(document: dict[str, Any], label: str | None) -> str | None:
    """If this one object holds a whole table: how it does, and how to get a row to a line."""
    from_pandas = 'In pandas, save it with `to_json(orient="records", lines=True)`'
    values = list(document.values())
    if type(document.get("columns")) is list and type(document.get("data")) is list:
        return f"its column names apart from its rows. {from_pandas}"
    if label in document:
        is_columns = all(type(value) in (dict, list) for value in values)
    else:
        is_columns = len(values) > 1 and all(type(v) is dict and "0" in v for v in values)
    if is_columns:
        return f"a key for each column. {from_pandas}"
    if label is None or label in document:
        return None
    if len(values) > 1 and all(type(value) is dict and label in value for value in values):
        return "a key for each row: `jq -c '.[]'` converts it"
    for key, rows in document.items():
        if type(rows) is list and rows and all(type(r) is dict and label in r for r in rows):
            return f"its rows under the key {key!r:.60}: `jq -c '.KEY[]'` converts it"
    return None
