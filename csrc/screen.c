#include "screen.h"

#include <math.h>
#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "vector.h"

/* Each side's largest magnitude is found on the bit patterns: signed order suits positive floats, unsigned
 * order negative ones, and NaN sorts above every number. GCC's vectors have no maximum. */
ALWAYS_INLINE void widen(vint bits, vint *upper, vint *lower)
{
#if defined(__AVX512F__)
    *upper = (vint)_mm512_max_epi32((__m512i)*upper, (__m512i)bits);
    *lower = (vint)_mm512_max_epu32((__m512i)*lower, (__m512i)bits);
#elif defined(__AVX2__)
    *upper = (vint)_mm256_max_epi32((__m256i)*upper, (__m256i)bits);
    *lower = (vint)_mm256_max_epu32((__m256i)*lower, (__m256i)bits);
#elif defined(__aarch64__)
    *upper = (vint)vmaxq_s32((int32x4_t)*upper, (int32x4_t)bits);
    *lower = (vint)vmaxq_u32((uint32x4_t)*lower, (uint32x4_t)bits);
#else
    *upper = (vint)choose(bits > *upper, (vfloat)bits, (vfloat)*upper);
    *lower = (vint)choose((bits ^ INT32_MIN) > (*lower ^ INT32_MIN), (vfloat)bits, (vfloat)*lower);
#endif
}

ALWAYS_INLINE void find_extremes(const float *restrict values, size_t count, float *restrict copy,
                                 float levels[2])
{
    vint uppers[2] = {{0}}, lowers[2] = {{0}};
    size_t i = 0;
    while (i + 2 * FLOAT_LANES <= count)
        for (int v = 0; v < 2; v++, i += FLOAT_LANES) {
            vfloat some = in_register(load(values + i));
            widen((vint)some, uppers + v, lowers + v);
            if (copy)
                store(copy + i, some);
        }
    widen(uppers[1], uppers, lowers), widen(lowers[1], uppers, lowers);

    int32_t upper = 0;
    uint32_t lower = UINT32_C(1) << 31, rest[4 * FLOAT_LANES];
    memcpy(rest, uppers, VECTOR_BYTES), memcpy(rest + FLOAT_LANES, lowers, VECTOR_BYTES);
    if (i < count) {
        memcpy(rest + 2 * FLOAT_LANES, values + i, (count - i) * sizeof *values);
        if (copy)
            memcpy(copy + i, values + i, (count - i) * sizeof *values);
    }
    for (size_t k = 0; k < 2 * FLOAT_LANES + count - i; k++) {
        upper = (int32_t)rest[k] > upper ? (int32_t)rest[k] : upper;
        lower = rest[k] > lower ? rest[k] : lower;
    }
    lower &= INT32_MAX;
    memcpy(levels, &upper, sizeof upper);
    memcpy(levels + 1, &lower, sizeof lower);
}

/* Magnitudes on one side order as their bit patterns do, and those of the other side come out negative. */
ALWAYS_INLINE int32_t outward(const float *value, uint32_t sign_bit)
{
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return (int32_t)(bits ^ sign_bit);
}

static void count_hits(const float *row, size_t samples, uint32_t sign_bit, float peak, aj_rail *rail)
{
    if (peak > rail->level)
        *rail = (aj_rail){.level = peak, .next_level = rail->level, .next_hits = rail->hits};
    int32_t level = outward(&rail->level, 0), next = outward(&rail->next_level, 0), known = next;
    for (size_t i = 0; i < 2 * samples; i++) {
        int32_t value = outward(row + i, sign_bit);
        value &= -(value < level);
        next = value > next ? value : next;
    }
    int32_t hits = 0, next_hits = 0;
    for (size_t n = 0; n < samples; n++) {
        int32_t re = outward(row + 2 * n, sign_bit), im = outward(row + 2 * n + 1, sign_bit);
        hits += (re == level) | (im == level);
        next_hits += (re == next) | (im == next);
    }
    memcpy(&rail->next_level, &next, sizeof next);
    rail->hits += hits;
    rail->next_hits = (next == known ? rail->next_hits : 0) + next_hits;
}

int aj_screen_row(const float *row, size_t samples, aj_rail rails[2], float *copy)
{
    float levels[2];
    if (copy)
        find_extremes(row, 2 * samples, copy, levels);
    else
        find_extremes(row, 2 * samples, NULL, levels);
    if (!(levels[0] <= AJ_LARGEST_VALUE && levels[1] <= AJ_LARGEST_VALUE))
        return 0;
    for (int side = 0; side < 2; side++)
        if (levels[side] >= rails[side].next_level && levels[side] > 0)
            count_hits(row, samples, (uint32_t)side << 31, levels[side], rails + side);
    return 1;
}

size_t aj_zero_nonfinite(float *const *rows, size_t channels, size_t samples)
{
    size_t zeroed = 0;
    for (size_t i = 0; i < 2 * samples; i += 2) {
        int sound = 1;
        for (size_t c = 0; c < channels; c++)
            sound &= fabsf(rows[c][i]) <= AJ_LARGEST_VALUE && fabsf(rows[c][i + 1]) <= AJ_LARGEST_VALUE;
        if (sound)
            continue;
        /* Zeroing only the bad channel would let the jammer through on the others. */
        for (size_t c = 0; c < channels; c++)
            rows[c][i] = rows[c][i + 1] = 0;
        zeroed++;
    }
    return zeroed;
}
