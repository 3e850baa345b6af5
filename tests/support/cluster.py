"""Three real brokers and a controller, on loopback."""

from pathlib import Path
from typing import Self

from confluent_kafka import ElectionType, TopicPartition

from .cluster_node import Node, new_cluster_id
from .cluster_topics import TIMEOUT, Topics
from .programs import free_port, wait_until


class ThreeBrokers(Topics):
    replicas = 3

    def __init__(self, directory: Path):
        addresses = [f"127.0.0.1:{free_port()}" for _ in range(4)]

        def node(number: int, role: str, listener: str) -> Node:
            return Node(
                directory / str(number),
                "cluster.properties",
                node=number,
                role=role,
                listener=listener,
                address=addresses[number],
                controller_address=addresses[0],
            )

        self.controller = node(0, "controller", "CONTROLLER")
        self.brokers = {number: node(number, "broker", "PLAINTEXT") for number in (1, 2, 3)}
        self.nodes = [self.controller, *self.brokers.values()]
        self.address = ",".join(addresses[1:])

    def __enter__(self) -> Self:
        cluster_id = new_cluster_id()
        try:
            for node in self.nodes:
                node.format(cluster_id)
            self.heal()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()

    def heal(self) -> None:
        """Starts and wakes what is down, and returns once every replica has caught up."""
        for node in self.nodes:
            node.wake()
            node.launch()
        for node in self.nodes:
            node.wait_until_started()
        admin = self.admin()

        def all_in_sync() -> bool:
            found = admin.list_topics(timeout=TIMEOUT)
            partitions = [p for topic in found.topics.values() for p in topic.partitions.values()]
            return len(found.brokers) == 3 and all(
                len(p.isrs) == len(p.replicas) for p in partitions
            )

        wait_until(all_in_sync, 2 * TIMEOUT)

    def leader(self, topic: str, partition: int = 0) -> Node:
        return self.brokers[self.partitions(topic)[partition].leader]

    def elect_uncleanly(self, topic: str, broker: int) -> None:
        """Makes a replica that is behind the leader of partition 0, once its leader is dead."""

        def elected() -> bool:
            admin = self.admin()
            admin.elect_leaders(ElectionType.UNCLEAN, [TopicPartition(topic, 0)]).result(TIMEOUT)
            return self.partitions(topic)[0].leader == broker

        wait_until(elected, TIMEOUT)
        self.wait_for_leaders(topic, 1)
