"""Tells missing samples from the zeros that a converter's steps leave by chance."""

cimport numpy as cnp
from libc.math cimport INFINITY, hypotf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from edge_aj.kernels._rows cimport AJ_MAX_CHANNELS, as_rows, point_at_rows
from edge_aj.kernels._values cimport as_vector, floats, new_vector

cnp.import_array()

cdef enum:
    NEAR_SAMPLES = 4
    UNBROKEN_SAMPLES = 16


cdef inline bint is_zero(const float *sample) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, sample, 8)
    return not bits & 0x7FFFFFFF7FFFFFFFULL


def zero_instants(x, bint on_any):
    """Where every channel is exactly zero, or with `on_any` where one is; and how many such instants there are."""
    cdef cnp.ndarray rows = as_rows(x)
    cdef Py_ssize_t channels = cnp.PyArray_DIM(rows, 0), samples = cnp.PyArray_DIM(rows, 1), count = 0, c, d, n
    cdef cnp.ndarray mask = new_vector(cnp.NPY_BOOL, samples)
    cdef unsigned char *zero = <unsigned char *>cnp.PyArray_DATA(mask)
    cdef float *starts[AJ_MAX_CHANNELS]
    point_at_rows(rows, 0, starts)
    memset(zero, 0, samples)
    for c in range(channels if on_any else 1):
        for n in range(samples):
            if is_zero(starts[c] + 2 * n) and not zero[n]:
                zero[n] = True
                for d in range(1, 1 if on_any else channels):
                    zero[n] &= is_zero(starts[d] + 2 * n)
                count += zero[n]
    return mask, count


def without_chance_zeros(x, zeros, float loud):
    """Those of `zeros` that are among 16 in a row, or within 4 samples of a magnitude over `loud`."""
    cdef cnp.ndarray rows = as_rows(x)
    cdef Py_ssize_t samples = cnp.PyArray_DIM(rows, 1), start = 0, stop, n
    cdef cnp.ndarray mask = cnp.PyArray_Copy(as_vector(zeros, cnp.NPY_BOOL, samples))
    cdef unsigned char *zero = <unsigned char *>cnp.PyArray_DATA(mask)
    while start < samples:
        stop = start
        while stop < samples and zero[stop]:
            stop += 1
        if stop - start < UNBROKEN_SAMPLES:
            for n in range(start, stop):
                zero[n] = is_loud(rows, max(n - NEAR_SAMPLES, 0), min(n + NEAR_SAMPLES + 1, samples), loud)
        start = stop + 1
    return mask


cdef bint is_loud(cnp.ndarray rows, Py_ssize_t first, Py_ssize_t stop, float loud) noexcept:
    cdef float *starts[AJ_MAX_CHANNELS]
    cdef Py_ssize_t c, n
    point_at_rows(rows, 0, starts)
    for c in range(cnp.PyArray_DIM(rows, 0)):
        for n in range(first, stop):
            if hypotf(starts[c][2 * n], starts[c][2 * n + 1]) > loud:
                return True
    return False


def least_step(x, Py_ssize_t every):
    """The least gap between unequal values among every so many of each channel's I and Q; 0 if there is none."""
    if every < 1:
        raise ValueError("the values must be at least one apart")
    cdef cnp.ndarray rows = as_rows(x)
    cdef Py_ssize_t channels = cnp.PyArray_DIM(rows, 0), each = (2 * cnp.PyArray_DIM(rows, 1) + every - 1) // every, c, k
    cdef cnp.ndarray sample = new_vector(cnp.NPY_FLOAT32, channels * each)
    cdef float *values = floats(sample)
    cdef float *starts[AJ_MAX_CHANNELS]
    cdef float least = INFINITY, step
    point_at_rows(rows, 0, starts)
    for c in range(channels):
        for k in range(each):
            values[c * each + k] = starts[c][k * every]
    cnp.PyArray_Sort(sample, 0, cnp.NPY_QUICKSORT)
    for k in range(1, channels * each):
        step = values[k] - values[k - 1]
        least = step if 0 < step < least else least
    return least if least < INFINITY else 0.0


def out_of_reach(damaged, Py_ssize_t width):
    """For each run of `width` instants, whether none of them is damaged."""
    cdef cnp.ndarray given = as_vector(damaged, cnp.NPY_BOOL, -1)
    cdef Py_ssize_t samples = cnp.PyArray_SIZE(given), latest = -1, n
    if not 0 < width <= samples:
        raise ValueError("there are fewer instants than that")
    cdef cnp.ndarray sound = new_vector(cnp.NPY_BOOL, samples - width + 1)
    cdef char *bad = cnp.PyArray_BYTES(given)
    cdef char *good = cnp.PyArray_BYTES(sound)
    for n in range(samples):
        latest = n if bad[n] else latest
        if n >= width - 1:
            good[n - width + 1] = latest <= n - width
    return sound
