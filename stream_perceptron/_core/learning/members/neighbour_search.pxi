# The inner loops of the search for neighbours. They are all in integers, so the versions agree.
#
# Points lie in groups of 16. A group is up to 4 planes, each with 8 coordinates of every point.

from libc.stdint cimport int16_t, uint8_t

cdef enum:
    GROUP = 16  # points
    PLANE = 8 * GROUP  # bytes
    FAR = 32767  # a distance beyond any real one


cdef extern from *:
    """
    #include <stdint.h>
    #include <stdlib.h>

    #define place_in_plane(point) ((point) % 4 * 32 + (point) / 4 * 8)
    #define MEASURE(name) void name(const uint8_t* at, Py_ssize_t groups, int planes, \\
                                    const uint8_t* query, int16_t* distances)
    #define FIND(name) Py_ssize_t name(const int16_t* distances, Py_ssize_t at, Py_ssize_t end, \\
                                       int limit)

    static inline MEASURE(measure_plainly) {
        for (; groups; groups--, at += planes * 128)
            for (int point = 0; point < 16; point++) {
                int sum = 0;
                for (int p = 0; p < planes; p++)
                    for (int k = 0; k < 8; k++)
                        sum += abs(at[128 * p + place_in_plane(point) + k] - query[8 * p + k]);
                *distances++ = (int16_t)sum;
            }
    }

    static inline FIND(find_plainly) {
        while (at < end && distances[at] >= limit) at++;
        return at;
    }

    #if defined(__GNUC__) && defined(__x86_64__)
    #include <immintrin.h>
    __attribute__((target("avx2"))) static inline MEASURE(measure_with_avx2) {
        const __m256i* next = (const __m256i*)at;
        __m256i own[4];
        for (int p = 0; p < 4; p++)
            own[p] = _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i*)(query + 8 * p)));
        for (; groups; groups--, distances += 16) {
            __m256i sums[4] = {{0}}, all = {0};
            for (int p = 0; p < planes; p++)
                #pragma GCC unroll 4  // or `sums` stays in memory, which is five times slower
                for (int k = 0; k < 4; k++)
                    sums[k] += _mm256_sad_epu8(_mm256_loadu_si256(next++), own[p]);
            #pragma GCC unroll 4
            for (int k = 0; k < 4; k++)
                all |= _mm256_slli_epi64(sums[k], 16 * k);
            _mm256_storeu_si256((__m256i*)distances, all);
        }
    }

    __attribute__((target("avx2"))) static inline FIND(find_with_avx2) {
        for (; at < end; at += 16) {
            int below = _mm256_movemask_epi8(_mm256_cmpgt_epi16(
                _mm256_set1_epi16(limit), _mm256_loadu_si256((const __m256i*)(distances + at))));
            if (below) return at + __builtin_ctz(below) / 2;
        }
        return end;
    }
    #define measure_groups (__builtin_cpu_supports("avx2") ? measure_with_avx2 : measure_plainly)
    #define find_below (__builtin_cpu_supports("avx2") ? find_with_avx2 : find_plainly)
    #else
    #define measure_groups measure_plainly
    #define find_below find_plainly
    #endif
    """
    Py_ssize_t place_in_plane(Py_ssize_t point) noexcept nogil
    # Writes each point's city-block distance from the query.
    void measure_groups(const uint8_t* at, Py_ssize_t groups, int planes, const uint8_t* query,
                        int16_t* distances) noexcept nogil
    # The first place from `at` on that is below `limit`, or `end`. It may read a group past `end`.
    Py_ssize_t find_below(const int16_t* distances, Py_ssize_t at, Py_ssize_t end,
                          int limit) noexcept nogil


cdef inline int limit_for(const int16_t* distances, Py_ssize_t groups, int wanted) noexcept nogil:
    """A limit with at least `wanted` distances below it, and seldom many more."""
    cdef int16_t[GROUP] least  # of the points that have the same place in their groups
    cdef int16_t count, limit = FAR - 1
    cdef Py_ssize_t i, k
    for k in range(GROUP):
        least[k] = FAR
    for i in range(groups):
        for k in range(GROUP):
            least[k] = min(least[k], distances[i * GROUP + k])
    for i in range(GROUP):
        count = 0
        for k in range(GROUP):
            count += least[k] <= least[i]
        limit = min(limit, <int16_t>(least[i] | FAR * (count < wanted)))
    return limit + 1
