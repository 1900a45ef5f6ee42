# distutils: sources = csrc/screen.c
"""The one pass over a job's input that finds NaN and clipping."""

cimport cython
cimport numpy as cnp
from libc.math cimport ceil, exp2, log2

from edge_aj.kernels._rows cimport AJ_MAX_CHANNELS, as_rows, point_at_rows

from edge_aj.errors import InputError

cnp.import_array()

cdef extern from "screen.h" nogil:
    bint aj_screen_row(const float *row, size_t samples, aj_rail *rails, float *copy)
    size_t aj_zero_nonfinite(float **rows, size_t channels, size_t samples)

cdef enum:
    PIECE_SAMPLES = 4096  # only the pieces that reach a rail need a second pass
    LEAST_RAIL_HITS = 4


cdef class InputScreen:
    """Checks each chunk of a job's input, zeroes NaN and infinite samples, and measures clipping.

    Clipping is a pile-up at a channel's extreme value, so it is found at any scale and word length.
    """

    def __call__(self, x):
        """`x` as (channels, samples) complex64. It is copied if it needs any change, and never written to."""
        cdef cnp.ndarray rows = self.check(x)
        cdef Py_ssize_t samples = cnp.PyArray_DIM(rows, 1), done
        with nogil:
            done = self.scan(rows, 0, samples, None, 0)
        if done == samples:
            return rows
        cdef cnp.ndarray repaired = rows.copy()
        self.copy(rows, done, samples - done, repaired, done)
        return repaired

    cpdef cnp.ndarray check(self, x):
        """`x` as (channels, samples) complex64, its values not yet looked at."""
        cdef cnp.ndarray rows = as_rows(x)
        cdef Py_ssize_t channels = cnp.PyArray_DIM(rows, 0)
        if self.channels and channels != self.channels:
            raise InputError(f"the stream began with {self.channels} channels, but this chunk has {channels}")
        self.channels = channels
        return rows

    cpdef copy(self, cnp.ndarray rows, Py_ssize_t first, Py_ssize_t count, cnp.ndarray target, Py_ssize_t at):
        """Screen `count` samples of checked `rows`, from `first`, into `target` at `at`."""
        if not (
            as_rows(rows) is rows and as_rows(target) is target and cnp.PyArray_ISWRITEABLE(target)
            and cnp.PyArray_DIM(rows, 0) == cnp.PyArray_DIM(target, 0) == self.channels
            and min(first, count, at) >= 0
            and first + count <= cnp.PyArray_DIM(rows, 1) and at + count <= cnp.PyArray_DIM(target, 1)
        ):
            raise IndexError("the samples do not fit the target")
        with nogil:
            self.scan(rows, first, count, target, at)

    cdef Py_ssize_t scan(
        self, cnp.ndarray rows, Py_ssize_t first, Py_ssize_t count, cnp.ndarray target, Py_ssize_t at
    ) noexcept nogil:
        """Returns how many samples are done: with no target, it stops at the piece that needs repair."""
        cdef float *source[AJ_MAX_CHANNELS]
        cdef float *copies[AJ_MAX_CHANNELS]
        cdef aj_rail before[AJ_MAX_CHANNELS][2]
        cdef Py_ssize_t done = 0, piece, c
        cdef bint finite, copying = target is not None
        while done < count:
            piece = min(count - done, <Py_ssize_t>PIECE_SAMPLES)
            point_at_rows(rows, first + done, source)
            if copying:
                point_at_rows(target, at + done, copies)
            finite = True
            for c in range(self.channels):
                before[c][0], before[c][1] = self.rails[c][0], self.rails[c][1]
                finite &= aj_screen_row(source[c], piece, self.rails[c], copies[c] if copying else NULL)
            if not finite:
                for c in range(self.channels):
                    self.rails[c][0], self.rails[c][1] = before[c][0], before[c][1]
                if not copying:
                    break
                self.nonfinite_samples += aj_zero_nonfinite(copies, self.channels, piece)
                for c in range(self.channels):
                    aj_screen_row(copies[c], piece, self.rails[c], NULL)
            done += piece
        self.samples += done
        return done

    @property
    def clipped_fraction(self):
        """The share of samples at a rail, on the worst channel."""
        cdef long long worst = 0
        for c in range(self.channels):
            worst = max(worst, clipped_hits(self.rails[c][0]) + clipped_hits(self.rails[c][1]))
        return min(worst / <double>self.samples, 1.0) if worst else 0.0

    def rail(self, bint continuous):
        """The lowest magnitude at which I or Q is clipped on some channel; 0 if none is.

        Among `continuous` values, unlike integers, three of the extreme are proof. Two can be chance.
        """
        cdef aj_rail *rails = &self.rails[0][0]
        cdef float lowest = 0
        for k in range(2 * self.channels):
            if (rails[k].hits - 1 > rails[k].next_hits > 0 if continuous else clipped_hits(rails[k]) > 0):
                lowest = min(lowest or rails[k].level, rails[k].level)
        return lowest


@cython.cdivision(True)
cdef long long clipped_hits(aj_rail rail) noexcept:
    # Samples of one or two bits are meant to reach their ends.
    if rail.next_level <= 0.4 * rail.level:
        return 0
    # A steady envelope on a coarse grid piles up too, but a converter ends at a power of two.
    cdef double steps = rail.level / (rail.level - rail.next_level)
    if rail.next_hits >= LEAST_RAIL_HITS and steps < 100 and exp2(ceil(log2(steps - 0.1))) - steps > 1.1:
        return 0
    # A signal that merely peaks there is more often one step short of it.
    return rail.hits if rail.hits >= LEAST_RAIL_HITS + 2 * rail.next_hits else 0
