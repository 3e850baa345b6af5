"""Saved state: a checksummed, versioned envelope around MessagePack."""

import contextlib
import dataclasses
import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from crc32c import crc32c

from stream_perceptron import rules
from stream_perceptron._errors import StateError
from stream_perceptron._model import AutoPerceptron, LinearModel, Perceptron, field_names
from stream_perceptron._text import plain

from . import layout

FORMAT_VERSION = 1
MAGIC = b"STREAMPERCEPTRON"
HEADER = struct.Struct("<16sIIQ")  # magic, version, CRC-32C of the body, size of the body

KINDS: dict[str, type[LinearModel]] = {"perceptron": Perceptron, "auto": AutoPerceptron}
RULES: dict[str, Any] = {
    "rosenblatt": rules.Rosenblatt,
    "reflection": rules.Reflection,
    "pa": rules.PassiveAggressive,
    "arow": rules.AROW,
}

StatePath = str | os.PathLike[str]


def save(model: LinearModel, path: StatePath) -> None:
    """Writes the model to a file, which is replaced atomically."""
    with writer_lock(Path(path)):
        write_atomically(Path(path), pack({"model": dump_model(model)}))


def load(path: StatePath) -> LinearModel:
    """The model in a state file, even while a trainer writes it, or in a group's state topic."""
    if str(path).startswith("kafka://"):
        from stream_perceptron.connectors._kafka.settings import KafkaOptions
        from stream_perceptron.connectors._stores.follower import read_state

        return restore_model(read_state(path, KafkaOptions()), str(path))
    return restore_model(read(path), str(path))


def pack(state: Mapping[str, Any]) -> bytearray:
    packed = bytearray(HEADER.size)
    try:
        msgspec.msgpack.Encoder(enc_hook=plain).encode_into(state, packed, HEADER.size)
    except (TypeError, OverflowError, UnicodeError) as error:
        raise StateError(f"cannot save the state: {error}") from None
    with memoryview(packed)[HEADER.size :] as body:
        header = HEADER.pack(MAGIC, FORMAT_VERSION, crc32c(body), len(body))
    packed[: HEADER.size] = header
    return packed


def unpack(packed: bytes, name: str) -> dict[str, Any]:
    if not packed.startswith(MAGIC) or len(packed) < HEADER.size:
        raise StateError(f"{name} is not a stream-perceptron state, or is damaged")
    _, version, checksum, size = HEADER.unpack_from(packed)
    if version > FORMAT_VERSION:
        raise StateError(
            f"{name} has format {version}, newer than this release's {FORMAT_VERSION}: upgrade"
        )
    body = memoryview(packed)[HEADER.size :]
    if version < 1 or size != len(body) or checksum != crc32c(body):
        raise StateError(f"{name} is damaged: its checksum does not match")
    with reading(name):
        return msgspec.msgpack.decode(body, type=dict[str, Any])


def read(path: StatePath) -> dict[str, Any]:
    try:
        with open(path, "rb", buffering=0) as file:
            # A huge file of another kind is refused unread.
            is_ours = file.read(len(MAGIC)) == MAGIC
            file.seek(0)
            state = unpack(file.read() if is_ours else b"", str(path))
    except OSError as error:
        raise StateError(f"cannot read the state {path}: {error.strerror}") from None
    with reading(str(path)):
        layout.check(state)
    return state


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Names the state in any error from contents that passed the checksum but make no sense."""
    try:
        yield
    except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError) as error:
        raise StateError(f"{name} is damaged: {type(error).__name__}: {error!s:.200}") from None
    except RecursionError:
        raise StateError(f"{name} is damaged: it is nested too deep") from None


def dump_settings(model: LinearModel) -> dict[str, Any]:
    """The model's settings, in one spelling, so that equal settings compare equal."""
    if not isinstance(model, Perceptron | AutoPerceptron):
        raise StateError(f"only our own models can be saved, not a {type(model).__name__}")
    settings = model._settings()
    settings["kind"] = "auto" if isinstance(model, AutoPerceptron) else "perceptron"
    if isinstance(model, Perceptron):
        rule = model.rule or rules.Rosenblatt()
        name = next(name for name, kind in RULES.items() if isinstance(rule, kind))
        settings["rule"] = {"name": name, **dataclasses.asdict(rule)}
    if model.classes is not None:
        settings["classes"] = list(model.classes)
    for role in ("text", "categorical", "ignore"):
        settings[role] = sorted(set(field_names(settings[role]))) or None
    return settings


def build_model(settings: Mapping[str, Any]) -> LinearModel:
    """A fresh model, from what `dump_settings` gave."""
    arguments = dict(settings)
    if "rule" in arguments:
        rule = dict(arguments["rule"])
        arguments["rule"] = RULES[rule.pop("name")](**rule)
    for name, value in arguments.items():
        arguments[name] = tuple(value) if isinstance(value, list) else value
    return KINDS[arguments.pop("kind")](**arguments)


def dump_model(model: LinearModel) -> dict[str, Any]:
    settings = dump_settings(model)
    for label in model.labels:
        # MessagePack would write a tuple or a date, and give back something else.
        if type(label.item() if hasattr(label, "item") else label) not in (str, int, float, bool):
            raise StateError(f"cannot save the label {label!r}: use text, numbers or booleans")
    learned = model._dump()
    # A larger key is still the same feature, and is only shown as text.
    features = learned["features"]
    features["integer_keys"] = [key for key in features["integer_keys"] if -(2**63) <= key < 2**64]
    return {"settings": settings, "learned": learned}


def restore_model(state: Mapping[str, Any], name: str) -> LinearModel:
    with reading(name):
        model = build_model(state["model"]["settings"])
        model._restore(state["model"]["learned"])
    return model


def check_same(saved: Mapping[str, Any], given: Mapping[str, Any], name: str) -> None:
    for key in sorted(given, key=lambda key: key != "kind"):
        if saved.get(key) != given[key]:
            raise StateError(
                f"{name} was made with {key} = {saved.get(key)!r}, which conflicts with "
                f"{given[key]!r}"
            )


@contextlib.contextmanager
def writer_lock(path: Path) -> Iterator[None]:
    """Held by the one process that may write the state. The system frees it after a crash."""
    import filelock

    if not path.parent.is_dir():
        raise StateError(f"cannot write the state {path}: its folder does not exist")
    if path.exists() and not path.is_file():  # a rename would replace a device or a pipe
        raise StateError(f"cannot write the state {path}: it is not a regular file")
    lock = filelock.FileLock(f"{path.resolve()}.lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StateError(f"{path} is in use: another trainer is writing it") from None
    except OSError as error:
        raise StateError(f"cannot write the state {path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, packed: bytes | bytearray) -> None:
    """Needs the writer's lock, which is why the draft can have a fixed name."""
    target = path.resolve()
    draft = target.with_name(target.name + ".tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        if os.name == "posix":  # the rename is durable only once its folder is
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise StateError(f"cannot write the state {path}: {error.strerror}") from None
