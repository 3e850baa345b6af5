"""The loop that a river user would write for a topic. Prints the events and the error."""

import json
import sys

from kafka import KafkaConsumer, TopicPartition
from prometheus_client import Counter, start_http_server
from river import linear_model

address, topic, wanted = sys.argv[1:]
events_total, mistakes_total = Counter("events", "Events."), Counter("mistakes", "Mistakes.")
start_http_server(0, "127.0.0.1")
consumer = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest")
consumer.assign([TopicPartition(topic, 0)])

model = linear_model.Perceptron()
events = mistakes = 0
while events < int(wanted):
    for records in consumer.poll(timeout_ms=100).values():
        for record in records:
            x = json.loads(record.value)
            y = x.pop("_label") > 0
            if model.predict_one(x) != y:
                mistakes += 1
                mistakes_total.inc()
            model.learn_one(x, y)
            events += 1
            events_total.inc()
print(events, 100 * mistakes / events)
