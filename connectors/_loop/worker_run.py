"""The run of one worker in a group, whose totals, budget and positions are the group's."""

from collections import Counter
from dataclasses import replace

from stream_perceptron._core.scoring import Ranking, sum_rankings
from stream_perceptron._state.checkpoint import Checkpoint, GroupState, Totals
from stream_perceptron._state.model import SavedModel, dump_model

from .bookmarks import Bookmarks
from .report import lifetime_ranking
from .run import Run


class WorkerRun(Run):
    """The tally counts only this worker's events. `restore` must be called before all else."""

    _group: GroupState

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
                self._mark_as_saved()

    def _halt_after(self, mistakes: int) -> None:
        """The worker then commits, and looks at how much of the budget the others have spent."""
        self._tally.set_budget(self._tally.charged + mistakes, None)
        self._tally.spent = mistakes == 0
        self._trainer.stops_when_spent = mistakes > 0 or self._budget.on_budget == "stop"

    def _checkpoint(self, stopped: str | None, before_last_line: bytes | None) -> Checkpoint:
        new = sum_rankings([self._tally.packed_ranking()], minus=self._ranking_when_saved)
        return replace(super()._checkpoint(stopped, before_last_line), new_ranking=new)

    def _dump_model(self) -> SavedModel:
        return dump_model(self._trainer.model, with_local=False)

    def _mark_as_saved(self) -> None:
        super()._mark_as_saved()
        self._ranking_when_saved = self._tally.packed_ranking()

    def _own_counts(self) -> Counter[str]:
        return self._group.committed

    def _lifetime_counts(self) -> Counter[str]:
        return self._group.totals

    def _lifetime_ranking(self) -> Ranking:
        return lifetime_ranking(self._tally, self._group)

    def _budget_left(self, limit: int) -> int:
        return max(limit - self._group.totals["charged"], 0)
