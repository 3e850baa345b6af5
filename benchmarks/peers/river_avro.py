"""The loop that a river user would write for an Avro topic. Prints the events and the error."""

import io
import json
import sys

import fastavro
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from river import linear_model

address, topic, wanted, url, reader = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
context = SerializationContext(topic, MessageField.VALUE)
deserializer = AvroDeserializer(registry, conf={"subject.name.strategy.type": "TOPIC"})
schemas = {}


def with_confluent(value):
    return deserializer(value, context)


def with_fastavro(value):
    schema_id = int.from_bytes(value[1:5])
    if schema_id not in schemas:
        text = registry.get_schema(schema_id).schema_str
        schemas[schema_id] = fastavro.parse_schema(json.loads(text))
    return fastavro.schemaless_reader(io.BytesIO(value[5:]), schemas[schema_id])


decode = {"confluent": with_confluent, "fastavro": with_fastavro}[reader]
consumer = Consumer(
    {"bootstrap.servers": address, "group.id": "unused", "enable.auto.commit": False}
)
consumer.assign([TopicPartition(topic, 0, 0)])

model = linear_model.Perceptron()
events = mistakes = 0
while events < int(wanted):
    if (message := consumer.poll(1)) is None:
        continue
    x = decode(message.value())
    y = x.pop("_label") > 0
    mistakes += model.predict_one(x) != y
    model.learn_one(x, y)
    events += 1
consumer.close()
print(events, 100 * mistakes / events)
