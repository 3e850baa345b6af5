# Picks the records that are events, and takes out their label, id, weight and time.

import logging

cimport cython
from cpython.dict cimport PyDict_DelItem, PyDict_GetItem
from cpython.ref cimport PyObject

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import option

from .envelopes import Envelope
from .fields import VALUE, is_beside_the_value, values_by_field
from .times import compact_date, not_a_time, since_1970, to_seconds

cdef object ABSENT = object()
cdef object log = logging.getLogger("stream_perceptron")


@cython.final
cdef class Path:
    """A name with dots, which leads into nested objects.

    At each level, a key that spells out the whole rest of the name wins.
    """

    cdef readonly str name
    cdef list steps  # for each dot in the name, the key before the dot and the Path after it

    def __cinit__(self, str name not None):
        self.name, self.steps = name, []
        if "." in name:
            head, _, tail = name.partition(".")
            rest = Path(tail)
            self.steps = [(head, rest)] + [(f"{head}.{key}", after) for key, after in rest.steps]

    cpdef object find(self, dict document, object default):
        cdef PyObject* found = PyDict_GetItem(document, self.name)
        if found != NULL:
            return <object>found
        for key, rest in self.steps:
            inner = document.get(key)
            if type(inner) is dict:
                value = (<Path>rest).find(inner, ABSENT)
                if value is not ABSENT:
                    return value
            elif inner is None and key in document:
                return None  # a null on the way
        return default

    cpdef object take(self, dict document, object default):
        """Removes the value, and any object that held nothing else."""
        cdef PyObject* found = PyDict_GetItem(document, self.name)
        if found != NULL:
            value = <object>found
            PyDict_DelItem(document, self.name)
            return value
        for key, rest in self.steps:
            inner = document.get(key)
            if type(inner) is dict:
                value = (<Path>rest).take(inner, ABSENT)
                if value is not ABSENT:
                    if not inner:
                        del document[key]
                    return value
        return default


@cython.final
cdef class Locator:
    """Where one part of an event is found."""

    cdef Path in_event, in_value

    def __cinit__(self, str name not None):
        self.in_event = Path(name)
        self.in_value = Path(name.removeprefix(VALUE)) if name.startswith(VALUE) else None

    cdef object find(self, dict features, dict document, dict beside):
        """The field's value, which stays where it is, or None."""
        value = self.in_event.find(features, ABSENT)
        if value is not ABSENT:
            return value
        if self.in_value is not None:
            return self.in_value.find(document, None)
        return None if beside is None else beside.get(self.in_event.name)


@cython.final
cdef class Condition:
    """One field of `--where`. A record may have a wanted value as text, number or boolean."""

    cdef Locator field
    cdef set wanted

    def __cinit__(self, str name not None, set texts not None):
        self.field, self.wanted = Locator(name), set(texts)
        for text in texts:
            if text.lower() in ("true", "false"):
                self.wanted |= {text.lower() == "true", text.lower()}
            elif not text:
                self.wanted.add(None)
            elif text.removeprefix("-").replace(".", "", 1).isdecimal():
                self.wanted.add(float(text) if "." in text else int(text))

    cdef bint is_met(self, dict features, dict document, dict beside) except -1:
        value = self.field.find(features, document, beside)
        if type(value) is str:
            return (<str>value).strip() in self.wanted
        return (value is None or isinstance(value, (int, float))) and value in self.wanted


cdef inline bint meets(list conditions, dict features, dict document, dict beside) except -1:
    cdef Condition condition
    for condition in conditions:
        if not condition.is_met(features, document, beside):
            return False
    return True


cdef inline bint is_blank(object value) except -1:
    return value is None or (type(value) is str and not value)


cdef bint is_outside(str name) except -1:
    return name.startswith(VALUE) or is_beside_the_value(name)


cdef inline object take(Locator field, dict features, dict document, dict beside):
    if field is None:
        return None
    value = field.in_event.take(features, ABSENT)
    if value is not ABSENT:
        return value
    if field.in_value is not None:
        return field.in_value.take(document, None)
    return None if beside is None else beside.get(field.in_event.name)


@cython.final
cdef class Extractor:
    """A document is a decoded record. The methods use it up: what is left are the features.

    `unwrap` is the path of the event in the document. With a `?` at its end, a document that
    lacks the path is itself the event. `where` has conditions, as "FIELD=A,B", and `patterns` the
    patterns of `--datetime`, by field. An entity's field outside the event is moved into it.
    """

    cdef object fields, transform, envelope
    cdef Locator label, id, weight, time, compare
    cdef list outer_conditions, inner_conditions  # checked before the envelope is opened, and after
    cdef list entities  # those of them that lie outside the event
    cdef str time_pattern
    cdef bint has_met_a_count  # a time since 1970, after which no number is taken for a date
    cdef bint needs_id, needs_time
    cdef bint has_warned_of_labels
    cdef bint may_have_envelope  # if not, only Debezium's marks in a flat record need `envelope`
    cdef readonly tuple names  # of every field that is looked for
    cdef readonly tuple part_names  # of the label, weight, id, time and compared answer, or None
    cdef readonly bint is_flat  # whether all the work is to take out `part_names`, at the top level
    cdef readonly bint checks_parts  # whether `finish` has work to do on a flat event

    def __cinit__(self, fields, unwrap=None, transform=None, bint needs_id=False,
                  bint needs_time=False, where=None, patterns=None, entities=(),
                  bint is_legacy=False):
        places = {role: Locator(name) for role, name in fields.by_role().items()}
        self.label, self.id = places.get("label"), places.get("id")
        self.weight, self.time = places.get("weight"), places.get("time")
        self.compare = places.get("compare")
        wanted = values_by_field(where or ())
        self.outer_conditions, self.inner_conditions = [], []
        for name, texts in wanted.items():
            is_outer = unwrap is None or is_outside(name)
            conditions = self.outer_conditions if is_outer else self.inner_conditions
            conditions.append(Condition(name, texts))
        outside = [name for name in entities or () if is_outside(name)]
        self.entities = [Locator(name) for name in outside]
        self.names = tuple(dict.fromkeys([*fields.by_role().values(), *wanted, *outside]))
        self.part_names = fields.label, fields.weight, fields.id, fields.time, fields.compare
        self.fields, self.transform = fields, transform
        self.time_pattern = (patterns or {}).get(fields.time)
        self.needs_id, self.needs_time = needs_id, needs_time
        self.envelope = Envelope(unwrap, old_reading=is_legacy)
        has_paths = any(["." in name or name.startswith("@") for name in self.names])
        self.may_have_envelope = has_paths or unwrap is not None
        self.checks_parts = needs_id or fields.id is not None or fields.time is not None
        self.is_flat = not (self.may_have_envelope or transform is not None or wanted)

    def split(self, dict document not None):
        """The event of a question, which may come with or without its envelope."""
        cdef Event event = self.take_apart(document, None, is_question=True)
        if event is None:
            cause = f"{self.envelope.name!r} is null" if self.envelope.name else "it is a deletion"
            raise BadEvent(f"there is no event: {cause}")
        if self.transform is not None:
            event.features = self.transform.apply(event.features)
            if event.features is None:
                raise BadEvent(f"the transform {self.transform.name} skips this event")
        return event

    cpdef Event extract(self, dict document, dict beside=None):
        """The event for the loop, or None to skip it. Its time is in seconds if that is needed.

        `beside` has what the record's key and headers hold, by the names of those fields.
        """
        cdef Event event = self.take_apart(document, beside, is_question=False)
        if event is None:
            return None
        if event.is_update and self.label is not None and self.id is None:
            self.envelope.warn_of_updates()
        return self.finish(event)

    cpdef Event finish(self, Event event):
        """The rest of `extract`, for an event whose parts are apart already."""
        if self.needs_time and event.time is not None:
            event.time = self.seconds(event.time)
        # Only a join needs an id: without one, the record's number stands in.
        if event.id is not None or self.needs_id:
            if type(event.id) not in (str, int, float) or event.id == "":
                raise BadEvent(f"the record has no usable {self.fields.id!r}", "id")
        if self.transform is not None:
            event.features = self.transform.apply(event.features)
            if event.features is None:
                return None
        return event

    cpdef object seconds(self, object time):
        """The time field's value in seconds since 1970. Raises BadEvent."""
        cdef bint is_number = type(time) is int or type(time) is float
        try:
            if is_number and self.time_pattern is None and not self.has_met_a_count:
                self.has_met_a_count = compact_date(time) is None
            if is_number and self.has_met_a_count:
                return since_1970(time)
            return to_seconds(time, self.time_pattern)
        except (ValueError, TypeError, OverflowError):
            raise BadEvent(not_a_time(self.fields.time, time, self.time_pattern)) from None

    cpdef dict features_of(self, dict document):
        """A flat document without the fields of `part_names`."""
        cdef Locator part
        for part in (self.label, self.weight, self.id, self.time, self.compare):
            take(part, document, document, None)
        return document

    def admits(self, dict document not None):
        """Whether `where` takes the record whose fields, from in and outside it, these are."""
        return meets(self.outer_conditions + self.inner_conditions, document, document, None)

    def find_outside(self, dict document not None):
        """The fields that are found from the top of the document, by name. Changes nothing."""
        cdef Locator field
        found = {}
        for field in map(Locator, self.names):
            if field.in_value is not None:
                value = field.in_value.find(document, ABSENT)
                if value is not ABSENT:
                    found[field.in_event.name] = value
        return found

    cdef bint takes(self, list conditions, dict features, dict document, dict beside) except -1:
        """Whether the record meets the conditions, or is a late label, which lacks their fields."""
        cdef Condition condition
        if meets(conditions, features, document, beside):
            return True
        if not self.needs_id or self.label is None:
            return False
        if is_blank(self.label.find(features, document, beside)):
            return False
        for condition in conditions:
            if not is_blank(condition.field.find(features, document, beside)):
                return False
        for name, value in features.items():
            if name not in self.part_names and not is_blank(value):
                self.warn_of_labels()  # with other fields, the record may as well be an event
                return False
        return True

    cdef int warn_of_labels(self) except -1:
        if not self.has_warned_of_labels:
            self.has_warned_of_labels = True
            log.warning(
                "%s skips records that have a label and lack its field: if they are late labels, "
                "give them that field, or a %s", option("where"), option("label_source"),
            )
        return 0

    cdef Event take_apart(self, dict document, dict beside, bint is_question):
        cdef Locator entity
        cdef dict features = document
        cdef bint is_update = False
        if not (is_question or self.takes(self.outer_conditions, document, document, beside)):
            return None
        if self.may_have_envelope or "__deleted" in document or "__op" in document:
            features, is_update = self.envelope.open(document, is_question)
            if features is None:
                return None
        if not (is_question or self.takes(self.inner_conditions, features, document, beside)):
            return None
        for entity in self.entities:
            features[entity.in_event.name] = take(entity, features, document, beside)
        cdef Event event = new_event(
            features,
            take(self.label, features, document, beside),
            take(self.weight, features, document, beside),
        )
        event.id = take(self.id, features, document, beside)
        event.time = take(self.time, features, document, beside)
        event.compared = take(self.compare, features, document, beside)
        event.is_update = is_update
        return event
