# distutils: sources = csrc/hermitian.c csrc/moments.c csrc/covariance.c
# cython: cdivision=True
"""The arithmetic of blind separation; edge_aj/link/_separation.py says what it is for."""

cimport numpy as cnp
from libc.math cimport pow, sqrt
from libc.string cimport memset

import numpy as np

from edge_aj.kernels._rows cimport Rows, as_rows, point_at_rows
from edge_aj.kernels._values cimport (
    as_matrices, complexes, doubles, new_like, new_matrix, new_vector, squared
)

cnp.import_array()

cdef extern from "hermitian.h" nogil:
    enum: AJ_SMALL_SIZE
    void aj_principal_axes(const double complex *matrix, size_t size, double *values, double complex *axes)
    void aj_diagonalise(double complex *matrices, size_t count, size_t size, double complex *turn)
    void aj_turn(const double complex *, size_t count, size_t size, const double complex *turn, double complex *out)
    double aj_determinant(const double complex *matrix, size_t size)

cdef extern from "moments.h" nogil:
    void aj_multiply(const float *a, const float *b, size_t samples, bint conjugate, float *out)

cdef extern from "covariance.h" nogil:
    void aj_covariance(Rows rows, size_t channels, size_t samples, double complex *sums)

cdef enum:
    MOST_PRODUCTS = 22  # the pairs among AJ_SMALL_SIZE streams, and a row of ones
    PIECE_SAMPLES = 768  # of each product at a time, to stay in cache


cdef cnp.ndarray as_small_stack(object matrices):
    cdef cnp.ndarray stack = as_matrices(matrices, 3, -1)
    if cnp.PyArray_DIM(stack, 1) > AJ_SMALL_SIZE:
        raise ValueError(f"at most {AJ_SMALL_SIZE} streams can be turned")
    return stack


def principal_axes(covariance):
    """The eigenvalues of a Hermitian matrix, largest first, and their vectors as columns."""
    cdef cnp.ndarray matrix = as_matrices(covariance, 2, -1), values, axes
    cdef Py_ssize_t size = cnp.PyArray_DIM(matrix, 0)
    if size > AJ_SMALL_SIZE:
        values, axes = np.linalg.eigh(matrix)
        return values[::-1], axes[:, ::-1]
    values, axes = new_vector(cnp.NPY_FLOAT64, size), new_like(matrix, cnp.NPY_COMPLEX128)
    aj_principal_axes(complexes(matrix), size, doubles(values), complexes(axes))
    return values, axes


def diagonalise(matrices):
    """The unitary turn that makes a stack of matrices most nearly diagonal."""
    cdef cnp.ndarray stack = cnp.PyArray_Copy(as_small_stack(matrices))
    cdef Py_ssize_t size = cnp.PyArray_DIM(stack, 1)
    cdef cnp.ndarray turn = new_matrix(cnp.NPY_COMPLEX128, size, size)
    with nogil:
        aj_diagonalise(complexes(stack), cnp.PyArray_DIM(stack, 0), size, complexes(turn))
    return turn


cpdef cnp.ndarray turned(matrices, turn):
    """``turnᴴ @ matrices @ turn``."""
    cdef cnp.ndarray stack = as_small_stack(matrices), out = new_like(stack, cnp.NPY_COMPLEX128)
    cdef Py_ssize_t size = cnp.PyArray_DIM(stack, 1)
    cdef cnp.ndarray by = as_matrices(turn, 2, size)
    aj_turn(complexes(stack), cnp.PyArray_DIM(stack, 0), size, complexes(by), complexes(out))
    return out


def levels_of(matrices):
    """The real diagonals of a stack of matrices, as (size, count)."""
    cdef cnp.ndarray stack = as_matrices(matrices, 3, -1)
    cdef Py_ssize_t count = cnp.PyArray_DIM(stack, 0), size = cnp.PyArray_DIM(stack, 1), k, m
    cdef cnp.ndarray levels = new_matrix(cnp.NPY_FLOAT64, size, count)
    for k in range(size):
        for m in range(count):
            doubles(levels)[k * count + m] = complexes(stack)[(m * size + k) * size + k].real
    return levels


def loudness_after(turn, mixing, slots):
    """For each stream after a turn, its power on the branches times its mean squared level, as a list."""
    cdef cnp.ndarray levels = turned(slots, turn), columns = as_matrices(mixing, 2, -1)
    cdef Py_ssize_t count = cnp.PyArray_DIM(levels, 0), size = cnp.PyArray_DIM(levels, 1)
    cdef Py_ssize_t branches = cnp.PyArray_DIM(columns, 0), k, j, m
    cdef cnp.ndarray by = as_matrices(turn, 2, size)
    cdef double complex seen
    cdef double power, squares
    if branches < size:
        raise ValueError("there are more streams than branches")
    loudness = []
    for k in range(size):
        power = squares = 0
        for m in range(branches):
            seen = 0
            for j in range(size):
                seen += complexes(columns)[m * branches + j] * complexes(by)[j * size + k]
            power += squared(seen)
        for m in range(count):
            squares += squared(complexes(levels)[(m * size + k) * size + k])
        loudness.append(power * squares / count)
    return loudness


cdef void sum_product_moments(cnp.ndarray y, cnp.ndarray work, double complex *moments) noexcept nogil:
    """Sums of products between the rows ``y[i] y[j]``, for each ``j <= i``, and a last row of ones."""
    cdef Py_ssize_t size = cnp.PyArray_DIM(y, 0), rows = cnp.PyArray_DIM(work, 0), first = 0, length, i, j
    cdef float *streams[AJ_SMALL_SIZE]
    cdef float *products[MOST_PRODUCTS]
    cdef double complex sums[MOST_PRODUCTS * MOST_PRODUCTS]
    point_at_rows(work, 0, products)
    for i in range(2 * PIECE_SAMPLES):
        products[rows - 1][i] = i % 2 == 0
    memset(moments, 0, rows * rows * sizeof(double complex))
    while first < cnp.PyArray_DIM(y, 1):
        length = min(cnp.PyArray_DIM(y, 1) - first, <Py_ssize_t>PIECE_SAMPLES)
        point_at_rows(y, first, streams)
        for i in range(size):
            for j in range(i + 1):
                aj_multiply(streams[i], streams[j], length, False, products[pair(i, j)])
        aj_covariance(<Rows>products, rows, length, sums)
        for i in range(rows * rows):
            moments[i] += sums[i]
        first += length


cdef inline Py_ssize_t pair(Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


def cumulant_slices(y, double together):
    """The matrices of JADE (Cardoso and Souloumiac) for white streams: cum(i, j, k*, l*) is at [i N + k, j, l].

    `together` scales what Gaussian streams would give.
    """
    cdef cnp.ndarray streams = as_rows(y)
    cdef Py_ssize_t size = cnp.PyArray_DIM(streams, 0), ones = pair(size, 0), rows = ones + 1, i, j, k, l
    if size > AJ_SMALL_SIZE or not cnp.PyArray_SIZE(streams):
        raise ValueError(f"there must be samples of at most {AJ_SMALL_SIZE} streams")
    cdef cnp.ndarray work = new_matrix(cnp.NPY_COMPLEX64, rows, PIECE_SAMPLES)
    cdef cnp.npy_intp[3] shape = [size * size, size, size]
    cdef cnp.ndarray slices = cnp.PyArray_EMPTY(3, shape, cnp.NPY_COMPLEX128, 0)
    cdef double complex sums[MOST_PRODUCTS * MOST_PRODUCTS]
    cdef double complex means
    cdef double share = 1.0 / cnp.PyArray_DIM(streams, 1)
    with nogil:
        sum_product_moments(streams, work, sums)
        for i in range(size):
            for k in range(size):
                for j in range(size):
                    for l in range(size):
                        means = sums[pair(i, j) * rows + ones] * sums[ones * rows + pair(k, l)] * share
                        complexes(slices)[((i * size + k) * size + j) * size + l] = (
                            (sums[pair(i, j) * rows + pair(k, l)] - means) * share
                            - together * ((i == k and j == l) + (i == l and j == k))
                        )
    return slices


def mean_volume(matrices):
    """Over a stack of covariances, the mean of the squared geometric mean of each one's eigenvalues."""
    cdef cnp.ndarray stack = as_small_stack(matrices)
    cdef Py_ssize_t count = cnp.PyArray_DIM(stack, 0), size = cnp.PyArray_DIM(stack, 1), m
    cdef double total = 0, determinant
    for m in range(count):
        determinant = aj_determinant(complexes(stack) + m * size * size, size)
        total += determinant if size == 2 else pow(determinant, 2.0 / size)
    return total / count


def departures(matrices, double weight):
    """A stack less the identity, scaled so that its squares add up to `weight` times their mean."""
    cdef cnp.ndarray stack = as_matrices(matrices, 3, -1), out = new_like(stack, cnp.NPY_COMPLEX128)
    cdef Py_ssize_t count = cnp.PyArray_DIM(stack, 0), size = cnp.PyArray_DIM(stack, 1), m, k
    cdef double scale = sqrt(weight / count)
    for k in range(2 * cnp.PyArray_SIZE(stack)):
        doubles(out)[k] = scale * doubles(stack)[k]
    for m in range(count):
        for k in range(size):
            complexes(out)[(m * size + k) * size + k] -= scale
    return out
