# Takes the label, id, weight and time out of a decoded record. Nothing else does.

cimport cython
from cpython.dict cimport PyDict_DelItem, PyDict_GetItem
from cpython.ref cimport PyObject

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import option

from .envelopes import ConnectDecimals, is_connect
from .fields import VALUE
from .times import to_seconds

cdef object ABSENT = object()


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
    lacks the path is itself the event.
    """

    cdef object fields, transform, decimals
    cdef Locator label, id, weight, time
    cdef Path envelope
    cdef bint needs_id, needs_time, needs_envelope
    cdef readonly bint is_flat  # whether all the work is to take out top-level fields by name
    cdef readonly bint checks_parts  # whether `finish` has work to do on a flat event

    def __cinit__(self, fields, unwrap=None, transform=None, bint needs_id=False,
                  bint needs_time=False):
        names = fields.by_role()
        places = {role: Locator(name) for role, name in names.items()}
        self.label, self.id = places.get("label"), places.get("id")
        self.weight, self.time = places.get("weight"), places.get("time")
        self.fields, self.transform = fields, transform
        self.needs_id, self.needs_time = needs_id, needs_time
        if unwrap is not None:
            self.envelope = Path(unwrap.removesuffix("?"))
            self.needs_envelope = not unwrap.endswith("?")
        has_paths = any(["." in name or name.startswith("@") for name in names.values()])
        self.decimals = ConnectDecimals() if has_paths or unwrap is not None else None
        self.checks_parts = needs_id or fields.id is not None or fields.time is not None
        self.is_flat = self.decimals is None and transform is None

    def split(self, dict document not None):
        """The event of a question, which may come with or without its envelope."""
        cdef Event event = self.take_apart(document, None, False)
        if event is None:
            raise BadEvent(f"there is no event: {self.envelope.name!r} is null")
        if self.transform is not None:
            event.features = self.transform.apply(event.features)
            if event.features is None:
                raise BadEvent(f"the transform {self.transform.name} skips this event")
        return event

    cpdef Event extract(self, dict document, dict beside=None):
        """The event for the loop, or None to skip it. Its time is in seconds if that is needed.

        `beside` has what the record's key and headers hold, by the names of those fields.
        """
        cdef Event event = self.take_apart(document, beside, self.needs_envelope)
        return None if event is None else self.finish(event)

    cpdef Event finish(self, Event event):
        """The rest of `extract`, for an event whose parts are apart already."""
        if self.needs_time and event.time is not None:
            try:
                event.time = to_seconds(event.time)
            except (ValueError, TypeError, OverflowError):
                name = self.fields.time
                raise BadEvent(f"{name!r} is {event.time!r:.40}, not a time") from None
        # Only a join needs an id: without one, the record's number stands in.
        if event.id is not None or self.needs_id:
            if type(event.id) not in (str, int, float) or event.id == "":
                raise BadEvent(f"the record has no usable {self.fields.id!r}", "id")
        if self.transform is not None:
            event.features = self.transform.apply(event.features)
            if event.features is None:
                return None
        return event

    def find_outside(self, dict document not None):
        """The fields that are found from the top of the document, by name. Changes nothing."""
        cdef Locator field
        found = {}
        for field in (self.label, self.id, self.weight, self.time):
            if field is not None and field.in_value is not None:
                value = field.in_value.find(document, ABSENT)
                if value is not ABSENT:
                    found[field.in_event.name] = value
        return found

    cdef Event take_apart(self, dict document, dict beside, bint needs_envelope):
        cdef dict features = document
        if self.decimals is not None and "schema" in document and is_connect(document):
            self.decimals.restore(document)
        if self.envelope is not None:
            features = self.unwrapped(document, needs_envelope)
            if features is None:
                return None
        cdef Event event = new_event(
            features,
            take(self.label, features, document, beside),
            take(self.weight, features, document, beside),
        )
        event.id = take(self.id, features, document, beside)
        event.time = take(self.time, features, document, beside)
        return event

    cdef dict unwrapped(self, dict document, bint needs_envelope):
        inner = self.envelope.find(document, ABSENT)
        if inner is None or type(inner) is dict:
            return inner
        if not needs_envelope:
            return document
        wanted = option("unwrap", self.envelope.name)
        if inner is ABSENT:
            found = f"{list(document)!r:.200}"
            raise BadEvent(f"{wanted} finds nothing in a record of {found}", "malformed")
        raise BadEvent(f"{wanted} finds {inner!r:.40}, not an object", "malformed")
