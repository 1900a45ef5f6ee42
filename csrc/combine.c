#include "combine.h"

#include "vector.h"

enum { UNROLL = VECTOR_REGISTERS / 4 }; /* the sums fill half of the registers */
enum { CACHE_WAYS = 8, GROUP = 6, TILE = 1024 };

ALWAYS_INLINE vfloat splat_pair(const float *pair)
{
    int64_t bits;
    memcpy(&bits, pair, sizeof bits);
    return (vfloat)(bits + (vlong){0});
}

ALWAYS_INLINE void combine_vectors(const float *const *rows, size_t channels, const aj_tap *weights,
                                   size_t taps, vfloat offset, size_t n, int vectors, float *restrict out)
{
    vfloat straight[UNROLL], crossed[UNROLL];
    for (int v = 0; v < vectors; v++)
        straight[v] = offset, crossed[v] = splat(0);
    for (size_t c = 0; c < channels; c++)
        for (size_t k = 0; k < taps; k++, weights++) {
            const float *from = rows[c] + 2 * n - 2 * k;
            vfloat straight_gain = splat_pair(weights->straight), crossed_gain = splat_pair(weights->crossed);
            for (int v = 0; v < vectors; v++) {
                vfloat x = in_register(load(from + v * FLOAT_LANES));
                straight[v] += straight_gain * x;
                crossed[v] += crossed_gain * x;
            }
        }
    for (int v = 0; v < vectors; v++)
        store(out + 2 * n + v * FLOAT_LANES, straight[v] + swap_parts(crossed[v]));
}

/* One output sample, from the first `usable_taps` of each channel. */
static void combine_sample(const float *const *rows, size_t channels, const aj_tap *weights, size_t taps,
                           size_t usable_taps, float complex offset, size_t n, float *out)
{
    float re = crealf(offset), im = cimagf(offset);
    for (size_t c = 0; c < channels; c++)
        for (size_t k = 0; k < usable_taps; k++) {
            const float *x = rows[c] + 2 * n - 2 * k;
            const aj_tap *tap = weights + c * taps + k;
            re += tap->straight[0] * x[0] + tap->crossed[1] * x[1];
            im += tap->straight[1] * x[1] + tap->crossed[0] * x[0];
        }
    out[2 * n] = re;
    out[2 * n + 1] = im;
}

ALWAYS_INLINE void combine_range(const float *const *rows, size_t channels, const aj_tap *restrict weights,
                                 size_t taps, float complex offset, size_t n, size_t stop, float *restrict out)
{
    if (stop - n < COMPLEX_LANES) {
        for (; n < stop; n++)
            combine_sample(rows, channels, weights, taps, taps, offset, n, out);
        return;
    }
    /* Overlapping vectors cover both ends, so that the loads in between can sit within cache lines. */
    vfloat offsets = alternate(crealf(offset), cimagf(offset));
    size_t unaligned = -(uintptr_t)(rows[0] + 2 * n) % VECTOR_BYTES / 8;
    if (unaligned)
        combine_vectors(rows, channels, weights, taps, offsets, n, 1, out);
    for (n += unaligned; n + UNROLL * COMPLEX_LANES <= stop; n += UNROLL * COMPLEX_LANES)
        combine_vectors(rows, channels, weights, taps, offsets, n, UNROLL, out);
    for (; n < stop; n += COMPLEX_LANES)
        combine_vectors(rows, channels, weights, taps, offsets,
                        n + COMPLEX_LANES <= stop ? n : stop - COMPLEX_LANES, 1, out);
}

/* Rows a power of two apart share cache sets, so many are summed a few at a time, with the sum so far as a row. */
static void combine_in_groups(const float *const *rows, size_t channels, const aj_tap *weights,
                              float complex offset, size_t first, size_t stop, float *out)
{
    _Alignas(64) float sums[2][2 * TILE];
    for (size_t n = first; n < stop; n += TILE) {
        size_t samples = stop - n < TILE ? stop - n : TILE;
        for (size_t c = 0, turn = 0; c < channels; c += GROUP, turn ^= 1) {
            const float *some[GROUP + 1];
            aj_tap gains[GROUP + 1];
            size_t count = 0;
            for (; count < GROUP && c + count < channels; count++)
                some[count] = rows[c + count] + 2 * n, gains[count] = weights[c + count];
            some[count] = sums[turn ^ 1], gains[count] = aj_make_tap(1, 0);
            float *to = c + GROUP < channels ? sums[turn] : out + 2 * n;
            combine_range(some, count + (c > 0), gains, 1, c ? 0 : offset, 0, samples, to);
        }
    }
}

static void combine_any(const float *const *rows, size_t channels, const aj_tap *weights, size_t taps,
                        float complex offset, size_t first, size_t stop, float *out)
{
    /* Eq. 4 itself gets its own copy, with the weights held in registers. */
    if (channels == 2 && taps == 1)
        combine_range(rows, 2, weights, 1, offset, first, stop, out);
    else if (taps == 1 && channels > CACHE_WAYS && VECTOR_BYTES < 64) /* wider vectors take whole cache lines */
        combine_in_groups(rows, channels, weights, offset, first, stop, out);
    else if (taps == 1)
        combine_range(rows, channels, weights, 1, offset, first, stop, out);
    else
        combine_range(rows, channels, weights, taps, offset, first, stop, out);
}

void aj_combine(const float *const *rows, size_t channels, const aj_tap *weights, size_t taps,
                float complex offset, size_t samples, float *out)
{
    combine_any(rows, channels, weights, taps, offset, 0, samples, out);
}

void aj_combine_from_rest(const float *const *rows, size_t channels, const aj_tap *weights, size_t taps,
                          size_t samples, float *out)
{
    size_t n = 0;
    for (; n + 1 < taps && n < samples; n++)
        combine_sample(rows, channels, weights, taps, n + 1, 0, n, out);
    combine_any(rows, channels, weights, taps, 0, n, samples, out);
}
