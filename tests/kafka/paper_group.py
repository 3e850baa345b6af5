"""A group's own code on two lists in place of its topics, one step at a time."""

from collections import Counter
from types import SimpleNamespace

from stream_perceptron._budget import Budget
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.group import GroupSettings
from stream_perceptron._state.input import InputSettings
from stream_perceptron._state.model import dump_model, overwrite_model, restore_model
from stream_perceptron.connectors._kafka.group.ledger import Ledger
from stream_perceptron.connectors._kafka.group.mixer import mix_records
from stream_perceptron.connectors._kafka.group.records import NamedValues, ValueWriter
from stream_perceptron.connectors._kafka.group.rounds import round_size
from stream_perceptron.connectors._kafka.group.shards import OwnedShards

MOST_BYTES = 10**6


class PaperGroup:
    def __init__(self, model):
        self.topics = {"state": [], "rounds": []}
        self.ledger = Ledger(NamedValues("state"), NamedValues("rounds"))
        self.replace_mixer()
        settings = GroupSettings(dump_model(model), InputSettings(), Budget(), [])
        self.commit(self.mixer.plain("settings/first", settings))
        self.mix()

    def commit(self, records):
        """Returns their size."""
        for topic, key, value in records:
            self.topics[topic].append((key, value))
            getattr(self.ledger, topic).take(key, value)
        return sum(len(value or b"") for _, _, value in records)

    def replace_mixer(self):
        self.mixer = ValueWriter("state", self.ledger.state.chunk_counts, MOST_BYTES)

    def mix(self):
        return self.commit(mix_records(self.ledger, self.mixer, "rounds"))

    def model(self):
        return restore_model(self.ledger.common_versions()[0].load(), "the mix")

    def learn_backlogs(self, backlogs, first_rounds=None):
        """Each has a worker. `first_rounds` are the rounds at which they arrive."""
        workers = [PaperWorker(self, number) for number in range(len(backlogs))]
        left, number = list(backlogs), 0
        while any(left):
            size = round_size(self.ledger.summary().totals.get("labelled", 0))
            for index, worker in enumerate(workers):
                if left[index] and (first_rounds is None or number >= first_rounds[index]):
                    worker.follow()
                    worker.learn(left[index][:size])
                    left[index] = left[index][size:]
            self.mix()
            number += 1
        return self.model()


class PaperWorker:
    def __init__(self, group, *partitions):
        writer = ValueWriter("rounds", group.ledger.rounds.chunk_counts, MOST_BYTES)
        self.group, self.partitions = group, partitions
        self.owned = OwnedShards([("t", number) for number in partitions], group.ledger, writer)
        self.model = restore_model(self.owned.version.load(), "the worker's")

    def learn(self, samples):
        """Commits a round, and returns its size."""
        for x, y in samples:
            self.model.learn_one(x, y)
        positions = {f"kafka:t:{number}": {} for number in self.partitions}
        run = SimpleNamespace(positions=positions, waiting=None)
        checkpoint = Checkpoint(model=dump_model(self.model, with_local=False), run=run)
        staged = self.owned.stage(checkpoint, Counter(labelled=len(samples)), 1, learns=True)
        size = self.group.commit(self.owned.records(staged))
        self.owned.note_committed(staged)
        return size

    def follow(self):
        if self.owned.follow(Ledger(self.group.ledger.state)):
            overwrite_model(self.model, self.owned.version.load())
