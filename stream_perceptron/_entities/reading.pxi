# Finds an event's entities, numbers and categories.

cimport cython

cdef enum:
    MAX_ENTITIES = 8  # fields
    MAX_DEPTH = 8  # of the nested fields that are followed
    NO_ENTITY = 0  # as a key

cdef double LARGEST_NUMBER = 1e100  # its square is finite
cdef tuple ROLES = ("categorical", "numeric", "text", "datetime", "vector", "ignore")
cdef frozenset MISSING_MARKS = frozenset(values.SURE_MARKS)


@cython.final
cdef class EventParts:
    cdef dict features  # a copy of the event, without the entities' own fields
    cdef dict numbers, categories  # by field; a category as its short hash
    cdef uint64_t[MAX_ENTITIES] keys  # the hash of each entity field and its value


@cython.final
cdef class EventReader:
    """Reads each field by the role that the model gives it."""

    cdef list fields, paths  # of the entities
    cdef dict roles  # by field
    cdef dict known_numbers  # has the fields that have held a number, in which "3.5" is one too

    def __cinit__(self, list fields, model, dict known_numbers):
        self.known_numbers = known_numbers
        self.fields, self.paths, self.roles = fields, [Path(field) for field in fields], {}
        for role in ROLES:
            given = getattr(model, role, None) or ()
            for field in map(str, [given] if isinstance(given, (str, int)) else given):
                self.roles[field.partition("=")[0] if role == "datetime" else field] = role

    cdef EventParts read(self, x):
        cdef EventParts event = EventParts.__new__(EventParts)
        cdef int entity
        event.features = x.as_dict() if type(x) is ScannedEvent else dict(x)
        event.numbers, event.categories = {}, {}
        for entity in range(len(self.fields)):
            self.take_entity(event, entity)
        self.read_fields(event, event.features, "", None, MAX_DEPTH)
        return event

    cdef int take_entity(self, EventParts event, int entity) except -1:
        cdef str field = self.fields[entity]
        if field not in event.features and "." in field:
            event.features = with_own_dicts(event.features, MAX_DEPTH)  # `take` changes them
        value = self.paths[entity].take(event.features, None)
        if isinstance(value, (dict, list, tuple, set)):
            raise BadEvent(f"the entity {field!r} is {value!r:.40}, not one value")
        cdef str text = text_of(value)
        if text is None:
            event.keys[entity] = NO_ENTITY
            return 0
        event.keys[entity] = max(hash_of(text, entity), NO_ENTITY + 1)
        if len(self.fields) > 1:  # each entity is a category to the others
            event.categories[field] = short_hash(event.keys[entity])
        if self.roles.get(field) == "categorical":
            event.features[field] = value
        return 0

    cdef int read_fields(
        self, EventParts event, dict fields, str prefix, outer_role, int depth
    ) except -1:
        for key, value in fields.items():
            field = key if type(key) is str and not prefix else f"{prefix}{key}"
            role = self.roles.get(field, outer_role)
            if value is None or role not in (None, "categorical", "numeric"):
                continue
            if type(value) is dict:
                if depth > 0:
                    self.read_fields(event, value, field + ".", role, depth - 1)
            elif not (isinstance(value, (list, tuple)) or field in self.fields):
                self.read_value(event, field, value, role)
        return 0

    cdef int read_value(self, EventParts event, str field, value, role) except -1:
        if type(value) not in (float, int, str, bool):
            value = None if values.is_mapping(value) else values.simplify(value, field)
        if type(value) is str and (role == "numeric" or field in self.known_numbers):
            value = values.read_amount(value)
        if type(value) in (float, int) and role != "categorical":
            if -LARGEST_NUMBER < value < LARGEST_NUMBER:  # which NaN is not
                event.numbers[field] = value
        elif type(value) in (float, int, str, bool) and (text := text_of(value)) is not None:
            event.categories[field] = short_hash(hash_of(text, 0))
        return 0


cdef str text_of(value):
    """7, 7.0, "7" and " 7" are one value, as they are one id. None for a mark such as "null"."""
    if type(value) is int or type(value) is float and value.is_integer():
        return str(int(value))
    cdef str text = value.strip() if type(value) is str else str(value)
    return None if value is None or text.lower() in MISSING_MARKS else text


cdef uint64_t hash_of(str text, uint64_t seed) except? 0:
    cdef bytes encoded = text.encode("utf-8", "replace")
    return hash_name(encoded, len(encoded), seed)


cdef inline uint16_t short_hash(uint64_t bits) noexcept:
    """Never 0, which is no value."""
    return 1 + bits % 0xFFFF


cdef dict with_own_dicts(dict fields, int depth):
    """A copy in which the nested dicts are copies too."""
    return {
        key: with_own_dicts(value, depth - 1) if type(value) is dict and depth > 0 else value
        for key, value in fields.items()
    }
