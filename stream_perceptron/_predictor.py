"""Answers questions from a model that another thread may be teaching."""

import contextlib
import heapq
import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from ._core.scoring import Trainer, class_name
from ._entities.sentences import in_words
from ._errors import BadEvent
from ._events.event import Event, Extractor
from ._model import LinearModel, internals
from ._model.settings import Settings

MAX_UNSEEN = 100  # fields named in one answer
LONGEST_VALUE = 40  # characters, in a reason
MAX_WORDS = 20  # of one text, in an explanation
CLASSES_WITH_REASONS, MAX_REASONS = 3, 4  # for an event under review

Document = dict[str, Any]
Answer = dict[str, Any]


class Weight(NamedTuple):
    name: str  # the feature's
    meaning: str  # the same for people, with a band as its range of values
    towards: str  # the class that a positive weight speaks for
    weight: float


class Predictor:
    """Learns nothing and counts nothing. The loop holds `lock` while the model changes.

    `refusal` is the reason why this process cannot answer events rightly, if there is one.
    """

    def __init__(
        self,
        trainer: Trainer,
        extractor: Extractor,
        lock: "threading.RLock",
        refusal: str | None = None,
    ) -> None:
        self._trainer, self._extractor, self._lock = trainer, extractor, lock
        self._refusal = refusal

    @property
    def model(self) -> Any:
        return self._trainer.model

    @property
    def can_explain(self) -> bool:
        return isinstance(self._trainer.model, LinearModel)

    @property
    def settings(self) -> Settings | None:
        """None for a classifier that is not ours."""
        return self.model._running if self.can_explain else None

    def predict(self, documents: list[Document]) -> list[Answer]:
        """A bad event raises BadEvent, whose message gives the event's place in the list."""
        return self._answer(documents, self._prediction)

    def explain(self, documents: list[Document]) -> list[Answer]:
        """As `predict`, with what each field adds to the score."""
        return self._answer(documents, self._explanation)

    def least_sure(self, waiting: list[tuple[Any, Document]], most: int) -> list[Answer]:
        """The events whose two likeliest classes are closest. `waiting` has the newest first.

        The model answers as it is now, so each label that it learns changes what it asks next.
        """
        answers = []
        for id_, x in reversed(waiting):
            # A change of settings may have made a waiting event unreadable.
            with self._lock, contextlib.suppress(BadEvent):
                answers.append({"id": id_, "event": x} | self._prediction(x, None))
        chosen = heapq.nsmallest(most, answers, key=_margin)
        for answer in chosen:
            with self._lock:
                names = _likeliest(answer)[:CLASSES_WITH_REASONS]
                x = answer["event"]
                answer["reasons"] = {name: self._reasons(x, name) for name in names}
            answer["event"] = {field: x[field] for field in x if self._was_sent(field)}
        return chosen

    def strongest_weights(self, top: int) -> list[Weight]:
        """With many classes only the positive ones, since most features speak against most."""
        with self._lock:
            by_class = strongest_weights(self.model, top, positive_only=len(self.model.labels) > 2)
            return [
                Weight(name, meaning_of(self.model, name), towards, weight)
                for towards, weights in by_class.items()
                for name, weight in weights.items()
                if weight
            ]

    def _answer(self, documents: list[Document], answer: Callable[..., Answer]) -> list[Answer]:
        if self._refusal is not None:
            raise BadEvent(self._refusal)
        answers = []
        # One lock for the whole list, so that one model answers all of it.
        with self._lock:
            for number, document in enumerate(documents, 1):
                try:
                    event = self._extractor.split(document)
                    id_ = number if event.id is None else event.id
                    answers.append({"id": id_} | answer(self._features(event), event.id))
                except BadEvent as error:
                    raise BadEvent(f"event {number}: {error}", error.reason) from None
        return answers

    def _features(self, event: Event) -> Any:
        """With those from the past of the event's entities."""
        if self._trainer.entities is None:
            return event.features
        seconds = None if event.time is None else self._extractor.seconds(event.time)
        return self._trainer.described(event.features, seconds)

    def _prediction(self, x: Any, id_: Any) -> Answer:
        answer = self._trainer.answer(x, id_)
        if self.can_explain:
            unseen = self.model._vectorizer.unseen_fields(x)
            answer["unseen_fields"] = list(filter(self._was_sent, unseen))[:MAX_UNSEEN]
        return answer

    def _was_sent(self, field: str) -> bool:
        """Whether the field is the event's own, and no feature from an entity's past."""
        entities = self._trainer.entities
        return entities is None or in_words(str(field), 0.0, entities.fields) is None

    def _explanation(self, x: Any, id_: Any) -> Answer:
        answer, labels = self._prediction(x, id_), self.model._labels()
        if len(labels) == 2:  # there is one score, towards the positive class
            index = 1
        elif answer["prediction"] is not None:
            index = labels.index(answer["prediction"])
        elif answer["probabilities"]:  # the model abstains
            index = self._index_of(_likeliest(answer)[0])
        else:  # the classes are declared, and no label has come
            index = 0
        effects = internals.effects_by_field(self.model, x, towards=index)
        return answer | {
            "towards": labels[index],
            "score": sum(one.effect for one in effects),
            "bias": sum(one.effect for one in effects if one.field is None),
            "contributions": [self._as_json(one) for one in effects if one.field is not None],
        }

    def _reasons(self, x: Any, name: str) -> list[str]:
        """The words and the fields of the event that speak most for the class."""
        index, has_two_classes = self._index_of(name), len(self.model._labels()) == 2
        # With two classes there is one score, and a negative effect speaks for the first class.
        sign = -1 if has_two_classes and index == 0 else 1
        effects: dict[str, float] = {}
        for one in internals.effects_by_field(self.model, x, towards=index):
            if one.words:
                effects |= {word: sign * effect for word, effect in one.words if _is_word(word)}
            elif one.field is not None:
                reason = self._in_words(one) or f"{one.field}: {str(one.value)[:LONGEST_VALUE]}"
                effects[reason] = sign * one.effect
        strongest = heapq.nlargest(MAX_REASONS, effects, key=effects.__getitem__)
        return [reason for reason in strongest if effects[reason] > 0]

    def _index_of(self, name: str) -> int:
        return self._trainer.tally.class_names().index(name)

    def _as_json(self, contribution: internals.Contribution) -> dict[str, Any]:
        field, value, effect, words = contribution
        shown = {"field": field, "value": value, "effect": effect}
        if words:
            shown["words"] = [{"word": word, "effect": own} for word, own in words[:MAX_WORDS]]
        if (meaning := self._in_words(contribution)) is not None:
            shown["meaning"] = meaning
        return shown

    def _in_words(self, contribution: internals.Contribution) -> str | None:
        """A sentence, if the contribution comes from the past of an entity."""
        field, value, entities = contribution.field, contribution.value, self._trainer.entities
        if entities is None or field is None or not isinstance(value, float):
            return None
        return in_words(field, value, entities.fields)


def _is_word(token: str) -> bool:
    """A punctuation mark, or the "t" of "don't", is no reason to show a reader."""
    return len(token) > 1 or not token.isascii()


def _likeliest(answer: Answer) -> list[str]:
    """The names of the classes, the likeliest first."""
    probabilities = answer["probabilities"]
    return sorted(probabilities, key=probabilities.get, reverse=True)


def _margin(answer: Answer) -> float:
    """By how much the likeliest class leads the next. A class that is not listed counts as 0."""
    first, second = heapq.nlargest(2, [*answer["probabilities"].values(), 0, 0])
    return float(first - second)


def meaning_of(model: LinearModel, feature: str) -> str:
    """The feature's name, or for a band such as `@3:amount` its range of values."""
    if (band := model._vectorizer.band_range(feature)) is None:
        return feature
    field, low, high = band
    if low is None or high is None:
        return f"{field} under {_shown(high)}" if low is None else f"{field} over {_shown(low)}"
    return f"{field} {_shown(low, high - low)} to {_shown(high, high - low)}"


def _shown(end: Any, width: float = math.inf) -> str:
    """To three digits, or to as many as tell the ends of a band of that width apart."""
    precision = min(abs(end) / 100, width / 10)
    if not 0 < precision < math.inf:
        return f"{end:g}"
    decimals = max(-math.floor(math.log10(precision)), 0)
    return f"{round(end, decimals):,.12g}"


def strongest_weights(
    model: LinearModel, top: int, positive_only: bool = False
) -> dict[str, dict[str, float]]:
    """Weights by feature for each class. Of two classes, only the positive one has weights."""
    labels = model._labels()
    if len(labels) == 2:
        labels = ["the positive side" if labels[1] is None else labels[1]]
    return {
        class_name(label): {str(name): weight for name, weight in weights.items()}
        for label, weights in zip(labels, model._strongest(top, positive_only), strict=True)
    }
