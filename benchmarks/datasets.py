"""The data sets, as lists of raw events. What river does not bundle is read from a folder."""

import csv
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Sample = tuple[dict[str, Any], Any]

ADULT_COLUMNS = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,"
    "sex,capital-gain,capital-loss,hours-per-week,native-country,income"
)


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: list[Sample]
    text: str | None = None  # the field that holds free text

    @property
    def labels(self) -> list[Any]:
        return sorted({y for _, y in self.samples})


def shuffled(samples: Iterable[Sample], seed: int) -> list[Sample]:
    result = list(samples)
    random.Random(seed).shuffle(result)
    return result


def read_csv(path: Path, label: str, columns: str | None = None) -> list[Sample]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, columns.split(",") if columns else None, skipinitialspace=True)
        return [
            ({k: _parse(v) for k, v in row.items() if k != label and v != "?"}, row[label])
            for row in rows
        ]


def read_libsvm(path: Path) -> list[Sample]:
    lines = (line.split() for line in path.read_text().splitlines())
    return [
        ({key: float(value) for key, value in (pair.split(":") for pair in pairs)}, int(label))
        for label, *pairs in lines
    ]


def read_messages(path: Path) -> list[Sample]:
    lines = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    return [({"body": body}, label) for label, body in (line.split("\t", 1) for line in lines)]


def _parse(cell: str) -> float | str:
    try:
        return float(cell)
    except ValueError:
        return cell


BUNDLED = ("Phishing", "Shuttle", "ImageSegments")
FILES: dict[str, tuple[str, Callable[[Path], list[Sample]]]] = {
    "elec": ("elec.csv", lambda path: read_csv(path, "class")),
    "adult": ("adult.data", lambda path: read_csv(path, "income", ADULT_COLUMNS)),
    "bank-full": ("bank-full.csv", lambda path: read_csv(path, "term deposit")),
    # The file is grouped by label.
    "mammography": (
        "mammography.csv",
        lambda path: shuffled(read_csv(path, "y", "a,b,c,d,e,f,y"), seed=0),
    ),
    "letter": ("letter-recognition.data", lambda path: read_csv(path, "Letter")),
    "SMS": ("SMSSpamCollection", read_messages),
    "svmguide3": ("svmguide3.libsvm", read_libsvm),
    "a1a": ("a1a", read_libsvm),
}


def load(name: str, data: Path | None) -> Dataset | None:
    """The named set, or None if its file is not in `data`."""
    if name in BUNDLED:
        from river import datasets

        rows = getattr(datasets, name)()
        return Dataset(name, [({k: float(v) for k, v in x.items()}, y) for x, y in rows])
    file, read = FILES[name]
    if data is None or not (data / file).exists():
        return None
    return Dataset(name, read(data / file), text="body" if name == "SMS" else None)
