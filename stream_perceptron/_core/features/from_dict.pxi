# Gives the encoder a dict's fields, and expects each in the place where the last dict had it.

from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport NAN

from .vocabulary cimport Filling, append_entry, same_bytes

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(PyObject* text)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject* text)

cdef Py_ssize_t MOST_POSITIONS = 4096
cdef object NO_KEY = object()


cdef int encode_dict(Encoder encoder, object x) except -1:
    if type(x) is not dict:
        if not hasattr(x, "items"):
            raise BadEvent(f"an event is a dict, not {type(x).__name__}", "malformed")
        x = dict(x.items())
    encoder.begin()
    try:
        add_fields(encoder, <dict>x)
    finally:
        encoder.features.is_encoding = False
    return encoder.end()


cdef int encode_cached(Encoder encoder, EventCache event) except -1:
    cdef Py_ssize_t position
    encoder.begin()
    try:
        for position in range(add_leading_numbers(encoder, event), event.size):
            add_item(encoder, position, event.items[position].key, event.items[position].value)
    finally:
        encoder.features.is_encoding = False
    return encoder.end()


cdef int add_fields(Encoder encoder, dict x) except -1:
    cdef Py_ssize_t cursor = 0, position = 0
    cdef PyObject* key
    cdef PyObject* value
    while PyDict_Next(x, &cursor, &key, &value):
        add_item(encoder, position, key, value)
        position += 1
    return 0


cdef int add_field(Encoder encoder, Py_ssize_t position, object key, object value) except -1:
    """Adds a top-level field that the last event did not have in this place."""
    cdef Field field
    cdef Py_ssize_t name_size = encoder.append_key(0, key)
    encoder.fields.look_up(encoder.name, name_size, PLAIN, &field)
    encoder.add(name_size, &field, value, 1)
    if type(key) is not str and field.row == NO_ROW:
        encoder.features.flush()
        is_named = encoder.features.vocabulary.find(encoder.name, name_size) >= 0
        if is_named and values.is_integer(key):
            encoder.provisional_integer_keys.append(int(key))
    elif field.index >= 0 and position < MOST_POSITIONS:
        encoder.last_fields.reserve(position + 1)
        while len(encoder.last_keys) <= position:
            (<int32_t*>encoder.last_fields.data)[len(encoder.last_keys)] = field.index
            encoder.last_keys.append(NO_KEY)
        (<int32_t*>encoder.last_fields.data)[position] = field.index
        encoder.last_keys[position] = key
    return 0


cdef inline Py_ssize_t add_leading_numbers(Encoder encoder, EventCache event) noexcept:
    """Adds numbers for as long as each key is where the last event had it. Returns how many."""
    cdef Filling filling = encoder.features.filling()
    cdef const Field* fields = encoder.fields.at(0)
    cdef const int32_t* indices = <int32_t*>encoder.last_fields.data
    cdef PyObject** last_keys = PySequence_Fast_ITEMS(encoder.last_keys)
    cdef Py_ssize_t count = 0, most = min(event.size, PyList_GET_SIZE(encoder.last_keys))
    cdef const Field* field
    cdef double number
    while count < most and is_same_key(event.items[count].key, last_keys[count]):
        field, number = fields + indices[count], plain_number(event.items[count].value)
        if field.role > NUMERIC or not in_range(number):
            break
        if not append_entry(&filling, field.row, NUMBER, field.hash, number):
            break
        count += 1
    encoder.features.vector.size = filling.size
    return count


cdef inline int add_item(Encoder encoder, Py_ssize_t position, PyObject* key,
                         PyObject* value) except -1:
    cdef Field* expected = field_as_before(encoder, position, key)
    cdef double number
    cdef bint has_number_row = expected != NULL and expected.row != NO_ROW
    has_number_row = has_number_row and expected.role <= NUMERIC
    if has_number_row and encoder.described_values is None:
        number = plain_number(value)
        if in_range(number):
            encoder.features.add_number_at(expected.row, expected.hash, number)
            return 0
    return add_any_item(encoder, position, expected, key, value)


cdef int add_any_item(Encoder encoder, Py_ssize_t position, Field* expected, PyObject* key,
                      PyObject* value) except -1:
    # The dict's references are borrowed, and Python code that runs below might drop them.
    own_key, own_value = <object>key, <object>value
    if expected == NULL or type(own_key) is not str:
        return add_field(encoder, position, own_key, own_value)
    cdef Field field = expected[0]  # a copy, since nested fields may move the cache
    return encoder.add(encoder.start_name(&field), &field, own_value, 1)


cdef inline Field* field_as_before(Encoder encoder, Py_ssize_t position, PyObject* key) noexcept:
    """The field, if the last event had the same key in this place, as most have; else NULL."""
    if position >= PyList_GET_SIZE(encoder.last_keys):
        return NULL
    if not is_same_key(key, PyList_GET_ITEM(encoder.last_keys, position)):
        return NULL
    return encoder.fields.at((<int32_t*>encoder.last_fields.data)[position])


cdef inline bint is_same_key(PyObject* key, PyObject* last) noexcept:
    """Whether they are one object, or equal ASCII strings, such as `json.loads` makes."""
    if key == last:
        return True
    if type(<object>key) is not str or type(<object>last) is not str:
        return False
    if not (PyUnicode_IS_COMPACT_ASCII(key) and PyUnicode_IS_COMPACT_ASCII(last)):
        return False
    cdef Py_ssize_t size = PyUnicode_GET_LENGTH(key)
    if size != PyUnicode_GET_LENGTH(last):
        return False
    return same_bytes(ascii_text(key), ascii_text(last), size)


cdef inline double plain_number(PyObject* value) noexcept:
    """A float, or an int of up to 64 bits; NaN for anything else."""
    cdef int overflows
    cdef long long whole
    if type(<object>value) is float:
        return PyFloat_AS_DOUBLE(<object>value)
    if type(<object>value) is not int:
        return NAN
    whole = PyLong_AsLongLongAndOverflow(value, &overflows)
    return NAN if overflows else <double>whole
