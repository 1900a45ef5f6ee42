#include "moments.h"

#include <math.h>

#include "vector.h"

void aj_power(const float *restrict y, size_t samples, float *restrict power)
{
    for (size_t n = 0; n < samples; n++)
        power[n] = y[2 * n] * y[2 * n] + y[2 * n + 1] * y[2 * n + 1];
}

void aj_multiply(const float *a, const float *b, size_t samples, int conjugate, float *restrict out)
{
    float sign = conjugate ? -1 : 1;
    for (size_t i = 0; i < 2 * samples; i += 2) {
        float re = b[i], im = sign * b[i + 1];
        out[i] = a[i] * re - a[i + 1] * im;
        out[i + 1] = a[i] * im + a[i + 1] * re;
    }
}

void aj_modulus_error(const float *restrict y, size_t samples, float level, float scale, float *restrict out)
{
    for (size_t i = 0; i < 2 * samples; i += 2) {
        float factor = scale * (y[i] * y[i] + y[i + 1] * y[i + 1] - level);
        out[i] = y[i] * factor;
        out[i + 1] = y[i + 1] * factor;
    }
}

void aj_phases(const float *restrict y, size_t samples, float *restrict out)
{
    for (size_t i = 0; i < 2 * samples; i += 2) {
        float factor = 1 / sqrtf(y[i] * y[i] + y[i + 1] * y[i + 1] + 1e-18f);
        out[i] = y[i] * factor;
        out[i + 1] = y[i + 1] * factor;
    }
}

void aj_mirror(const float *restrict spectrum, size_t bins, float *restrict out)
{
    out[0] = spectrum[0], out[1] = -spectrum[1];
    for (size_t k = 1; k < bins; k++)
        out[2 * k] = spectrum[2 * (bins - k)], out[2 * k + 1] = -spectrum[2 * (bins - k) + 1];
}

static float tapered(float below, float own, float above) { return (own - 0.5f * (below + above)) * sqrtf(1 / 1.5f); }

void aj_taper(const float *restrict spectrum, size_t bins, float *restrict out)
{
    size_t last = 2 * bins - 2;
    for (size_t i = 2; i < last; i++)
        out[i] = tapered(spectrum[i - 2], spectrum[i], spectrum[i + 2]);
    for (size_t i = 0; i < 2; i++) {
        out[i] = tapered(spectrum[last + i], spectrum[i], spectrum[i + 2]);
        out[last + i] = tapered(spectrum[last + i - 2], spectrum[last + i], spectrum[i]);
    }
}

/* Magnitudes order as their bit patterns do, and an integer maximum vectorises as a plain loop. */
float aj_peak(const float *values, size_t count)
{
    int32_t most = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        most = (bits & INT32_MAX) > most ? bits & INT32_MAX : most;
    }
    float peak;
    memcpy(&peak, &most, sizeof peak);
    return peak;
}

ALWAYS_INLINE double complex sum_pairs(const float *a, const float *b, size_t count)
{
    vfloat sums[2] = {{0}};
    size_t i = 0;
    while (i + 2 * FLOAT_LANES <= count)
        for (int v = 0; v < 2; v++, i += FLOAT_LANES)
            sums[v] += b ? load(a + i) * load(b + i) : load(a + i);
    vfloat both = sums[0] + sums[1];
    double even = sum_lanes(both * alternate(1, 0)), odd = sum_lanes(both * alternate(0, 1));
    for (; i < count; i++) {
        float term = b ? a[i] * b[i] : a[i];
        even += i % 2 ? 0 : term, odd += i % 2 ? term : 0;
    }
    return CMPLX(even, odd);
}

double complex aj_sum_pairs(const float *a, const float *b, size_t count)
{
    return b ? sum_pairs(a, b, count) : sum_pairs(a, NULL, count);
}
