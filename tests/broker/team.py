"""The workers of a group, as real processes."""

import contextlib
import threading

from tests.support.cli import Service
from tests.support.programs import wait_until


class Team(contextlib.ExitStack):
    """A new topic of six partitions, and the workers of a group of the same name."""

    def __init__(self, broker, topic=None):
        super().__init__()
        self.topic = broker.create_topic(topic, partitions=6)
        self.state = broker.url(f"{self.topic}-state")
        self.options = (broker.url(self.topic), "--label", "y", "--group", self.topic)

    def hire(self, *options):
        command = ("learn", *self.options, *options, "--checkpoint-every", "0.3", "--summary", "-")
        return self.enter_context(Service(*command))

    def assemble(self, *options, size=3):
        workers = [self.hire(*options) for _ in range(size)]
        share = 6 * (1 + ("--label-source" in options)) // size
        shares = lambda: [worker.metric("assigned_partitions") for worker in workers]  # noqa: E731
        wait_until(lambda: shares() == [share] * size, 60)
        return workers


def total(workers, name):
    return sum(worker.metric(name) or 0 for worker in workers)


@contextlib.contextmanager
def trickling(produce):
    """Calls `produce` with one slice after another, and yields how far it has got."""
    done, sent = threading.Event(), [0]

    def trickle():
        while not done.wait(0.2):
            produce(slice(sent[0], sent[0] + 150))
            sent[0] += 150

    thread = threading.Thread(target=trickle)
    thread.start()
    try:
        yield sent
    finally:
        done.set()
        thread.join()


def mixer_of(workers):
    (mixer,) = wait_until(lambda: [worker for worker in workers if worker.metric("mixer")])
    return mixer
