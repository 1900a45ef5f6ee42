cimport numpy as cnp

from edge_aj.kernels._rows cimport AJ_MAX_CHANNELS

cdef extern from "screen.h":
    ctypedef struct aj_rail:
        float level, next_level
        long long hits, next_hits


cdef class InputScreen:
    cdef readonly Py_ssize_t channels
    cdef readonly long long samples, nonfinite_samples
    cdef aj_rail rails[AJ_MAX_CHANNELS][2]

    cpdef cnp.ndarray check(self, x)
    cpdef copy(self, cnp.ndarray rows, Py_ssize_t first, Py_ssize_t count, cnp.ndarray target, Py_ssize_t at)
    cdef Py_ssize_t scan(
        self, cnp.ndarray rows, Py_ssize_t first, Py_ssize_t count, cnp.ndarray target, Py_ssize_t at
    ) noexcept nogil
