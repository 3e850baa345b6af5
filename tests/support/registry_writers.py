"""Confluent's own serializers, as functions from a value to a framed record."""

import json
import tempfile
import uuid
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def new_name():
    return f"subject-{uuid.uuid4().hex[:12]}"


def _writer(serializer, topic, field=MessageField.VALUE):
    context = SerializationContext(topic or new_name(), field)
    return lambda value: serializer(value, context)


def register(registry, text, kind="AVRO", references=()):
    """The prefix of its records, and its subject."""
    subject = new_name()
    schema_id = registry.client().register_schema(subject, Schema(text, kind, list(references)))
    return b"\0" + schema_id.to_bytes(4), subject


def reference(registry, name, text, kind="AVRO", references=()):
    return SchemaReference(name, register(registry, text, kind, references)[1], 1)


def avro_record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro_writer(registry, schema, topic=None, references=(), field=MessageField.VALUE):
    given = Schema(json.dumps(schema), "AVRO", list(references))
    return _writer(AvroSerializer(registry.client(), given, conf=dict(BY_TOPIC)), topic, field)


def json_writer(registry, schema, topic=None):
    text = json.dumps({"$schema": "http://json-schema.org/draft-07/schema#"} | schema)
    return _writer(JSONSerializer(text, registry.client(), conf=dict(BY_TOPIC)), topic)


def protobuf_writer(registry, topic=None):
    """Takes messages of one class, which the first one decides."""
    writers = []

    def write(message):
        if not writers:
            serializer = ProtobufSerializer(type(message), registry.client(), dict(BY_TOPIC))
            writers.append(_writer(serializer, topic))
        return writers[0](message)

    return write


def message_class(name, sources):
    """Compiles the sources, which are by file name. The last one has the message."""
    with tempfile.TemporaryDirectory() as folder:
        for file, text in sources.items():
            Path(folder, file).write_text(text)
        well_known = Path(protoc.__file__).with_name("_proto")
        output = Path(folder, "compiled")
        arguments = [f"-I{folder}", f"-I{well_known}", "--include_imports", f"-o{output}", file]
        assert protoc.main(["protoc", *arguments]) == 0
        compiled = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in compiled.file:
        pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
