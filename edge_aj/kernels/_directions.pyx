# distutils: sources = csrc/covariance.c csrc/hermitian.c
# cython: cdivision=True
"""Arithmetic on directions and weights, which have one value for each of a few branches."""

cimport numpy as cnp
from libc.string cimport memset

from edge_aj.kernels._rows cimport AJ_MAX_CHANNELS, Rows, as_rows, point_at_rows
from edge_aj.kernels._values cimport as_matrices, as_vector, complexes, doubles, new_matrix, new_vector, squared

cnp.import_array()

cdef extern from "covariance.h" nogil:
    void aj_covariance(Rows rows, size_t channels, size_t samples, double complex *sums)

cdef extern from "hermitian.h" nogil:
    enum: AJ_SMALL_SIZE
    void aj_invert(double complex *matrix, size_t size)


cdef double complex between(
    const double complex *a, const double complex *matrix, const double complex *b, Py_ssize_t size
) noexcept nogil:
    """``aᴴ matrix b``."""
    cdef double complex total = 0, row
    cdef Py_ssize_t i, j
    for i in range(size):
        row = 0
        for j in range(size):
            row += matrix[i * size + j] * b[j]
        total += a[i].conjugate() * row
    return total


def squared_norms(matrix, *, bint of_columns=False):
    """Of the rows of a square matrix, or of its columns."""
    cdef cnp.ndarray given = as_matrices(matrix, 2, -1)
    cdef Py_ssize_t size = cnp.PyArray_DIM(given, 0), i, j
    cdef cnp.ndarray norms = new_vector(cnp.NPY_FLOAT64, size)
    memset(doubles(norms), 0, size * sizeof(double))
    for i in range(size):
        for j in range(size):
            doubles(norms)[j if of_columns else i] += squared(complexes(given)[i * size + j])
    return norms


def powers_through(weights, covariance):
    """``wᴴ covariance w`` for each row of square `weights`, as a list."""
    cdef cnp.ndarray rows = as_matrices(weights, 2, -1)
    cdef Py_ssize_t size = cnp.PyArray_DIM(rows, 0), k
    cdef cnp.ndarray matrix = as_matrices(covariance, 2, size)
    return [
        between(complexes(rows) + k * size, complexes(matrix), complexes(rows) + k * size, size).real
        for k in range(size)
    ]


def peak_powers(x, weights, Py_ssize_t length):
    """The most power in any whole run of `length` samples: through each row of square `weights`, and in all."""
    cdef cnp.ndarray rows = as_rows(x)
    cdef Py_ssize_t size = cnp.PyArray_DIM(rows, 0), run, k
    if length < 1:
        raise ValueError("a run needs at least one sample")
    cdef cnp.ndarray given = as_matrices(weights, 2, size), sums = new_matrix(cnp.NPY_COMPLEX128, size, size)
    cdef cnp.ndarray peaks = new_vector(cnp.NPY_FLOAT64, size)
    cdef double complex *row
    cdef double loudest = 0, total
    cdef float *starts[AJ_MAX_CHANNELS]
    with nogil:
        memset(doubles(peaks), 0, size * sizeof(double))
        for run in range(cnp.PyArray_DIM(rows, 1) // length):
            point_at_rows(rows, run * length, starts)
            aj_covariance(<Rows>starts, size, length, complexes(sums))
            total = 0
            for k in range(size):
                row = complexes(given) + k * size
                doubles(peaks)[k] = max(doubles(peaks)[k], between(row, complexes(sums), row, size).real / length)
                total += complexes(sums)[k * size + k].real
            loudest = max(loudest, total / length)
    return peaks, loudest


def pull_of_past(penalty, directions, Py_ssize_t sender, tilts, information):
    """Weigh measured tilts against a penalty ``aᴴ penalty a`` on the direction ``a`` that they give.

    That is row `sender` of `directions` plus each other row times its tilt. Returns lists of the change in each
    tilt and of its variance then, with 0 for the sender's.
    """
    cdef cnp.ndarray matrix = as_matrices(penalty, 2, -1), given = as_vector(tilts, cnp.NPY_COMPLEX128, -1)
    cdef Py_ssize_t branches = cnp.PyArray_DIM(matrix, 0), count = cnp.PyArray_SIZE(given), i, j
    cdef cnp.ndarray rows = as_matrices(directions, 2, branches), known = as_vector(information, cnp.NPY_FLOAT64, count)
    if not 0 <= sender < count <= min(branches, <Py_ssize_t>AJ_SMALL_SIZE):
        raise IndexError("there are too many tilts, or the sender is not among them")
    cdef double complex spread[AJ_SMALL_SIZE * AJ_SMALL_SIZE]
    cdef double complex pull[AJ_SMALL_SIZE]
    cdef double complex past, change
    for i in range(count):
        pull[i] = 0
        for j in range(count):
            past = between(complexes(rows) + i * branches, complexes(matrix), complexes(rows) + j * branches, branches)
            pull[i] -= past if j == sender else past * complexes(given)[j]
            spread[i * count + j] = 0 if sender in (i, j) else past
        spread[i * count + i] += 1 if i == sender else doubles(known)[i]
    aj_invert(spread, count)
    spread[sender * count + sender] = 0
    changes = []
    for i in range(count):
        change = 0
        for j in range(count):
            change += spread[i * count + j] * pull[j]
        changes.append(change)
    return changes, [spread[i * count + i].real for i in range(count)]


def plus_outer(matrix, vector, double weight):
    """``matrix + weight * vector vectorᴴ``."""
    cdef cnp.ndarray out = cnp.PyArray_Copy(as_matrices(matrix, 2, -1))
    cdef Py_ssize_t size = cnp.PyArray_DIM(out, 0), i, j
    cdef cnp.ndarray given = as_vector(vector, cnp.NPY_COMPLEX128, size)
    for i in range(size):
        for j in range(size):
            complexes(out)[i * size + j] += weight * complexes(given)[i] * complexes(given)[j].conjugate()
    return out
