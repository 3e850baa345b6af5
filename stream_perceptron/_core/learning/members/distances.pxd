# The inner loop of the search for neighbours. It is all in integers, so the two versions agree.

from libc.stdint cimport int16_t, uint8_t


cdef extern from *:
    """
    #include <stdint.h>
    #include <stdlib.h>

    #define SEARCH(name) Py_ssize_t name( \\
        const uint8_t* groups, Py_ssize_t group, Py_ssize_t end, const int planes, \\
        const uint8_t* query, int limit, int16_t* distances)

    static inline SEARCH(search_plainly) {
        for (; group < end; group++) {
            const uint8_t* at = groups + group * planes * 64;
            int is_close = 0;
            for (int point = 0; point < 8; point++) {
                int sum = 0;
                for (int p = 0; p < planes; p++)
                    for (int k = 0; k < 8; k++)
                        sum += abs(at[64 * p + 8 * point + k] - query[8 * p + k]);
                distances[point] = (int16_t)sum;
                is_close |= sum < limit;
            }
            if (is_close) break;
        }
        return group;
    }

    #if defined(__GNUC__) && defined(__x86_64__)
    #include <immintrin.h>

    __attribute__((target("avx2"))) static inline SEARCH(search_with_avx2) {
        __m256i own[4], limits = _mm256_set1_epi64x(limit);
        for (int p = 0; p < 4; p++)
            own[p] = _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i*)(query + 8 * p)));
        for (; group < end; group++) {
            const __m256i* at = (const __m256i*)(groups + group * planes * 64);
            __m256i a = _mm256_setzero_si256(), b = a;
            for (int p = 0; p < 4 && p < planes; p++) {
                a = _mm256_add_epi32(a, _mm256_sad_epu8(_mm256_loadu_si256(at++), own[p]));
                b = _mm256_add_epi32(b, _mm256_sad_epu8(_mm256_loadu_si256(at++), own[p]));
            }
            if (_mm256_movemask_epi8(_mm256_cmpgt_epi32(limits, _mm256_min_epi32(a, b)))) {
                a = _mm256_permute4x64_epi64(_mm256_packs_epi32(a, b), 0xD8);
                _mm_storeu_si128((__m128i*)distances, _mm_packs_epi32(
                    _mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)));
                break;
            }
        }
        return group;
    }
    #define next_close_group (__builtin_cpu_supports("avx2") ? search_with_avx2 : search_plainly)
    #else
    #define next_close_group search_plainly
    #endif
    """
    # The first group from `group` on with a point closer than `limit`, or `end`; its points'
    # city-block distances go to `distances`. A group is 8 points, as up to 4 planes of 64 bytes,
    # and a plane has 8 coordinates of each point.
    Py_ssize_t next_close_group(
        const uint8_t* groups, Py_ssize_t group, Py_ssize_t end, int planes,
        const uint8_t* query, int limit, int16_t* distances
    ) noexcept nogil
