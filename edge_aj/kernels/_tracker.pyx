# distutils: sources = csrc/tracker.c csrc/follower.c csrc/modulus.c csrc/covariance.c csrc/combine.c
"""The link canceller's sample buffer and per-block loop; edge_aj.link makes the plans that it follows."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

import numpy as np

from edge_aj.kernels._rows cimport AJ_MAX_CHANNELS
from edge_aj.kernels._screen cimport InputScreen

cnp.import_array()

cdef extern from "tracker.h" nogil:
    enum: AJ_BLOCK, AJ_RING, AJ_MAX_TAPS, AJ_RING_ROW, AJ_MAX_JAMMERS
    enum: AJ_DONE, AJ_SPAN_ENDED, AJ_REVIEW_DUE, AJ_SCENE_CHANGED, AJ_JAMMER_GONE
    ctypedef struct aj_tap:
        pass
    ctypedef struct aj_follower:
        int best
    ctypedef struct aj_leak:
        double complex weighted_sum
        double information
    ctypedef struct aj_span:
        bint jammed
        int64_t samples
        double energy_in, energy_out
    ctypedef struct aj_plan:
        int offsets[AJ_MAX_CHANNELS]
        int taps, jammers, tracked, antenna
        aj_tap filters[AJ_MAX_CHANNELS][AJ_MAX_TAPS]
        float complex biases[AJ_MAX_CHANNELS]
        float rail
        double complex weights[AJ_MAX_CHANNELS][AJ_MAX_CHANNELS]
        double ceilings[AJ_MAX_CHANNELS]
        double jammer_on_power, overlap, input_power_scale
        int64_t hold_blocks
        double complex gain, second_gain
    ctypedef struct aj_tracker:
        size_t channels
        const float *ring
        float *scratch
        aj_plan plan
        int64_t next_block, review_block, quiet_blocks, muted_samples
        int64_t measured_blocks, learned_blocks, trusted_blocks, modulus_blocks
        aj_follower followers[AJ_MAX_JAMMERS]
        aj_leak leaks[AJ_MAX_JAMMERS]
        aj_span span
        bint sees_leak
    aj_tap aj_make_tap(double complex gain, double complex mirror_gain)
    void aj_follower_reset(aj_follower *follower, double variance)
    void aj_follower_rebase(aj_follower *follower, double complex scale, double complex value_now)
    void aj_tracker_weights(const aj_tracker *tracker, double blocks_ago, double complex *weights)
    void aj_tracker_expect(aj_tracker *tracker, const void *first_row, Py_ssize_t row_bytes, size_t samples)
    int aj_tracker_run(aj_tracker *tracker, int64_t stop_block, float *out, float *second)

cdef enum:
    AHEAD_BLOCKS = 3  # a review sees the block that is due, the one that raised the alarm, and one more
    REACH = 10  # of the filters, to either side
    PIECE_SAMPLES = 4096  # taken in at a time, to stay in cache
    KEPT_BLOCKS = 20  # a review can look this far back; the rest of the ring is for offsets and new samples

BLOCK_SAMPLES = AJ_BLOCK
LOOK_AHEAD_BLOCKS = AHEAD_BLOCKS
REACH_SAMPLES = REACH
MAX_JAMMERS = AJ_MAX_JAMMERS
SPAN_ENDED, REVIEW_DUE, SCENE_CHANGED, JAMMER_GONE = AJ_SPAN_ENDED, AJ_REVIEW_DUE, AJ_SCENE_CHANGED, AJ_JAMMER_GONE


cdef cnp.ndarray cache_aligned_zeros(Py_ssize_t rows, Py_ssize_t samples):
    cdef cnp.ndarray spare = np.zeros(rows * samples + 8, np.complex64)
    cdef Py_ssize_t first = -<uintptr_t>cnp.PyArray_DATA(spare) % 64 // 8
    return spare[first : first + rows * samples].reshape(rows, samples)


cdef class Tracker:
    """Screens a stream into a ring, and follows the latest plan through it."""

    cdef aj_tracker state
    cdef InputScreen screen
    cdef cnp.ndarray ring, scratch
    cdef Py_ssize_t outputs
    cdef int64_t written, end, span_start, latest_offset

    def __init__(self, InputScreen screen not None, Py_ssize_t outputs):
        cdef Py_ssize_t channels = screen.channels
        if not 2 <= channels <= AJ_MAX_CHANNELS or outputs not in (1, 2):
            raise ValueError("a tracker has 2 to 64 channels and 1 or 2 outputs")
        self.screen, self.outputs, self.end = screen, outputs, -1
        self.ring = cache_aligned_zeros(channels, AJ_RING_ROW)
        self.scratch = cache_aligned_zeros(2 * channels + 2, AJ_BLOCK)
        self.state.channels = channels
        self.state.ring = <float *>cnp.PyArray_DATA(self.ring)
        self.state.scratch = <float *>cnp.PyArray_DATA(self.scratch)

    cdef int64_t ready_blocks(self, int64_t written) noexcept nogil:
        return max(written - REACH - self.latest_offset, 0) // AJ_BLOCK - (AHEAD_BLOCKS - 1)

    def run(self, x, answer, bint last=False):
        """The output that chunk `x` makes ready, or all the rest if it is the `last`.

        ``answer(tracker, event)`` is called for each event on the way.
        """
        cdef cnp.ndarray chunk = self.screen.check(x)
        cdef int64_t chunk_start = self.written, chunk_stop = chunk_start + cnp.PyArray_DIM(chunk, 1)
        cdef int64_t first_block = self.state.next_block, stop_block
        if last:
            self.end, stop_block = chunk_stop, (chunk_stop + AJ_BLOCK - 1) // AJ_BLOCK
        else:
            # A review may shorten the wait, so allow for the shortest.
            stop_block = max(self.ready_blocks(chunk_stop + self.latest_offset), first_block)
        cdef cnp.npy_intp[2] shape = [self.outputs, (stop_block - first_block) * AJ_BLOCK]
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_COMPLEX64, 0)
        cdef int event
        while True:
            with nogil:
                event = self.pump(chunk, chunk_start, out, first_block)
            if event == AJ_DONE:
                break
            answer(self, event)
        cdef int64_t made = (self.end if last else self.state.next_block * AJ_BLOCK) - first_block * AJ_BLOCK
        return out if made == shape[1] else np.ascontiguousarray(out[:, :made])

    cdef int pump(self, cnp.ndarray chunk, int64_t chunk_start, cnp.ndarray out, int64_t first_block) noexcept nogil:
        """Take in samples and write blocks until an event, which is returned."""
        cdef Py_ssize_t length = cnp.PyArray_DIM(out, 1), taken
        cdef int64_t last_block = first_block + length // AJ_BLOCK, stop_block
        cdef float *to
        cdef int event
        while True:
            stop_block = min(self.ready_blocks(self.written), last_block)
            if stop_block > self.state.next_block:
                to = <float *>cnp.PyArray_DATA(out) + 2 * AJ_BLOCK * (self.state.next_block - first_block)
                event = aj_tracker_run(&self.state, stop_block, to, to + 2 * length if self.outputs == 2 else NULL)
                if event != AJ_DONE:
                    return event
            taken = self.written - chunk_start
            if taken < cnp.PyArray_DIM(chunk, 1):
                self.take_in(chunk, taken, cnp.PyArray_DIM(chunk, 1) - taken)
            elif self.end >= 0 and self.state.next_block < last_block:
                self.take_in(None, 0, AJ_BLOCK)
            else:
                return AJ_DONE

    cdef void take_in(self, cnp.ndarray chunk, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """Up to `count` samples into the ring; None stands for zeros."""
        cdef Py_ssize_t at = self.written % AJ_RING, repeated = AJ_RING_ROW - AJ_RING
        cdef size_t c
        cdef char *row
        count = min(count, <Py_ssize_t>PIECE_SAMPLES, AJ_RING - at)
        if chunk is not None:
            aj_tracker_expect(&self.state, cnp.PyArray_BYTES(chunk) + 8 * first, cnp.PyArray_STRIDE(chunk, 0), count)
            self.screen.scan(chunk, first, count, self.ring, at)
        for c in range(self.state.channels):
            row = cnp.PyArray_BYTES(self.ring) + 8 * c * AJ_RING_ROW
            if chunk is None:
                memset(row + 8 * at, 0, 8 * count)
            if at < repeated:
                memcpy(row + 8 * (AJ_RING + at), row + 8 * at, 8 * min(count, repeated - at))
        self.written += count

    @property
    def next_block(self):
        return self.state.next_block

    @property
    def muted_samples(self):
        return self.state.muted_samples

    @property
    def moving(self):
        """Whether a jammer's direction is changing."""
        for j in range(self.state.plan.tracked):
            if self.state.followers[j].best:
                return True
        return False

    @property
    def follows_modulus(self):
        """Whether the null comes from the sender's modulus, and so does not lean on its direction."""
        return self.state.plan.tracked > 0 and self.state.modulus_blocks > 2

    @property
    def sees_leak(self):
        """Whether the sender shows in a jammer's stream, so that its direction is out of date."""
        return self.state.sees_leak

    def take_span(self):
        """``(jammed, samples, energy in, energy out)`` of the output since the last call."""
        cdef aj_span span = self.state.span
        cdef int64_t stop = self.span_start + span.samples if self.end < 0 else min(self.span_start + span.samples, self.end)
        samples, self.span_start = stop - self.span_start, stop
        memset(&self.state.span, 0, sizeof(aj_span))
        return span.jammed, samples, span.energy_in, span.energy_out

    def window(self, int64_t first_block, int64_t stop_block):
        """The aligned channels over these blocks, and the filters' reach more at each end."""
        cdef Py_ssize_t count = (stop_block - first_block) * AJ_BLOCK + 2 * REACH, at, part, c
        cdef int64_t newest = self.state.next_block + AHEAD_BLOCKS
        if not newest - KEPT_BLOCKS < first_block < stop_block <= newest:
            raise IndexError("the window is not in the buffer")
        cdef cnp.npy_intp[2] shape = [self.state.channels, count]
        cdef cnp.ndarray window = cnp.PyArray_EMPTY(2, shape, cnp.NPY_COMPLEX64, 0)
        cdef char *row
        for c in range(shape[0]):
            at = (first_block * AJ_BLOCK - REACH + self.state.plan.offsets[c]) % AJ_RING
            part, row = min(count, AJ_RING - at), cnp.PyArray_BYTES(self.ring) + 8 * c * AJ_RING_ROW
            memcpy(cnp.PyArray_BYTES(window) + 8 * c * count, row + 8 * at, 8 * part)
            memcpy(cnp.PyArray_BYTES(window) + 8 * (c * count + part), row, 8 * (count - part))
        return window

    def weights(self):
        """The weights of the output now, before its gain."""
        cdef cnp.ndarray weights = np.empty(self.state.channels, np.complex128)
        aj_tracker_weights(&self.state, 0, <double complex *>cnp.PyArray_DATA(weights))
        return weights

    def take_leaks(self):
        """For each tracked jammer stream, the share of the sender seen in it and that share's inverse variance."""
        cdef aj_leak *leaks = self.state.leaks
        seen = []
        for j in range(self.state.plan.tracked):
            seen.append((leaks[j].weighted_sum / (leaks[j].information or 1), leaks[j].information))
        memset(leaks, 0, sizeof(self.state.leaks))
        return seen

    def align(self, offsets):
        """Read each channel this many samples later. The event that is pending comes again."""
        if max(map(abs, offsets)) > AJ_BLOCK:
            raise ValueError("an offset is longer than a block")
        for c in range(self.state.channels):
            self.state.plan.offsets[c] = offsets[c]
        self.latest_offset = max(0, *offsets)
        self.state.review_block = self.state.trusted_blocks = self.state.next_block

    def follow(self, plan, rebase):
        """Take up a `Plan`. `rebase` has a (scale, value) for each follower that carries on; the rest start anew."""
        cdef aj_plan *mine = &self.state.plan
        cdef Py_ssize_t channels = self.state.channels, c, k
        front = plan.front
        taps = front.taps.conj()
        if not (taps.shape[1] <= AJ_MAX_TAPS and plan.tracked <= plan.jammers <= min(channels - 1, AJ_MAX_JAMMERS)):
            raise ValueError("the plan has too many taps or jammers")
        mine.rail = plan.rail
        mine.taps = taps.shape[1] if plan.rail or not front.is_plain else 0
        weights, ceilings = plan.weights.tolist(), plan.ceilings.tolist()
        for c in range(channels):
            mine.taps = taps.shape[1] if mine.offsets[c] else mine.taps
            mine.ceilings[c] = ceilings[c]
            for k in range(channels):
                mine.weights[c][k] = weights[c][k]
        for c in range(channels if mine.taps else 0):
            mirror, dc = complex(front.mirror[c]), complex(front.dc[c])
            mine.biases[c] = -(dc + mirror * dc.conjugate()) * taps[c].sum()
            for k, tap in enumerate(taps[c].tolist()):
                mine.filters[c][k] = aj_make_tap(tap, tap * mirror)
        mine.jammers, mine.tracked = plan.jammers, plan.tracked
        mine.antenna = -1 if plan.antenna is None else range(channels)[plan.antenna]
        mine.jammer_on_power, mine.overlap, mine.hold_blocks = plan.jammer_on_power, plan.overlap, plan.hold_blocks
        mine.gain, mine.second_gain, mine.input_power_scale = plan.gain, plan.second_gain, plan.input_power_scale

        for k in range(mine.tracked):
            if k < len(rebase):
                aj_follower_rebase(&self.state.followers[k], rebase[k][0], rebase[k][1])
            else:
                aj_follower_reset(&self.state.followers[k], plan.variance)
        if not rebase:
            self.state.learned_blocks, self.state.modulus_blocks = self.state.next_block, 1
        memset(self.state.leaks, 0, sizeof(self.state.leaks))
        self.state.measured_blocks = self.state.next_block

    def review_in(self, int64_t blocks):
        """End a review, and ask for the next after `blocks` at the latest."""
        self.state.review_block = self.state.next_block + max(blocks, 1)
        self.state.sees_leak = False
        self.state.trusted_blocks = self.state.next_block + AHEAD_BLOCKS - 1
        if self.state.quiet_blocks > self.state.plan.hold_blocks or not self.state.plan.jammers:
            self.state.quiet_blocks = 0
