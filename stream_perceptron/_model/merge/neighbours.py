"""Stored events: the newest of every model, each once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .fields import unite_fields
from .parts import Part, mean


def mix_neighbours(
    spec: dict[str, Any], parts: list[Part], saved: list[dict[str, Any]]
) -> dict[str, Any]:
    fields = unite_fields(saved)
    places = {field: place for place, field in enumerate(fields)}
    width = (len(fields) + 31) // 32 * 32
    stretches, shares = np.zeros((len(fields), 3)), np.zeros((len(fields), 1))
    examples, ages = [], []
    for part, one in zip(parts, saved, strict=True):
        kept = [own for own, (field, _) in enumerate(one["fields"]) if field in places]
        targets = [places[one["fields"][own][0]] for own in kept]
        stretches[targets] += part.share * np.reshape(one["stretches"], (-1, 3))[kept]
        shares[targets] += part.share
        own = _newest_first(one["examples"])
        united = np.zeros(len(own), _example(width))
        united["stamp"], united["importance"] = own["stamp"], own["importance"]
        united["label"] = np.array([-1 if i is None else i for i in part.classes])[own["label"]]
        united["values"][:, targets] = own["values"][:, kept]
        examples.append(united[united["label"] >= 0])
        ages.append(np.arange(len(examples[-1])) / part.share)
    every = np.concatenate(examples)[np.argsort(np.concatenate(ages), kind="stable")]
    newest = every[np.sort(np.unique(every["stamp"], return_index=True)[1])][: spec["examples"]]
    return {
        "fields": list(fields.items()),
        "stretches": (stretches / shares).tolist(),
        "examples": {
            "width": width,
            "next": len(newest) % spec["examples"],
            "added": round(mean(parts, (one["examples"]["added"] for one in saved))),
            "table": newest[::-1].tobytes(),
        },
    }


def _example(width: int) -> np.dtype[np.void]:
    return np.dtype(
        [("stamp", "u8"), ("label", "i4"), ("importance", "f4"), ("values", "i1", (width,))]
    )


def _newest_first(examples: dict[str, Any]) -> NDArray[np.void]:
    table = np.frombuffer(examples["table"], _example(examples["width"]))
    return np.roll(table, -examples["next"])[::-1]
