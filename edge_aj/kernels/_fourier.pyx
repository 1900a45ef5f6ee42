# distutils: sources = csrc/fft.c csrc/combine.c
"""Transforms whose length is a small odd number times a power of two, as that of a few blocks is."""

cimport numpy as cnp
from libc.string cimport memcpy

from functools import lru_cache

import numpy as np

from edge_aj.kernels._rows cimport AJ_MAX_CHANNELS, Rows
from edge_aj.kernels._values cimport as_array, complexes, floats, new_like, new_vector

cnp.import_array()

cdef extern from "fft.h" nogil:
    enum: AJ_FFT_LEAST_SIZE, AJ_FFT_MOST_SIZE, AJ_FFT_SPARE_FLOATS
    void aj_fft_table(size_t, float *)
    void aj_fft_frames(const float *, size_t, size_t, size_t, const float *, bint, const float *, float *, float *)

cdef extern from "combine.h" nogil:
    ctypedef struct aj_tap:
        pass
    aj_tap aj_make_tap(double complex gain, double complex mirror_gain)
    void aj_combine(Rows, size_t channels, aj_tap *, size_t taps, float complex offset, size_t samples, float *out)


cpdef bint can_transform(Py_ssize_t samples):
    cdef Py_ssize_t size = samples & -samples
    return AJ_FFT_LEAST_SIZE <= size <= AJ_FFT_MOST_SIZE and samples // size <= AJ_MAX_CHANNELS


@lru_cache(maxsize=None)
def _table(Py_ssize_t size):
    cdef cnp.ndarray table = new_vector(cnp.NPY_FLOAT32, 4 * size)
    aj_fft_table(size, floats(table))
    return table


@lru_cache(maxsize=32)
def _turns(Py_ssize_t parts, Py_ssize_t size, bint inverse):
    """The roots of unity of order `parts`, and the twiddle factors for each part."""
    angles = (2j if inverse else -2j) * np.pi / parts * np.arange(parts)
    coarse, fine = (np.exp(np.outer(angles, steps / size)) for steps in (np.arange(0, size, 16), np.arange(16)))
    return np.exp(angles), (coarse[:, :, None] * fine[:, None]).astype(np.complex64)


def transform(x, double scale, bint inverse):
    """Along the last axis, times `scale`. A short transform across the parts comes first, then one along each."""
    cdef cnp.ndarray given = as_array(x, cnp.NPY_COMPLEX64, 1, 0), roots, twiddles
    cdef Py_ssize_t samples = cnp.PyArray_DIM(given, cnp.PyArray_NDIM(given) - 1), row, part, k
    if not can_transform(samples):
        raise ValueError(f"there is no transform of length {samples}")
    cdef Py_ssize_t size = samples & -samples, parts = samples // size, rows = cnp.PyArray_SIZE(given) // samples
    roots, twiddles = _turns(parts, size, inverse)
    cdef cnp.ndarray table = _table(size), y = new_like(given, cnp.NPY_COMPLEX64)
    cdef cnp.ndarray work = new_vector(cnp.NPY_FLOAT32, 4 * size + AJ_FFT_SPARE_FLOATS)
    cdef float *bins = floats(work)
    cdef float *to
    cdef float *starts[AJ_MAX_CHANNELS]
    cdef aj_tap taps[AJ_MAX_CHANNELS]
    with nogil:
        for row in range(rows):
            for part in range(parts):
                for k in range(parts):
                    starts[k] = floats(given) + 2 * (row * samples + k * size)
                    taps[k] = aj_make_tap(scale * complexes(roots)[<size_t>(k * part) % <size_t>parts], 0)
                aj_combine(<Rows>starts, parts, taps, 1, 0, size, bins)
                aj_fft_frames(
                    bins, size, 1, size, floats(twiddles) + 2 * part * size, inverse, floats(table), bins + 2 * size, bins
                )
                to = floats(y) + 2 * (row * samples + part)
                for k in range(size):
                    memcpy(to + 2 * k * parts, bins + 2 * k, 8)
    return y
