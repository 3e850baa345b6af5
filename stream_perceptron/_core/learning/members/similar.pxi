# The member that answers from the recent vectors that are most like the event's.

cimport cython
from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport LONGEST_EMBEDDING, Embedding

from .formulas cimport NO_COLUMN, best
from .softmax cimport clip

from .declared import MEAN, Between, Positive, Scalar, Setting, Store, Whole
from .layout import Count

cdef enum:
    MOST_SIMILAR = 64
    LARGEST_BYTE = 127

cdef double LEAST_SPREAD = 1e-4  # m, where the nearest vectors are all copies of the event's


@cython.final
cdef class Similar(Member):
    """Kernel ridge regression on the k nearest of the last vectors (Bottou and Vapnik 1992).

    With d = 1 − cosine, and m the mean d from the event to those k, the kernel is exp(−γ d / m).
    The votes are  a = (K + λI)⁻¹ kₓ,  where K holds the kernel among the k, and kₓ that between
    them and the event. So vectors that resemble each other share one vote, which a plain vote of
    neighbours would count many times. A class's score is s times the sum of its votes.

    A vector is stored as a byte for each of its numbers.
    """

    kind = "similar"
    settings = {
        "vector": Setting("", str),  # the field's path
        "examples": Setting(4096, Whole(1, 2**16)),  # vectors stored, at most
        "bytes": Setting(2**22, Whole(1, 2**30)),  # that they take, at most
        "neighbours": Setting(32, Whole(1, MOST_SIMILAR)),  # k
        "decay": Setting(0.7, Between(0.01, 100)),  # γ
        "ridge": Setting(0.07, Between(1e-3, 1e3)),  # λ, for an event of the usual weight
        "sharpness": Setting(8.0, Positive),  # s
    }
    state = {"examples": Store(saved_examples(LONGEST_EMBEDDING)), "absence": Scalar(MEAN, Count)}

    cdef readonly Examples examples
    cdef public int64_t absence  # see `absence_after`
    cdef Doubles per_lengths  # 1 / the length of each stored vector
    cdef int wanted
    cdef double decay, ridge, sharpness
    # Of the event last scored:
    cdef int8_t[LONGEST_EMBEDDING] query
    cdef int n_near
    cdef int[MOST_SIMILAR] near  # the places of the nearest, in order
    cdef double[MOST_SIMILAR] distances, votes
    cdef double[MOST_SIMILAR][MOST_SIMILAR] kernel

    @classmethod
    def sized(cls, halvings):
        return {"bytes": cls.settings["bytes"].value >> halvings}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        attach_to_vector(self, spec["vector"], model_settings)
        self.wanted, self.sharpness = spec["neighbours"], spec["sharpness"]
        self.decay, self.ridge = spec["decay"], spec["ridge"]
        self.examples, self.per_lengths = Examples(spec["examples"], spec["bytes"]), Doubles()
        self.keeps_events = True
        return 0

    cdef int read(self) noexcept:
        """Makes the event's vector `query`. Returns its width, or 0 if the store can take none."""
        cdef const Embedding* embedding = self.features.embedding(self.vector_index)
        cdef int i, width = padded_width(embedding.size)
        cdef double largest = 0
        if self.examples.width not in (0, width):
            return 0
        memset(self.query, 0, width)
        for i in range(embedding.size):
            largest = max(largest, fabs(embedding.values[i]))
        for i in range(embedding.size):
            self.query[i] = nearest_whole(embedding.values[i] * (LARGEST_BYTE / largest))
        return width

    cdef int score(self) except -1:
        cdef double* by_class = self.scratch
        cdef int k
        memset(by_class, 0, max(self.columns, 2) * sizeof(double))
        if self.examples.size and self.read():
            self.search()
            self.weigh_votes()
            for k in range(self.n_near):
                by_class[self.examples.at(self.near[k]).label] += self.sharpness * self.votes[k]
        for k in range(self.columns):
            self.scores[k] = by_class[1] - by_class[0] if self.columns == 1 else by_class[k]
        return best(self.scores, self.columns, NO_COLUMN)

    cdef void search(self) noexcept:
        cdef double distance, per_query = per_length(self.query, self.examples.width)
        cdef int place, at
        self.n_near = 0
        for place in range(self.examples.size):
            distance = self.distance(self.query, per_query, place)
            if self.n_near == self.wanted and distance >= self.distances[self.n_near - 1]:
                continue
            at = min(self.n_near, self.wanted - 1)
            self.n_near = at + 1
            while at and self.distances[at - 1] > distance:
                self.near[at], self.distances[at] = self.near[at - 1], self.distances[at - 1]
                at -= 1
            self.near[at], self.distances[at] = place, distance

    cdef inline double distance(self, const int8_t* vector, double per_vector, int place) noexcept:
        cdef int32_t product = dot_bytes(vector, self.examples.values(place), self.examples.width)
        return 1 - product * per_vector * self.per_lengths.values[place]

    cdef void weigh_votes(self) noexcept:
        cdef double spread = LEAST_SPREAD, distance
        cdef int i, k, place
        for i in range(self.n_near):
            spread += self.distances[i] / self.n_near
        for i in range(self.n_near):
            place = self.near[i]
            self.votes[i] = exp(-self.decay * self.distances[i] / spread)
            for k in range(i):
                distance = self.distance(
                    self.examples.values(place), self.per_lengths.values[place], self.near[k]
                )
                self.kernel[i][k] = exp(-self.decay * distance / spread)
            self.kernel[i][i] = 1 + self.ridge / clip(self.examples.at(place).importance, 1e-9, 1e3)
        solve_in_place(self.kernel, self.votes, self.n_near)

    cdef int learn(self, int label, double importance) except -1:
        self.absence = absence_after(self, self.absence)
        if 0 < self.features.forget_after <= self.absence:
            self.reset()
        return self.store(label, importance)

    cdef int store(self, int label, double importance) except -1:
        cdef int width = self.read()
        if width:
            place = self.examples.add(self.query, width, label, importance)
            self.per_lengths.resize(self.examples.size)
            self.per_lengths.values[place] = per_length(self.query, width)
        return False

    cdef int doze(self, int label, double importance) except -1:
        return self.learn(label, importance)

    cdef int correct(self, int old, int label, double importance) except -1:
        """Changes the stored vector's label. One that has left the store comes back."""
        cdef int width = self.read()
        cdef Py_ssize_t place = self.examples.find(self.query, width, old) if width else -1
        if place < 0:
            return self.store(label, importance)
        self.examples.relabel(place, label)
        return False

    cdef int reset(self) except -1:
        self.examples.clear()
        return 0

    cdef int refresh(self) except -1:
        cdef Examples examples = self.examples
        cdef Py_ssize_t place
        self.per_lengths.resize(examples.size)
        for place in range(examples.size):
            self.per_lengths.values[place] = per_length(examples.values(place), examples.width)
        return 0

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        return self.examples.most_bytes

    def merge(self, list members, merging):
        stores = [member.examples for member in members]
        cdef Examples store, merged = Examples(self.examples.capacity, self.examples.most_bytes)
        merged.widen(max([store.width for store in stores]))
        for index, place in newest_examples(stores, merging, merged.capacity):
            store, classes = stores[index], merging.parts[index].classes
            merged.adopt(store.at(place), store.values(place), store.width, classes)
        merged.added = merging.combine(MEAN, [store.added for store in stores])
        return Member.merge(self, members, merging) | {"examples": merged.dump()}


cdef inline double per_length(const int8_t* vector, int width) noexcept:
    return 1 / sqrt(max(dot_bytes(vector, vector, width), 1))


cdef void solve_in_place(double[MOST_SIMILAR][MOST_SIMILAR] a, double* b, int size) noexcept:
    """Replaces b by A⁻¹b, and A's lower triangle by its Cholesky factor. A is positive definite."""
    cdef int i, j, k
    cdef double rest
    for i in range(size):
        for j in range(i + 1):
            rest = a[i][j]
            for k in range(j):
                rest -= a[i][k] * a[j][k]
            a[i][j] = sqrt(rest) if i == j else rest / a[j][j]
        for k in range(i):
            b[i] -= a[i][k] * b[k]
        b[i] /= a[i][i]
    for i in reversed(range(size)):
        for k in range(i + 1, size):
            b[i] -= a[k][i] * b[k]
        b[i] /= a[i][i]


# The search spends its time here. The sum is in integers, so the two versions agree.
cdef extern from *:
    """
    #include <stdint.h>

    static inline int32_t dot_bytes_plainly(const int8_t* a, const int8_t* b, int size) {
        int32_t sum = 0;
        for (int i = 0; i < size; i++) sum += a[i] * b[i];
        return sum;
    }

    #if defined(__GNUC__) && defined(__x86_64__)
    #include <immintrin.h>
    __attribute__((target("avx2")))
    static int32_t dot_bytes_with_avx2(const int8_t* a, const int8_t* b, int size) {
        __m256i sums = _mm256_setzero_si256();
        for (int i = 0; i < size; i += 32) {
            __m256i x = _mm256_loadu_si256((const __m256i*)(a + i));
            __m256i y = _mm256_loadu_si256((const __m256i*)(b + i));
            __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(x), _mm256_sign_epi8(y, x));
            sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        __m128i half = _mm256_extracti128_si256(sums, 1);
        half = _mm_add_epi32(half, _mm256_castsi256_si128(sums));
        half = _mm_hadd_epi32(half, half);
        return _mm_cvtsi128_si32(_mm_hadd_epi32(half, half));
    }
    #define dot_bytes (__builtin_cpu_supports("avx2") ? dot_bytes_with_avx2 : dot_bytes_plainly)
    #else
    #define dot_bytes dot_bytes_plainly
    #endif
    """
    # `size` is a multiple of 32, and no byte is −128.
    int32_t dot_bytes(const int8_t* a, const int8_t* b, int size) noexcept nogil
