# Gives the encoder a scanned event's values, with the same result as its dict would give.

from stream_perceptron._events.event cimport (
    FLOAT,
    INTEGER,
    NOT_AN_ITEM,
    STRING,
    TOP,
    UNRESOLVED,
    KeyNode,
    KeyTree,
    ScannedValue,
    ValueType,
)

from .vocabulary cimport Filling, append_entry

from .values import spell_number


cdef int encode_scanned(Encoder encoder, ScannedEvent event) except -1:
    if encoder.described_values is not None or encoder.vectors:
        return encode_dict(encoder, event.as_dict())
    encoder.begin()
    try:
        add_values(encoder, encoder.features, event)
    finally:
        encoder.features.is_encoding = False
    return encoder.end()


cdef int add_values(Encoder encoder, Features features, ScannedEvent event) except -1:
    if event.nodes.fields is not encoder.fields:
        event.nodes.resolve_in(encoder.fields)
    cdef ScannedValue* value = event.values
    cdef ScannedValue* end = value + event.size
    cdef KeyNode* node
    while True:
        value = add_usual_values(encoder, features, event, value)
        if value == end:
            return 0
        node = event.nodes.items + value.node
        if node.field == UNRESOLVED or node.role != IGNORED:
            add_value(encoder, event, value)
        value += 1


cdef inline ScannedValue* add_usual_values(Encoder encoder, Features features, ScannedEvent event,
                                           ScannedValue* value) noexcept:
    """Adds numbers and categories that have their rows. Returns the first other value."""
    cdef const KeyNode* nodes = event.nodes.items
    cdef const Field* fields = encoder.fields.at(0)
    cdef Filling filling = features.filling()
    cdef ScannedValue* end = event.values + event.size
    cdef const KeyNode* node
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
            known = encoder.cached_category_row(
                field, event.record + value.content.text.start, value.content.text.size
            )
            if not append_entry(&filling, known, CATEGORY, field.hash, 1):
                break
        else:
            break
        value += 1
    features.vector.size = filling.size
    return value


cdef inline double as_float(ScannedValue* value) noexcept:
    return value.content.number if value.type == FLOAT else <double>value.content.whole


cdef int add_value(Encoder encoder, ScannedEvent event, ScannedValue* value) except -1:
    if value.type == FLOAT and isnan(value.content.number):  # a table's null
        return 0
    cdef Field field
    cdef Py_ssize_t name_size = find_field(encoder, event.nodes, value.node, &field)
    if value.position != NOT_AN_ITEM and is_placed(value.type, field.role):
        name_size = encoder.append_position(name_size, value.position)
        encoder.fields.look_up(encoder.name, name_size, field.role, &field)
    if field.role == IGNORED:
        return 0
    cdef const char* text
    if value.type >= STRING:
        text = event.record if value.type == STRING else event.unescaped
        text += value.content.text.start
        return encoder.add_utf8(name_size, &field, text, value.content.text.size)
    if field.role <= NUMERIC:
        return encoder.add_number(name_size, &field, as_float(value))
    if value.type == INTEGER:
        return encoder.add_integer(name_size, &field, value.content.whole)
    if value.type == FLOAT:
        return encoder.add_string(name_size, &field, spell_number(value.content.number))
    return encoder.add_string(name_size, &field, "true" if value.content.whole else "false")


cdef inline bint is_placed(ValueType type, Role role) noexcept:
    return role == NUMERIC or (role == PLAIN and type < STRING)


cdef Py_ssize_t find_field(Encoder encoder, KeyTree tree, int32_t index, Field* out) except -1:
    """Starts the encoder's `name` with the node's path, and returns its size."""
    cdef KeyNode* node = tree.items + index
    if node.field >= 0:
        out[0] = encoder.fields.at(node.field)[0]
        out.role = <Role>node.role
        return encoder.start_name(out)
    cdef Py_ssize_t name_size = 0
    cdef Role inherited = PLAIN
    if node.parent != TOP:
        name_size = find_field(encoder, tree, node.parent, out) + 1
        encoder.name[name_size - 1], inherited = b".", out.role
    name_size = encoder.append_key(name_size, tree.keys[index])
    encoder.fields.look_up(encoder.name, name_size, inherited, out)
    if inherited == IGNORED:  # nothing inside an ignored field is read, whatever its own role
        out.role = IGNORED
    node.field, node.role = out.index, out.role
    return name_size
