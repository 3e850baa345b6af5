"""The shards that a worker owns until the next rebalance, and the records that commit them."""

from collections import Counter
from typing import NamedTuple

from stream_perceptron._core.scoring import sum_rankings
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.envelope import pack, unpack
from stream_perceptron._state.group import PublishedModel, Shard, Summary
from stream_perceptron.connectors._kafka.clients.interface import Partition
from stream_perceptron.connectors._kafka.source import stream_of

from .ledger import Ledger, ranking_of, shard_of, totals_of
from .mixing import ModelVersion
from .records import Record, ValueWriter


class StagedCommit(NamedTuple):
    """A commit, copied out of the run and not yet compressed."""

    shards: dict[str, Shard]
    packed_shards: dict[str, bytearray]
    packed_entities: dict[str, bytearray]  # by shard
    packed_model: bytearray | None
    learned_from: Counter[str]
    counts: Counter[str]


class OwnedShards:
    """Only its owner writes a shard. A worker's counts and model go under its first shard."""

    def __init__(self, partitions: list[Partition], ledger: Ledger, writer: ValueWriter) -> None:
        """`ledger` has both topics, read past every commit of earlier owners."""
        self.writer, self._prefix, self._name = writer, ledger.prefix, ledger.name
        self._partitions: dict[str, list[Partition]] = {}
        for partition in partitions:
            shard = shard_of(partition, ledger.settings().input)
            self._partitions.setdefault(shard, []).append(partition)
        self._first_shard = next(iter(self._partitions), "")
        all_shards = ledger.shards()
        self.shards = {name: all_shards.get(name, Shard()) for name in self._partitions}
        # Our next commit replaces the models under our shards, so we start from their mix.
        inherited = [v for name, v in ledger.workers_versions().items() if name in self.shards]
        self.version = ledger.mixed([*ledger.common_versions(), *inherited])
        self.summary, self._settings = ledger.summary(), ledger.changed_settings()
        self._mixed_totals, self.ranking = totals_of(all_shards), ranking_of(all_shards)
        if self.summary and _covers(self.summary, all_shards):  # the summary is at least as new
            self._mixed_totals, self.ranking = Counter(self.summary.totals), self.summary.ranking
        # What our commits have counted and no mix has yet, by the number of the commit.
        self._unmixed: dict[int, Counter[str]] = {}

    def totals(self) -> Counter[str]:
        totals = self._mixed_totals.copy()
        for counts in self._unmixed.values():
            totals.update(counts)
        return totals

    def stage(
        self, checkpoint: Checkpoint, counts: Counter[str], mix_within: float | None, learns: bool
    ) -> StagedCommit:
        run, shards = checkpoint.run, {}
        assert run is not None
        for name, shard in self.shards.items():
            shard_counts, ranking = shard.counts, shard.ranking
            if name == self._first_shard:
                shard_counts = dict(Counter(shard_counts) + counts)
                ranking = sum_rankings([ranking, checkpoint.new_ranking])
            shards[name] = Shard(
                counts=shard_counts,
                positions=[(*p, run.positions[stream_of(p)]) for p in self._partitions[name]],
                waiting=run.waiting and run.waiting.of_partition(int(name)),
                commits=shard.commits + 1,
                mix_within=mix_within,
                ranking=ranking,
            )
        learned_from, model = self.version.learned_from, None
        if learns and counts["labelled"]:
            learned_from = learned_from | Counter(
                {self._first_shard: shards[self._first_shard].counts["labelled"]}
            )
            model = pack(PublishedModel(dict(learned_from), checkpoint.model))
        packed = {name: pack(shard) for name, shard in shards.items()}
        entities = {}
        if checkpoint.entities is not None:
            entities = {name: pack(checkpoint.entities.of_partition(int(name))) for name in shards}
        return StagedCommit(shards, packed, entities, model, learned_from, counts)

    def records(self, staged: StagedCommit) -> list[Record]:
        """The model comes first: a reader that has only part of a commit must not see
        positions that are ahead of the model.
        """
        records, models = [], f"{self._prefix}model/"
        if staged.packed_model is not None:
            records += self.writer.patched(
                models + self._first_shard, staged.packed_model, staged.learned_from
            )
            for name in self.shards.keys() - {self._first_shard}:
                records += self.writer.delete(models + name)
        for name, packed in staged.packed_entities.items():
            records += self.writer.patched(f"{self._prefix}entities/{name}", packed)
        for name, packed in staged.packed_shards.items():
            records += self.writer.compressed(f"{self._prefix}shard/{name}", packed)
        return records

    def note_committed(self, staged: StagedCommit) -> None:
        self.shards = staged.shards
        self._unmixed[staged.shards[self._first_shard].commits] = staged.counts
        if (packed := staged.packed_model) is not None:
            name = self._name
            self.version = ModelVersion(
                staged.learned_from, lambda: unpack(packed, name, PublishedModel).model
            )

    def is_covered_by(self, summary: Summary | None) -> bool:
        """Whether the mix that `summary` announces has all of our commits in it."""
        return summary is not None and _covers(summary, self.shards)

    def follow(self, ledger: Ledger) -> bool:
        """Takes on the latest mix, and returns whether the model changed.

        A mix that came too late to have our last round in it is mixed with that round here.
        """
        summary, before = ledger.summary(), self.version
        if summary is not None and summary is not self.summary:
            self.summary, self._mixed_totals = summary, Counter(summary.totals)
            self.ranking = summary.ranking
            covered = summary.commits.get(self._first_shard, 0)
            self._unmixed = {n: counts for n, counts in self._unmixed.items() if n > covered}
            self.version = ledger.mixed([before, *ledger.common_versions()])
        settings, self._settings = self._settings, ledger.changed_settings()
        return self.version is not before or self._settings is not settings


def _covers(summary: Summary, shards: dict[str, Shard]) -> bool:
    return all(summary.commits.get(name, 0) >= shard.commits for name, shard in shards.items())
