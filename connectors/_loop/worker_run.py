"""The run of one worker in a group, whose totals, budget and positions are the group's."""

from collections import Counter
from dataclasses import replace

from stream_perceptron._core.scoring import Ranking, final_counts, sum_rankings
from stream_perceptron._predictor import Predictor
from stream_perceptron._state.checkpoint import Checkpoint, GroupState, Totals
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._state.model import SavedModel, dump_model
from stream_perceptron.connectors._batch import EventBatch

from .bookmarks import Bookmarks
from .report import lifetime_ranking
from .run import OnRejection, Run


class WorkerRun(Run):
    """The tally counts only this worker's events. `restore` must be called before all else."""

    _group: GroupState

    def take(self, batch: EventBatch, on_rejection: OnRejection) -> int:
        if self._trainer.entities is not None:  # each goes with its partition, in a takeover
            self._trainer.entities.partition = batch.records.partition
        return super().take(batch, on_rejection)

    def predictor(self) -> Predictor:
        if self._trainer.entities is None:
            return super().predictor()
        refusal = (
            "a worker has only its own partitions' entities: ask `serve`, on the group's state"
        )
        return Predictor(self._trainer, self._extractor, self._lock, refusal)

    def this_pass(self) -> Totals:
        # This worker's own share of the records may have had no labels.
        return super().this_pass()._replace(labelled=self._group.totals["labelled"])

    def restore(self, checkpoint: Checkpoint) -> None:
        group = checkpoint.group
        assert group is not None
        with self._changing():
            if group.has_new_model:
                self._restore_model(checkpoint)
            self._group, self._budget = group, group.budget
            if group.allowed_mistakes is not None:
                self._halt_after(group.allowed_mistakes)
            if (assignment := group.assignment) is not None:
                self._bookmarks = Bookmarks(assignment.positions)
                if self._joiner is not None:
                    self._joiner.restore(assignment.waiting, assignment.shards)
                if (entities := self._trainer.entities) is not None:
                    with refusing_damage(checkpoint.name):
                        entities.restore(assignment.entities)
                    self._evicted_before = entities.evicted
                self._mark_as_saved()

    def _halt_after(self, mistakes: int) -> None:
        """The worker then commits, and looks at how much of the budget the others have spent."""
        self._tally.budget.set(self._tally.budget.charged + mistakes, None)
        self._tally.budget.spent = mistakes == 0
        self._trainer.stops_when_spent = mistakes > 0 or self._budget.on_budget == "stop"

    def _checkpoint(self, stopped: str | None, before_last_line: bytes | None) -> Checkpoint:
        new = sum_rankings([self._tally.packed_ranking()], minus=self._ranking_when_saved)
        return replace(super()._checkpoint(stopped, before_last_line), new_ranking=new)

    def _dump_model(self) -> SavedModel:
        return dump_model(self._trainer.model, with_local=False)

    def _mark_as_saved(self) -> None:
        super()._mark_as_saved()
        self._ranking_when_saved = self._tally.packed_ranking()

    def own_counts(self) -> Counter[str]:
        return self._group.committed

    def _lifetime_counts(self) -> Counter[str]:
        return self._group.totals

    def _lifetime_ranking(self, prefix: str = "") -> Ranking:
        return lifetime_ranking(self._tally, self._group, prefix)

    def _budget_left(self, limit: int) -> int:
        return max(limit - final_counts(self._group.totals)["charged"], 0)
