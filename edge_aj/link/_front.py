"""What is done to each channel before the channels are weighted, and the samples that a review looks at."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_aj.dsp.screen import InputScreen
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import combine, covariance, lagged_covariance
from edge_aj.kernels._gaps import least_step, out_of_reach, without_chance_zeros, zero_instants
from edge_aj.kernels._moments import peak_of
from edge_aj.kernels._tracker import REACH_SAMPLES

Complex = NDArray[np.complex128]
Real = NDArray[np.float64]
Mask = NDArray[np.bool_]
Kept = TypeVar("Kept", np.complex64, np.intp)

_LONG_GAP = 64
_FEWEST_STEPS = 100  # to the rail of 8 bits; a pile-up short of that is a steady envelope


def _is_often_still(x: Samples, gaps: Mask) -> bool:
    """Whether noise is too faint to move the converter. Its rounding would pass for structure."""
    bits, sound = x.view(np.int64), ~gaps[1::13]
    still = (bits[:, 1::13] == bits[:, :-1:13]) & sound
    return bool(max(map(np.count_nonzero, still)) > 0.2 * np.count_nonzero(sound))


@lru_cache(maxsize=8)
def _dither(channels: int, samples: int) -> Samples:
    """Noise of half a step in I and in Q, the same each time so that results repeat."""
    return (np.random.default_rng(0).standard_normal((channels, 2 * samples), np.float32) / 2).view(
        np.complex64
    )


class Window:
    """Aligned channels, with `REACH_SAMPLES` to spare at each end, and where they are damaged."""

    def __init__(self, x: Samples, *, aligned_apart: bool = False, known_rail: float = 0.0) -> None:
        self.x = x
        self.samples = x.shape[1] - 2 * REACH_SAMPLES
        screen = InputScreen()
        screen(x)
        self.rail = screen.rail(True) and screen.rail(self.step < 1e-4 * screen.rail(True))
        if self.rail and self.rail < _FEWEST_STEPS * self.step:
            self.rail = 0.0
        if known_rail and not self.rail and peak_of(x.view(np.float32)) <= 1.01 * known_rail:
            self.rail = known_rail
        self._aligned_apart = aligned_apart
        self.gaps, zeros = zero_instants(x, aligned_apart)
        if zeros:
            # Quiet integer samples are often zero; leaving those out would make noise look modulated.
            self.gaps = without_chance_zeros(x, self.gaps, 8 * self.step)
        self.damaged, self.swamped = self.gaps, False
        self.clipped_shares, self.clipped = np.zeros(len(x)), np.zeros(0, np.intp)
        if self.rail:
            clipped = (np.abs(x.view(np.float32)) >= self.rail).reshape(len(x), -1, 2).any(axis=2)
            self.clipped_shares, somewhere = clipped.mean(axis=1), clipped.any(axis=0)
            if somewhere.mean() < 0.5:
                self.clipped = np.flatnonzero(somewhere)
                self.damaged = self.gaps | somewhere
            else:
                self.rail, self.swamped = 0.0, True
        self.covariance = covariance(x)
        self.dithered = _is_often_still(x, self.gaps)
        if self.dithered:
            self.x = x + np.float32(self.step) * _dither(*x.shape) * ~self.gaps

    def after_gap(self) -> "Window | None":
        """Only what follows the last long gap; None if there is no such gap."""
        if np.count_nonzero(self.gaps) < _LONG_GAP:
            return None
        slots = np.asarray(
            self.gaps[: len(self.gaps) // _LONG_GAP * _LONG_GAP].reshape(-1, _LONG_GAP).all(axis=1)
        )
        ends = np.flatnonzero(slots[:-1] & ~slots[1:])
        if not len(ends):
            return None
        x = self.x.copy()
        x[:, : (ends[-1] + 1) * _LONG_GAP] = 0
        return Window(x, aligned_apart=self._aligned_apart)

    def without(self, instants: NDArray[np.intp]) -> "Window":
        """With these instants, and their neighbours, counted as damaged."""
        window = copy(self)
        window.damaged = self.damaged.copy()
        window.damaged[np.add.outer(instants + REACH_SAMPLES, np.arange(-3, 4))] = True
        return window

    def sound(self, x: NDArray[Kept], reach: int) -> NDArray[Kept]:
        """`x`, of the window's length, without the instants where a filter of this reach sees damage."""
        span = self.damaged[REACH_SAMPLES - reach : len(self.damaged) - REACH_SAMPLES + reach]
        if not np.count_nonzero(span):
            return x
        sound = out_of_reach(span, 2 * reach + 1)
        # A few zeros do less harm than the steps in phase that closing up would leave.
        return np.asarray(
            x * sound if np.count_nonzero(sound) > 0.97 * len(sound) else np.compress(sound, x, axis=-1)
        )

    @property
    def heard(self) -> Mask:
        """The instants that are neither damaged nor silent."""
        return np.asarray(~self.damaged & self.x.any(axis=0))

    @property
    def least_coherence(self) -> float:
        """The share of channel 0 that the channel least like it explains."""
        rows = self.covariance.tolist()
        return float(
            min(abs(rows[0][c]) ** 2 / (rows[0][0].real * row[c].real + 1e-300) for c, row in enumerate(rows))
        )

    @cached_property
    def step(self) -> float:
        """The converter's step, or the least gap between values where there is none."""
        return least_step(self.x, max(self.x.size // 500, 1) | 1)


@dataclass(frozen=True)
class Front:
    """Each branch is its channel less `dc`, plus `mirror` times the conjugate of that, through `taps`."""

    dc: Complex
    mirror: Complex
    taps: Complex
    """(channels, odd count), centred, conjugated as in `combine`."""
    lags: Real | None
    """What the taps undo, if they do nothing else."""

    @classmethod
    def plain(cls, channels: int) -> "Front":
        zeros = np.zeros(channels, np.complex128)
        return cls(zeros, zeros, np.ones((channels, 1), np.complex128), np.zeros(channels))

    @property
    def is_flat(self) -> bool:
        """Whether an emitter looks the same on the branches as on an antenna."""
        return self.lags is not None

    @property
    def is_plain(self) -> bool:
        return self.taps.shape[1] == 1 and not np.count_nonzero(self.dc) and not np.count_nonzero(self.mirror)

    def flattened(self) -> "Front":
        return replace(self.plain(len(self.dc)), dc=self.dc, mirror=self.mirror)

    def corrected(self, x: Samples) -> Samples:
        if np.count_nonzero(self.dc):
            x = x - self.dc.astype(np.complex64)[:, None]
        if np.count_nonzero(self.mirror):
            x = x + self.mirror.astype(np.complex64)[:, None] * x.conj()
        return x

    def branches(self, window: Window) -> Samples:
        """At the window's sound instants."""
        return self.filtered(self.corrected(window.x), window)

    def filtered(self, x: Samples, window: Window) -> Samples:
        """Other samples in place of the window's channels, through the taps alone."""
        reach = self.taps.shape[1] // 2
        if reach:
            x = np.array([combine(x[c : c + 1], self.taps[c : c + 1]) for c in range(len(x))])
        return window.sound(x[:, REACH_SAMPLES + reach :][:, : window.samples], reach)

    def lagged_sums(self, window: Window, taps: int, *, skip_samples: int = 0) -> tuple[Complex, int]:
        """The corrected channels' lagged covariance times the count of instants behind it, and that count."""
        x = self.corrected(window.x[:, skip_samples:])
        edges = [-1, *window.damaged[skip_samples:].nonzero()[0].tolist(), x.shape[1]]
        sums, count = np.zeros((len(x) * taps,) * 2, np.complex128), 0
        for run in (
            x[:, before + 1 : after] for before, after in pairwise(edges) if after - before > 2 * taps
        ):
            sums += lagged_covariance(run, taps) * (run.shape[1] - taps + 1)
            count += run.shape[1] - taps + 1
        return sums, count
