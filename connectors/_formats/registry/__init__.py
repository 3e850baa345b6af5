"""Records that name their schema in a Schema Registry: Avro, Protobuf and JSON Schema."""

from .registry import Registry, is_framed

__all__ = ["Registry", "is_framed"]
