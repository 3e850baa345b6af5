# Whether an event follows on from the one last learned, as far as their values show.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vector cimport CATEGORY, NUMBER, Entry

cdef enum:
    SLOTS = 32  # in the sketch of an event; more fields than these share slots
    GAP_SIZES = 5
    LANDMARKS = 8  # older events, which show what a distant event looks like
    LANDMARK_EVERY = 256  # events
    FADE_EVERY = 4096  # events, after which the counts of gaps lose a quarter
    PRIOR_COUNT = 20  # for each size of gap, so that a few events prove nothing
    PRIOR_ODDS = 30  # that an event follows on
    USUAL_OVER = 2000  # events, over which a member's usual score is averaged


cdef struct Sketches:
    int64_t events
    float[SLOTS] last
    float[LANDMARKS][SLOTS] landmarks
    # By slot and size, how often such a gap lay between an event and the last, or a landmark.
    int[SLOTS][GAP_SIZES] gaps_to_last, gaps_to_landmarks
    double[MAX_MEMBERS] usual_scores


@cython.final
cdef class Continuity:
    """Discounts the members with a short memory for an event that is far from the last label.

    Those members shine in hindsight, since the model learns events in order. A caller who predicts
    far ahead of the labels, with no ids, cannot say so, and predicting leaves no trace. But where
    labels come in runs, the values move slowly too. So naive Bayes over the gap in each field
    tells an event that follows on from a distant one. Where values are independent from event to
    event, every event seems to follow on.
    """

    cdef list short_memories  # the indices of those members
    cdef Sketches past
    # Of the event last scored:
    cdef double follows_on  # the probability
    cdef float[SLOTS] sketch
    cdef int[SLOTS] gaps  # the size of each slot's gap to the event last learned

    def __cinit__(self, list short_memories not None):
        self.short_memories = short_memories

    cdef int discount(self, Vectorizer features, Inputs* inputs) except -1:
        """Moves those members' inputs to their usual score, as far as the event seems distant."""
        self.follows_on = self.chance_of_following_on(features)
        cdef double usual
        cdef int member, column
        cdef float* scores
        for member in self.short_memories:
            scores = inputs.values + member * inputs.columns
            # With two classes the blend's bias has come to count on a member's mean.
            usual = self.past.usual_scores[member] if inputs.columns == 1 else 0
            for column in range(inputs.columns):
                scores[column] = usual + (scores[column] - usual) * self.follows_on
        return 0

    cdef double chance_of_following_on(self, Vectorizer features) noexcept:
        cdef const Entry* entry = features.vector.entries
        cdef double odds = PRIOR_ODDS
        cdef int slot, gap
        memset(self.sketch, 0, sizeof(self.sketch))
        for _ in range(features.vector.features):
            slot = entry.field % <unsigned int>SLOTS
            if entry.kind == NUMBER:
                self.sketch[slot] += entry.value
            elif entry.kind == CATEGORY:  # as a whole number, so that two are far apart
                self.sketch[slot] += features.hash_row(entry.row, 0) % 1024
            entry += 1
        for slot in range(SLOTS):
            self.gaps[slot] = gap = size_of_gap(self.sketch[slot], self.past.last[slot])
            odds *= (
                <double>(self.past.gaps_to_last[slot][gap] + PRIOR_COUNT)
                / (self.past.gaps_to_landmarks[slot][gap] + PRIOR_COUNT)
            )
        return odds / (1 + odds)

    cdef int learn(self, const Inputs* inputs) except -1:
        """Takes the event last scored as the next in the stream."""
        cdef Sketches* past = &self.past
        cdef int member
        for member in self.short_memories:
            past.usual_scores[member] += (
                inputs.values[member * inputs.columns] - past.usual_scores[member]
            ) / USUAL_OVER
        cdef int64_t landmarks_taken = past.events // LANDMARK_EVERY
        if landmarks_taken:
            self.count_gaps(past.landmarks[past.events % min(landmarks_taken, <int>LANDMARKS)])
        memcpy(past.last, self.sketch, sizeof(self.sketch))
        past.events += 1
        if past.events % LANDMARK_EVERY == 0:
            memcpy(past.landmarks[landmarks_taken % LANDMARKS], self.sketch, sizeof(self.sketch))
        if past.events % FADE_EVERY == 0:
            self.fade_counts()
        return 0

    cdef inline void count_gaps(self, const float* landmark) noexcept:
        cdef int slot
        for slot in range(SLOTS):
            self.past.gaps_to_last[slot][self.gaps[slot]] += 1
            self.past.gaps_to_landmarks[slot][size_of_gap(self.sketch[slot], landmark[slot])] += 1

    cdef void fade_counts(self) noexcept:
        cdef Sketches* past = &self.past
        cdef int slot, gap
        for slot in range(SLOTS):
            for gap in range(GAP_SIZES):
                past.gaps_to_last[slot][gap] -= past.gaps_to_last[slot][gap] // 4
                past.gaps_to_landmarks[slot][gap] -= past.gaps_to_landmarks[slot][gap] // 4

    cdef int restore(self, dict saved) except -1:
        try:
            self.past = saved
        except IndexError:
            raise ValueError("a sketch of past events has the wrong length") from None
        return 0


cdef inline int size_of_gap(float one, float other) noexcept:
    """From 0 for almost none, to 4 for a standard deviation or more, or for another category."""
    cdef float gap = fabs(one - other)
    return (gap > 0.01) + (gap > 0.08) + (gap > 0.3) + (gap > 0.99)
