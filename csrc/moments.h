/* Powers and sums over streams of interleaved complex floats. The sums are good to about six digits. */
#ifndef AJ_MOMENTS_H
#define AJ_MOMENTS_H

#include <complex.h>
#include <stddef.h>

/* power[n] = |y[n]|² */
void aj_power(const float *y, size_t samples, float *power);

/* out[n] = a[n] b[n], or a[n] conj(b[n]). */
void aj_multiply(const float *a, const float *b, size_t samples, int conjugate, float *out);

/* out[n] = scale y[n] (|y[n]|² - level) */
void aj_modulus_error(const float *y, size_t samples, float level, float scale, float *out);

/* out[n] = y[n] / |y[n]|, or 0. */
void aj_phases(const float *y, size_t samples, float *out);

/* out[k] = conj(spectrum[-k]), which wraps around. There is at least one bin. */
void aj_mirror(const float *spectrum, size_t bins, float *out);

/* out[k] = (spectrum[k] - the mean of its neighbours) / √1.5, which wraps around. There are at least two bins. */
void aj_taper(const float *spectrum, size_t bins, float *out);

/* The largest magnitude among real values. */
float aj_peak(const float *values, size_t count);

/* The sum of real a[i] b[i], or of a[i] alone if b is NULL; the terms at odd i make the imaginary part. */
double complex aj_sum_pairs(const float *a, const float *b, size_t count);

#endif
