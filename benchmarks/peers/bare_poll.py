"""Polls a topic with kafka-python and does nothing else: the most that this client can give."""

import sys

from kafka import KafkaConsumer, TopicPartition

address, topic, wanted = sys.argv[1:]
consumer = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest")
consumer.assign([TopicPartition(topic, 0)])
events = 0
while events < int(wanted):
    events += sum(map(len, consumer.poll(timeout_ms=100).values()))
print(events, "nan")
