"""Gives the encoder a row's values, with the same result as it would get from the dict."""

from libc.stdint cimport int32_t

from .dict_encoding cimport encode_dict
from .encoder cimport in_range
from .features cimport Features, Filling, append_entry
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
from .vector cimport CATEGORY, NUMBER

from .values import spell_number


cdef int encode_scanned(Encoder encoder, Row row) except -1:
    if encoder.given is not None:
        return encode_dict(encoder, row.as_dict())
    encoder.begin()
    try:
        add_values(encoder, encoder.features, row)
    finally:
        encoder.features.encoding = False
    return encoder.end()


cdef int add_values(Encoder encoder, Features features, Row row) except -1:
    if row.nodes.fields is not encoder.fields:
        row.nodes.resolve_in(encoder.fields)
    cdef Value* value = row.values
    cdef Value* end = value + row.size
    cdef Node* node
    while True:
        value = add_usual_values(encoder, features, row, value)
        if value == end:
            return 0
        node = <Node*>row.nodes.table.data + value.node
        if node.field == UNRESOLVED or node.role != IGNORED:
            add_value(encoder, row, value)
        value += 1


cdef inline Value* add_usual_values(Encoder encoder, Features features, Row row,
                                    Value* value) noexcept:
    """Numbers and categories that have their rows, up to any other value, which it returns."""
    cdef const Node* nodes = <Node*>row.nodes.table.data
    cdef const Field* fields = encoder.fields.at(0)
    cdef Filling filling = features.filling()
    cdef Value* end = row.values + row.size
    cdef const Node* node
    cdef const Field* field
    cdef int32_t known
    while value < end:
        node = nodes + value.node
        if node.field < 0 or value.position != NOT_AN_ITEM:
            break
        field = fields + node.field
        if value.type < STRING and node.role <= NUMERIC and in_range(as_float(value)):
            if not append_entry(&filling, field.row, NUMBER, field.hash, as_float(value)):
                break
        elif value.type == STRING and field.role == <Role>node.role:
            known = encoder.known_category(
                field, row.record + value.content.text.start, value.content.text.size
            )
            if not append_entry(&filling, known, CATEGORY, field.hash, 1):
                break
        else:
            break
        value += 1
    features.vector.size = filling.size
    return value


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
        text = row.record if value.type == STRING else row.unescaped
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
