"""Gives the encoder a row's values, with the same result as it would get from the dict."""

from libc.stdint cimport int32_t

from .encoder cimport in_range
from .features cimport NO_ROW, Features
from .fields cimport IGNORED, NUMERIC, PLAIN, Field, Role
from .row cimport (
    FLOAT,
    INTEGER,
    NOT_AN_ITEM,
    STRING,
    TOP,
    UNRESOLVED,
    Node,
    Nodes,
    Value,
    ValueType,
)

from .values import spell_number


cdef int encode_scanned(Encoder encoder, Row row) except -1:
    if encoder.given is not None:
        return encoder.encode(row.as_dict())
    encoder.begin()
    try:
        add_values(encoder, encoder.features, row)
    finally:
        encoder.features.encoding = False
    return encoder.end()


cdef int add_values(Encoder encoder, Features features, Row row) except -1:
    if row.nodes.fields is not encoder.fields:
        row.nodes.resolve_in(encoder.fields)
    cdef Py_ssize_t i
    cdef Value* value
    cdef Node* node
    cdef Field* field
    cdef double number
    cdef const char* text
    for i in range(row.size):
        value = row.values + i
        node = <Node*>row.nodes.table.data + value.node
        if node.field >= 0 and node.role <= NUMERIC and value.position == NOT_AN_ITEM:
            field = encoder.fields.at(node.field)
            number = as_float(value)
            if value.type < STRING and field.row != NO_ROW and in_range(number):
                features.add_known(field.row, field.hash, number)
                continue
            if value.type == STRING and field.role == <Role>node.role:
                text = <const char*>row.record + value.content.text.start
                if encoder.add_as_before(field, text, value.content.text.size):
                    continue
        if node.field == UNRESOLVED or node.role != IGNORED:
            add_value(encoder, row, value)
    return 0


cdef inline double as_float(Value* value) noexcept:
    return value.content.number if value.type == FLOAT else <double>value.content.whole


cdef int add_value(Encoder encoder, Row row, Value* value) except -1:
    cdef Field field
    cdef Py_ssize_t size = find_field(encoder, row.nodes, value.node, &field)
    if value.position != NOT_AN_ITEM and has_position(value.type, field.role):
        size = encoder.append_position(size, value.position)
        encoder.fields.look_up(encoder.name, size, field.role, &field)
    if field.role == IGNORED:
        return 0
    cdef const char* text
    if value.type >= STRING:
        text = <const char*>row.record if value.type == STRING else row.unescaped
        text += value.content.text.start
        return encoder.add_utf8(size, &field, text, value.content.text.size)
    if field.role <= NUMERIC:
        return encoder.add_number(size, &field, as_float(value))
    if value.type == INTEGER:
        return encoder.add_code(size, &field, value.content.whole)
    if value.type == FLOAT:
        return encoder.add_string(size, &field, spell_number(value.content.number))
    return encoder.add_string(size, &field, "true" if value.content.whole else "false")


cdef inline bint has_position(ValueType type, Role role) noexcept:
    return role == NUMERIC or (role == PLAIN and type < STRING)


cdef Py_ssize_t find_field(Encoder encoder, Nodes nodes, int32_t index, Field* out) except -1:
    """Starts the encoder's `name` with the node's path, and returns its size."""
    cdef Node* node = <Node*>nodes.table.data + index
    if node.field >= 0:
        out[0] = encoder.fields.at(node.field)[0]
        out.role = <Role>node.role
        return encoder.recall(out)
    cdef Py_ssize_t size = 0
    cdef Role inherited = PLAIN
    if node.parent != TOP:
        size = find_field(encoder, nodes, node.parent, out) + 1
        encoder.name[size - 1], inherited = b".", out.role
    size = encoder.append_key(size, nodes.keys[index])
    encoder.fields.look_up(encoder.name, size, inherited, out)
    if inherited == IGNORED:  # nothing inside an ignored field is read, whatever its own role
        out.role = IGNORED
    node.field, node.role = out.index, out.role
    return size
