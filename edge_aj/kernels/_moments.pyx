# distutils: sources = csrc/moments.c
# cython: cdivision=True
"""Powers and means of one stream, in one call each where NumPy would take several."""

cimport numpy as cnp
from libc.string cimport memcpy

from edge_aj.kernels._values cimport as_array, as_vector, doubles, floats, new_like, new_matrix, new_vector

cnp.import_array()

cdef extern from "moments.h" nogil:
    void aj_power(const float *y, size_t samples, float *power)
    void aj_modulus_error(const float *y, size_t samples, float level, float scale, float *out)
    void aj_multiply(const float *a, const float *b, size_t samples, bint conjugate, float *out)
    void aj_phases(const float *y, size_t samples, float *out)
    void aj_mirror(const float *spectrum, size_t bins, float *out)
    void aj_taper(const float *spectrum, size_t bins, float *out)
    float aj_peak(const float *values, size_t count)
    double complex aj_sum_pairs(const float *a, const float *b, size_t count)


def power_of(y):
    """``|y|²`` as float32, of any shape."""
    cdef cnp.ndarray given = as_array(y, cnp.NPY_COMPLEX64, 0, 0), power = new_like(given, cnp.NPY_FLOAT32)
    aj_power(floats(given), cnp.PyArray_SIZE(given), floats(power))
    return power


def modulus_error(y, float level, float scale):
    """``scale y (|y|² - level)``."""
    cdef cnp.ndarray given = as_vector(y, cnp.NPY_COMPLEX64, -1), error = new_like(given, cnp.NPY_COMPLEX64)
    aj_modulus_error(floats(given), cnp.PyArray_SIZE(given), level, scale, floats(error))
    return error


cdef double real_mean(const float *a, const float *b, Py_ssize_t count) noexcept:
    cdef double complex sums = aj_sum_pairs(a, b, count)
    return (sums.real + sums.imag) / count


def mean_of(a):
    """Of float32 values."""
    cdef cnp.ndarray values = as_vector(a, cnp.NPY_FLOAT32, -1)
    return real_mean(floats(values), NULL, cnp.PyArray_SIZE(values))


def mean_product(a, b):
    """Of float32 values."""
    cdef cnp.ndarray first = as_vector(a, cnp.NPY_FLOAT32, -1)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(first)
    cdef cnp.ndarray second = as_vector(b, cnp.NPY_FLOAT32, count)
    return real_mean(floats(first), floats(second), count)


def run_means(a, Py_ssize_t length, times=None):
    """The mean of each whole run of `length` float32 values, or of their products with `times`, as float64."""
    if length < 1:
        raise ValueError("a run needs at least one value")
    cdef cnp.ndarray values = as_array(a, cnp.NPY_FLOAT32, 1, 1)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(values), run
    cdef cnp.ndarray factors = None if times is None else as_vector(times, cnp.NPY_FLOAT32, count)
    cdef cnp.ndarray means = new_vector(cnp.NPY_FLOAT64, count // length)
    for run in range(count // length):
        doubles(means)[run] = real_mean(
            floats(values) + run * length, NULL if times is None else floats(factors) + run * length, length
        )
    return means


def part_means(y, Py_ssize_t parts):
    """A list of the means of so many equal parts of a complex signal."""
    cdef cnp.ndarray given = as_vector(y, cnp.NPY_COMPLEX64, -1)
    if not 0 < parts <= cnp.PyArray_SIZE(given):
        raise ValueError("each part needs at least one sample")
    cdef Py_ssize_t length = cnp.PyArray_SIZE(given) // parts, part
    return [aj_sum_pairs(floats(given) + 2 * part * length, NULL, 2 * length) / length for part in range(parts)]


def when_on(levels):
    """Which levels are over a quarter of the typical one, their count, and their mean."""
    cdef cnp.ndarray given = as_vector(levels, cnp.NPY_FLOAT64, -1), on = new_like(given, cnp.NPY_BOOL)
    cdef double *level = doubles(given)
    cdef unsigned char *flags = <unsigned char *>cnp.PyArray_DATA(on)
    cdef double total = 0, squares = 0, total_on = 0
    cdef Py_ssize_t count = 0, i
    for i in range(cnp.PyArray_SIZE(given)):
        total += level[i]
        squares += level[i] * level[i]
    for i in range(cnp.PyArray_SIZE(given)):
        flags[i] = level[i] > 0.25 * squares / total
        count += flags[i]
        total_on += flags[i] * level[i]
    return on, count, total_on / count


def peak_of(a):
    """The largest magnitude among float32 values of any shape, or 0."""
    cdef cnp.ndarray values = as_array(a, cnp.NPY_FLOAT32, 0, 0)
    return aj_peak(floats(values), cnp.PyArray_SIZE(values))


def beside_mirror(spectrum, other):
    """Two rows: `spectrum`, and the spectrum of the conjugate of the signal whose spectrum is `other`."""
    cdef cnp.ndarray first = as_vector(spectrum, cnp.NPY_COMPLEX64, -1)
    cdef Py_ssize_t bins = cnp.PyArray_SIZE(first)
    cdef cnp.ndarray second = as_vector(other, cnp.NPY_COMPLEX64, bins), rows = new_matrix(cnp.NPY_COMPLEX64, 2, bins)
    memcpy(floats(rows), floats(first), 8 * bins)
    aj_mirror(floats(second), bins, floats(rows) + 2 * bins)
    return rows


def phases_of(y):
    """``y / |y|``, or 0."""
    cdef cnp.ndarray given = as_vector(y, cnp.NPY_COMPLEX64, -1), phases = new_like(given, cnp.NPY_COMPLEX64)
    aj_phases(floats(given), cnp.PyArray_SIZE(given), floats(phases))
    return phases


def smoothness(phases, Py_ssize_t lag):
    """The magnitude of the mean of ``y[n + 2 lag] conj(y[n + lag])² y[n]``: 1 if the frequency glides."""
    cdef cnp.ndarray y = as_vector(phases, cnp.NPY_COMPLEX64, -1)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(y) - 2 * lag
    if lag < 1 or count < 1:
        raise ValueError("the signal must be longer than twice the lag")
    cdef cnp.ndarray work = new_vector(cnp.NPY_COMPLEX64, 2 * count + lag)
    cdef float *turns = floats(work) + 2 * count
    aj_multiply(floats(y) + 2 * lag, floats(y), count + lag, True, turns)
    aj_multiply(turns + 2 * lag, turns, count, True, floats(work))
    return abs(aj_sum_pairs(floats(work), NULL, 2 * count)) / count


def tapered(spectra):
    """Rows of the spectra that these signals would have under a Hann taper of unit mean power."""
    cdef Py_ssize_t bins = len(spectra[0]), k
    cdef cnp.ndarray rows = new_matrix(cnp.NPY_COMPLEX64, len(spectra), bins), given
    if bins < 2:
        raise ValueError("a taper needs at least two bins")
    for k in range(cnp.PyArray_DIM(rows, 0)):
        given = as_vector(spectra[k], cnp.NPY_COMPLEX64, bins)
        aj_taper(floats(given), bins, floats(rows) + 2 * k * bins)
    return rows
