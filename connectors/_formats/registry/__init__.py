"""Records that name their schema in a Schema Registry: Avro, Protobuf and JSON Schema."""

from .registry import Registry, is_framed, with_header_ids

__all__ = ["Registry", "is_framed", "with_header_ids"]
