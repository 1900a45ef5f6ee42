"""The blind canceller: a C tracker for every block, and a review in Python when it asks for one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge_aj.dsp.screen import InputScreen
from edge_aj.dsp.stage import Samples
from edge_aj.dsp.status import Status, Tally
from edge_aj.errors import InputError
from edge_aj.kernels._tracker import BLOCK_SAMPLES, LOOK_AHEAD_BLOCKS, REACH_SAMPLES, SPAN_ENDED, Tracker
from edge_aj.link._identity import Hint, Wanted
from edge_aj.link._reviewer import Reviewer

_MUTED_AT_THE_ENDS = 4 * REACH_SAMPLES


@dataclass(frozen=True, kw_only=True)
class LinkStatus(Status):
    offsets_samples: tuple[int, ...]
    """How much later than channel 0 each channel was found to be, where that is more than 3 samples."""
    muted_samples: int
    """Output samples set to zero because the jammer could not be cancelled there."""


class BlindCanceller:
    """See `edge_aj.link.Canceller`."""

    def __init__(self, *, wanted: Wanted = None, outputs: int = 1) -> None:
        self._hint, self._outputs = Hint(wanted), outputs
        self.reset()

    def reset(self) -> None:
        self._screen, self._tally = InputScreen(), Tally()
        self._tracker: Tracker | None = None
        self._offsets: list[int] = []
        self._muted_before = 0

    @property
    def delay_samples(self) -> int:
        return LOOK_AHEAD_BLOCKS * BLOCK_SAMPLES + REACH_SAMPLES + max(self._offsets, default=0)

    def process(self, x: ArrayLike) -> Samples:
        return (self._tracker or self._start(x)).run(x, self._answer)

    def flush(self) -> Samples:
        if self._tracker is None:
            return np.empty((self._outputs, 0), np.complex64)
        return self.finish_with(np.empty((self._screen.channels, 1), np.complex64)[:, :0])

    def finish_with(self, x: ArrayLike) -> Samples:
        """`process` and then `flush`, into one array."""
        tracker = self._tracker or self._start(x)
        self._tracker = None
        rest = tracker.run(x, self._answer, True)
        self._count_span(tracker)
        self._muted_before += tracker.muted_samples
        return rest

    def _start(self, x: ArrayLike) -> Tracker:
        self._screen.check(x)
        if self._screen.channels < 2:
            self._screen = InputScreen()
            raise InputError(
                "cancelling a link's jammer takes two or more antennas, but the input has one channel"
            )
        tracker = Tracker(self._screen, self._outputs)
        self._reviewer = Reviewer(tracker, self._screen.channels, self._hint, self._tally)
        self._tracker = tracker
        return tracker

    def _answer(self, tracker: Tracker, event: int) -> None:
        if event == SPAN_ENDED:
            self._count_span(tracker)
        else:
            self._reviewer.review(event)
            self._offsets = self._reviewer.offsets

    def _count_span(self, tracker: Tracker) -> None:
        jammed, samples, energy_in, energy_out = tracker.take_span()
        if jammed:
            self._tally.add_jammed(samples, energy_in, energy_out)
        else:
            self._tally.add_clear(samples)

    @property
    def status(self) -> LinkStatus:
        muted = self._muted_before
        if self._tracker is not None:
            self._count_span(self._tracker)
            muted += self._tracker.muted_samples
        if muted > _MUTED_AT_THE_ENDS:
            self._tally.warn(
                "muted",
                f"{muted} jammed samples were set to zero: a channel was clipped or missing there",
            )
        screen = self._screen
        totals = self._tally.status(
            clipped_fraction=screen.clipped_fraction, nonfinite_samples=screen.nonfinite_samples
        )
        return LinkStatus(
            **vars(totals),
            offsets_samples=tuple(offset - self._offsets[0] for offset in self._offsets),
            muted_samples=muted,
        )
