# The inner loop of the search for neighbours. It is all in integers, so the two versions agree.

from libc.stdint cimport int16_t, uint8_t


cdef extern from *:
    """
    #include <stdint.h>
    #include <stdlib.h>

    #if defined(__SSE2__) || defined(_M_X64)
    #include <emmintrin.h>

    static inline Py_ssize_t next_close_group(
        const uint8_t* groups, Py_ssize_t group, Py_ssize_t end, int planes,
        const uint8_t* query, int limit, int16_t* distances
    ) {
        __m128i own[8], limits = _mm_set1_epi16((int16_t)limit);
        for (int p = 0; p < planes; p++) {
            own[p] = _mm_loadl_epi64((const __m128i*)(query + 8 * p));
            own[p] = _mm_unpacklo_epi64(own[p], own[p]);
        }
        for (; group < end; group++) {
            const __m128i* at = (const __m128i*)(groups + group * planes * 64);
            __m128i a = _mm_setzero_si128(), b = a, c = a, d = a;
            for (int p = 0; p < planes; p++, at += 4) {
                a = _mm_add_epi32(a, _mm_sad_epu8(_mm_loadu_si128(at), own[p]));
                b = _mm_add_epi32(b, _mm_sad_epu8(_mm_loadu_si128(at + 1), own[p]));
                c = _mm_add_epi32(c, _mm_sad_epu8(_mm_loadu_si128(at + 2), own[p]));
                d = _mm_add_epi32(d, _mm_sad_epu8(_mm_loadu_si128(at + 3), own[p]));
            }
            a = _mm_packs_epi32(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d));
            if (_mm_movemask_epi8(_mm_cmplt_epi16(a, limits))) {
                _mm_storeu_si128((__m128i*)distances, a);
                break;
            }
        }
        return group;
    }
    #else
    static inline Py_ssize_t next_close_group(
        const uint8_t* groups, Py_ssize_t group, Py_ssize_t end, int planes,
        const uint8_t* query, int limit, int16_t* distances
    ) {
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
    #endif
    """
    # The first group from `group` on with a point closer than `limit`, or `end`; its points'
    # city-block distances go to `distances`. A group is 8 points, as up to 8 planes of 64 bytes,
    # and a plane has 8 coordinates of each point.
    Py_ssize_t next_close_group(
        const uint8_t* groups, Py_ssize_t group, Py_ssize_t end, int planes,
        const uint8_t* query, int limit, int16_t* distances
    ) noexcept nogil
