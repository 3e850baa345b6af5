# What a mix's blends learn from a label that comes at once, comes late, or corrects another.

from libc.math cimport NAN

from .softmax cimport softmax

# Labels come in runs if a member that sees only past labels makes under this share of the mistakes
# of always answering the commonest class.
cdef double ERROR_SHARE_IN_RUNS = 0.7


cdef inline void teach_blends(Mix mix, int label, double importance) noexcept:
    """With the inputs that were served, so a member that is good only in hindsight gets no say."""
    cdef Inputs inputs = mix.inputs
    if mix.has_recalled:
        inputs, label = mix.recalled.inputs, mix.recalled.label_of(label)
        if label == NOT_SERVED:
            return
        importance *= mix.late_importance
    elif mix.is_late and mix.second is not None and do_labels_come_in_runs(mix):
        # The model was blank when it answered, and its present scores have had hindsight.
        # A mix of one stage learns from them all the same, to keep a saved model's answers.
        return
    teach_blend(mix, mix.blend, &inputs, mix.base, label, importance)
    if mix.second is not None:
        inputs = mix.second_span(&inputs)
        mix.second.noise_speed = present_noise_speed(mix)
        teach_blend(mix, mix.second, &inputs, mix.blended, label, importance)


cdef inline double present_noise_speed(Mix mix) noexcept:
    """With late labels the noise is a hedge against drift, and must outlast a calm spell."""
    return mix.late_noise_speed if mix.has_recalled else mix.noise_speed


cdef bint do_labels_come_in_runs(Mix mix) noexcept:
    cdef double commonest = 0
    cdef int i
    for i in range(mix.class_weights.counts.size):
        commonest = max(commonest, mix.class_weights.counts.values[i])
    cdef double usual_error = 1 - commonest / mix.class_weights.total
    for i in range(mix.first_stage):
        if (<Member>mix.borrowed[i]).is_featureless:
            if mix.roster.records[i].error < ERROR_SHARE_IN_RUNS * usual_error:
                return True
    return False


cdef inline void teach_blend(Mix mix, Blend blend, const Inputs* inputs, const double* scores,
                             int label, double importance) noexcept:
    """`scores` are the blend's for the present inputs."""
    cdef double[MOST_SERVED] served_scores
    cdef const double* p = mix.scratch
    if mix.has_recalled:
        blend.score(inputs, served_scores)
        softmax(served_scores, inputs.columns, mix.scratch)
    elif scores == mix.blended:
        p = mix.estimates()
    else:
        softmax(scores, mix.columns, mix.scratch)
    blend.learn(inputs, p, label, importance)


cdef void correct_blends(Mix mix, int old, int label, double importance) noexcept:
    """With the present inputs, not those served.

    Where every fresh label is assumed, the other class comes only in corrections. The blends
    would tell the two by whatever has changed between then and now.
    """
    cdef Inputs second_inputs
    if mix.has_recalled:
        importance *= mix.late_importance
    softmax(mix.base, mix.columns, mix.scratch)
    mix.blend.correct(&mix.inputs, mix.scratch, old, label, importance)
    if mix.second is not None:
        second_inputs = mix.second_span(&mix.inputs)
        mix.second.noise_speed = present_noise_speed(mix)
        mix.second.correct(&second_inputs, mix.estimates(), old, label, importance)


cdef const double* scores_then(Mix mix, int member) noexcept:
    """The member's scores as served, or its present ones where those are not to be had."""
    cdef int column, classes = max(mix.columns, 2)
    if not (mix.has_recalled and mix.recalled.classes == classes <= MOST_SERVED):
        return (<Member>mix.borrowed[member]).scores
    cdef const float* served = &mix.recalled.values[mix.input_of(member) * mix.columns]
    for column in range(mix.columns):
        mix.scratch[column] = served[column]
    return mix.scratch


cdef double base_miss_then(Mix mix, int label) noexcept:
    """See `Member.base_miss_then`."""
    if not mix.has_recalled or mix.recalled.label_of(label) == NOT_SERVED:
        return NAN
    cdef Inputs served = mix.second_span(&mix.recalled.inputs)
    cdef double[MOST_SERVED] base
    cdef int column
    for column in range(served.columns):
        base[column] = served.values[column]
    base[served.columns - 1] += served.last_offset
    softmax(base, served.columns, mix.scratch)
    return 1 - mix.scratch[mix.recalled.label_of(label)]
