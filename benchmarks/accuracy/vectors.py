"""Text beside its embedding, and other fields beside a vector that says nothing."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stream_perceptron import AutoPerceptron

from ..datasets import Dataset, Sample
from .scores import mistakes, percent, record
from .study import Study
from .tables import print_table

ENCODER = "Xenova/all-MiniLM-L6-v2"
EVENTS, FEW_LABELS, HELD_OUT = 5_000, 300, 2_000


@cache
def _encoder() -> tuple[Any, Any]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
    weights = hf_hub_download(ENCODER, "onnx/model_quantized.onnx")
    return tokenizer, onnxruntime.InferenceSession(weights)


def _embedding(text: str) -> Any:
    """As in docs/guides/embeddings.md."""
    tokenizer, session = _encoder()
    ids = np.array([tokenizer.encode(text, padding=None).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return session.run(None, inputs)[0][0].mean(axis=0)


def embedded(samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """Adds the embedding of each event's texts. Encoding is slow, so `folder` keeps them."""
    texts = [" ".join(x.values()) for x, _ in samples]
    key = hashlib.sha256(json.dumps([ENCODER, texts]).encode()).hexdigest()
    path = folder / f"embeddings-{key[:16]}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, np.array([_embedding(text) for text in texts]))
    pairs = zip(samples, np.load(path).tolist(), strict=True)
    return [(x | {"embedding": vector}, y) for (x, y), vector in pairs]


def _held_out_error(model: AutoPerceptron, lessons: list[Sample], samples: list[Sample]) -> str:
    for x, y in lessons:
        model.learn_one(x, y)
    return f"{percent([model.predict_one(x) != y for x, y in samples[-HELD_OUT:]]):.1f}"


def _rows_for(dataset: Dataset, folder: Path) -> list[list[str]]:
    samples = embedded(dataset.samples[:EVENTS], folder)
    text = dataset.text_fields
    models = {
        "`text=`": AutoPerceptron(text=text, ignore="embedding"),
        "and the embedding as a list": AutoPerceptron(text=text),
        "and as `vector=`": AutoPerceptron(text=text, vector="embedding"),
        "the same, `linear=True`": AutoPerceptron(text=text, vector="embedding", linear=True),
    }
    rows = []
    for name, model in models.items():
        few = _held_out_error(model.clone(), samples[:FEW_LABELS], samples)
        whole = record(model, samples)
        rows.append(
            [dataset.name, name, f"{whole.error():.2f}", few, f"{1e6 * whole.cpu / EVENTS:.0f}"]
        )
    return rows


def text_with_embeddings(study: Study) -> None:
    folder = study.rivals.cache
    datasets = study.datasets("banking77", "ag_news", "SMS")
    if rows := [row for dataset in datasets for row in _rows_for(dataset, folder)]:
        header = ["set", "model", "error", f"after {FEW_LABELS} labels", "µs an event"]
        print_table("Text with an embedding", header, rows)
    for dataset in study.datasets("banking77"):
        names = embedded([({"text": y.replace("_", " ")}, y) for y in dataset.labels], folder)
        samples = embedded(dataset.samples[:EVENTS], folder)
        blank = AutoPerceptron(text="text", vector="embedding")
        errors = [
            _held_out_error(blank.clone(), names + samples[:labels], samples)
            for labels in (0, FEW_LABELS)
        ]
        header = ["set", "no labels", f"{FEW_LABELS} labels"]
        print_table("Error after learning the classes' names", header, [[dataset.name, *errors]])


def xor_beside_a_vector(study: Study) -> None:
    random = np.random.default_rng(0)
    samples = [
        ({"a": f"a{a}", "b": f"b{b}", "noise": random.normal(size=768).tolist()}, a != b)
        for a, b in random.integers(2, size=(EVENTS, 2)).tolist()
    ]
    models = AutoPerceptron(), AutoPerceptron(vector="noise")
    errors = [f"{percent(mistakes(model, samples)):.2f}" for model in models]
    print_table("Error on XOR beside 768 random numbers", ["as a list", "`vector=`"], [errors])
