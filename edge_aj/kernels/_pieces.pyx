# cython: cdivision=True
"""Sums over the streams' covariances in pieces of time or frequency, each a stack (pieces, N, N)."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt

from edge_aj.kernels._values cimport as_matrices, as_vector, complexes, doubles, squared

cnp.import_array()


cdef struct Pair:
    # Within the first piece. The same cells of the next are `step` further on.
    double complex *own
    double complex *other
    double complex *shared
    Py_ssize_t pieces, step


cdef Pair pair_in(cnp.ndarray stack, Py_ssize_t own, Py_ssize_t other) except *:
    cdef Py_ssize_t size = cnp.PyArray_DIM(stack, 1)
    cdef double complex *first = complexes(stack)
    if not (0 <= own < size and 0 <= other < size):
        raise IndexError("there is no such stream")
    return Pair(
        first + own * size + own, first + other * size + other, first + other * size + own,
        cnp.PyArray_DIM(stack, 0), size * size,
    )


def explained_share(pieces, Py_ssize_t own, Py_ssize_t other, double loading):
    """The mean power of stream `other` that stream `own` explains with a gain for each piece."""
    cdef cnp.ndarray stack = as_matrices(pieces, 3, -1)
    cdef Pair pair = pair_in(stack, own, other)
    cdef double total = 0
    cdef Py_ssize_t m
    for m in range(pair.pieces):
        total += squared(pair.shared[m * pair.step]) / (pair.own[m * pair.step].real + loading)
    return total / pair.pieces


def fading_sums(pieces, Py_ssize_t own, Py_ssize_t other, double least_variance):
    """With weights that favour the pieces in which stream `own` fades, and under which its level sums to 0:

    the weights' own sum, and the weighted sums of the other's level and of the two streams' product; then the
    doubly weighted sum of the levels' product. None if its level neither varies that much nor vanishes.
    """
    cdef cnp.ndarray stack = as_matrices(pieces, 3, -1)
    cdef Pair pair = pair_in(stack, own, other)
    cdef double level, weight, squares = 0, lowest = INFINITY, centre = 0, weights = 0, others = 0, both = 0
    cdef double complex shared = 0
    cdef Py_ssize_t m
    for m in range(pair.pieces):
        level = pair.own[m * pair.step].real
        squares += level * level
        centre += level / (level + 0.01)
        lowest = min(lowest, level)
    if squares / pair.pieces - 1 < least_variance and lowest > 0.05:
        return None
    for m in range(pair.pieces):
        level = pair.own[m * pair.step].real
        weight = 1 / (level + 0.01) - centre / pair.pieces
        weights += weight
        others += weight * pair.other[m * pair.step].real
        shared += weight * pair.shared[m * pair.step]
        both += weight * weight * level * pair.other[m * pair.step].real
    return weights, others, shared, both


def filtered_share(bands, Py_ssize_t weak, chances, double line_chance, Py_ssize_t joined, double loading):
    """The share of stream `weak` that stream 0 explains with a gain for every `joined` bands.

    `chances` are the squared products that the bands show by chance. A band holds a line, and is left out, if
    its chance is over `line_chance` times the product of its levels. Returns the share beyond chance, the
    share by chance, the standard deviation of that, and the share by chance in the lines.
    """
    cdef cnp.ndarray stack = as_matrices(bands, 3, -1)
    cdef Pair pair = pair_in(stack, 0, weak)
    cdef cnp.ndarray given = as_vector(chances, cnp.NPY_FLOAT64, pair.pieces)
    cdef double explained = 0, by_chance = 0, variance = 0, in_lines = 0, level, levels, chance
    cdef double complex shared
    cdef Py_ssize_t group, m
    if joined < 1 or pair.pieces % joined:
        raise ValueError("the bands do not divide into such groups")
    for group in range(pair.pieces // joined):
        shared, levels, chance = 0, 0, 0
        for m in range(group * joined, (group + 1) * joined):
            level = pair.own[m * pair.step].real
            levels += (level + loading) * pair.pieces
            if doubles(given)[m] > line_chance * level * pair.other[m * pair.step].real:
                in_lines += doubles(given)[m] / ((level + loading) * pair.pieces)
            else:
                shared += pair.shared[m * pair.step]
                chance += doubles(given)[m]
        explained += squared(shared) / levels
        by_chance += chance / levels
        variance += (chance / levels) * (chance / levels)
    return explained - by_chance, by_chance, sqrt(variance), in_lines


def contrast(levels, loud_levels, Py_ssize_t width):
    """The highest level held for `width` pieces, over the lowest held for two while the loud stream is on."""
    cdef cnp.ndarray given = as_vector(levels, cnp.NPY_FLOAT64, -1)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(given), m, k
    cdef cnp.ndarray given_loud = as_vector(loud_levels, cnp.NPY_FLOAT64, count)
    cdef double *level = doubles(given)
    cdef double *loud = doubles(given_loud)
    cdef double total = 0, squares = 0, lowest = INFINITY, highest = -INFINITY, held
    if not 0 < width <= count:
        raise ValueError("there are fewer levels than that")
    for m in range(count):
        total += loud[m]
        squares += loud[m] * loud[m]
    for m in range(count - 1):
        if min(loud[m], loud[m + 1]) > 0.5 * squares / total:
            lowest = min(lowest, max(level[m], level[m + 1]))
    for m in range(count - width + 1):
        held = level[m]
        for k in range(m + 1, m + width):
            held = min(held, level[k])
        highest = max(highest, held)
    return highest / (lowest + 1e-12) if lowest < INFINITY else 1.0
