"""A state file as plain maps and lists, for tests that look into one or tamper with it."""

import msgspec

from stream_perceptron._state.envelope import HEADER, MAGIC, checksum_of
from stream_perceptron._state.migrations import FORMAT_VERSION


def body_of(packed):
    return msgspec.msgpack.decode(packed[HEADER.size :])


def read_body(path):
    return body_of(path.read_bytes())


def write_body(path, body, version=FORMAT_VERSION):
    """Takes the body encoded or not, and gives it a good checksum."""
    encoded = body if isinstance(body, bytes) else msgspec.msgpack.encode(body)
    header = HEADER.pack(MAGIC, version, checksum_of(encoded, version), len(encoded))
    path.write_bytes(header + encoded)
