# A mix's score, taken apart into what each feature adds.

from libc.math cimport fabs

from stream_perceptron._core.features.vector cimport BIAS, BIAS_ROW, TOKEN, Embedding, Entry

from collections import defaultdict

from .layout import Term


cdef list mix_terms(Mix mix, int column):
    """Each feature's own effect and its effect with others, then what belongs to no feature."""
    cdef const Entry* entries = mix.features.vector.entries
    cdef Py_ssize_t k, size = mix.features.vector.size
    cdef Member member
    cdef const Embedding* embedding
    alone, jointly, others, by_vector = [0.0] * size, [0.0] * size, [], defaultdict(float)
    for i, member in enumerate(mix.members):
        if mix.is_asleep(i):
            continue
        effects = member_effects(mix, i, column)
        for k in range(size):
            (alone if member.is_linear else jointly)[k] += effects[k]
        if member.is_featureless:
            others.append(Term(f"({member.name})", None, 1.0, whole_effect(mix, i, column)))
        elif member.vector_field is not None:
            embedding = mix.features.embedding(member.vector_index)
            if embedding.size:
                by_vector[member.vector_field, embedding.field] += whole_effect(mix, i, column)
    if mix.class_weights.is_tilted:
        others.append(Term("(class weight)", None, 1.0, mix.tilt(column)))
    terms = []
    for k in range(size):
        name, value = mix.features.key(entries[k].row), entries[k].value
        if entries[k].kind == BIAS:
            continue
        weight = alone[k] / value if value else mix.weight(entries[k].row, column)
        terms.append(Term(name, entries[k].field, value, weight, entries[k].kind == TOKEN))
        if fabs(jointly[k]) > 0:
            terms.append(Term(f"{name} (jointly)", entries[k].field, 1.0, jointly[k]))
    terms += [Term(path, field, 1.0, effect) for (path, field), effect in by_vector.items()]
    terms += others
    rest = mix.scores[column] - sum([term.value * term.weight for term in terms])
    return [*terms, Term(mix.features.key(BIAS_ROW), None, 1.0, rest)]


cdef double whole_effect(Mix mix, int index, int column) noexcept:
    """What a member of the first stage adds to the column's score, beyond the mean class's."""
    cdef const float* inputs = mix.input(index)
    cdef double mean = 0
    cdef int k
    if mix.columns > 1:
        for k in range(mix.columns):
            mean += inputs[k] / mix.columns
    return mix.member_weight(index) * (inputs[column] - mean)


cdef list member_effects(Mix mix, int index, int column):
    """What each entry adds to the column's score through this member."""
    cdef Member member = mix.members[index]
    cdef Doubles effects = Doubles()
    effects.resize(mix.features.vector.size)
    member.explain(column, effects.values)
    cdef double factor = mix.member_weight(index), score = member.scores[column]
    if mix.columns == 1 and index < mix.first_stage and fabs(score) > mix.reach:
        factor *= mix.reach / fabs(score)
    if mix.continuity is not None and index in mix.continuity.short_memories:
        factor *= mix.continuity.follows_on
    return [factor * effect for effect in effects.dump()]
