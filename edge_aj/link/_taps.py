"""Filters whose sum nulls a jammer that reaches the antennas by several paths.

Least output power alone would cancel the sender too. So the taps are held to a first set, which treats the
sender smoothly, in every direction of the lagged covariance that is not the jammer's.
"""

from dataclasses import dataclass

import numpy as np

from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import combine
from edge_aj.link._echoes import shaped, strength
from edge_aj.link._front import Complex

_BINS = 32
_BELOW_NYQUIST = np.abs(np.fft.fftfreq(_BINS)) < 0.42  # a fractional lag jumps at the band's edge
_TAPER = np.hanning(_BINS + 2)[1:-1] / np.linalg.norm(np.hanning(_BINS + 2))
_JAMMER_OVER_SENDER = 15.0
_NEW = 3.0  # times the past, averaged over all directions
_LEAST_HOLD = 0.015  # of the sender
_HOLD_OVER_SENDER = 30.0
_HOLD_OVER_KNOWN_SENDER = 10.0


def tap_count(channels: int) -> int:
    """More antennas need fewer taps each, and could not afford more."""
    return 21 if channels <= 4 else 15 if channels <= 8 else 9 if channels <= 16 else 5


def _peak_level(x: Samples, taps: Complex) -> float:
    """The top of the output's spectrum, with the filters' own gain on white noise taken out."""
    y = combine(x[:, -4096:], taps)[taps.shape[1] :]
    spectra = np.fft.fft(y[: len(y) // _BINS * _BINS].reshape(-1, _BINS) * _TAPER)
    gains = np.square(np.abs(np.fft.fft(taps.conj(), _BINS))).sum(axis=0)
    levels = np.square(np.abs(spectra)).mean(axis=0) / np.maximum(gains, 0.1 * gains.max())
    return float(levels[_BELOW_NYQUIST].max())


def _loaded(matrix: Complex) -> Complex:
    return np.asarray(matrix + 1e-10 * matrix.trace().real / len(matrix) * np.eye(len(matrix)))


@dataclass
class TapFit:
    """Taps of least output power, near `first` in the directions that `hold` weighs."""

    hold: Complex
    level: float
    """Of the sender, which scales `hold`."""
    first: Complex
    sums: Complex
    count: int
    keeps_sender: bool = False
    """Whether the branches are known to add up to the sender."""
    suits_sender: bool = False
    """Whether `first` was chosen for the sender too, at the price of a slight leak."""
    correlations: Complex | None = None
    """What `first` was found from."""

    @classmethod
    def near(cls, first: Complex, x: Samples, sums: Complex, count: int, correlations: Complex) -> "TapFit":
        """Deepen the null that the taps `first` have on what is strongest in `x`."""
        powers, axes = np.linalg.eigh(sums / count)
        level = max(_peak_level(x, first), 1e-10 * powers[-1])
        hold = shaped(axes, 1 - strength(powers, _JAMMER_OVER_SENDER * level))
        return cls(hold, level, first, sums, count, correlations=correlations)

    @classmethod
    def keeping(cls, alone: Complex, first: Complex, sums: Complex, count: int) -> "TapFit":
        """Pass the emitter whose lagged covariance is `alone` just as the taps `first` do; null all else."""
        powers, axes = np.linalg.eigh(alone)
        noise = powers[len(powers) // 4]
        # Left free, the other directions would use their chance likeness to the sender to cancel it.
        own = (
            np.maximum(powers - 1.3 * noise, 0)
            + max(noise, _LEAST_HOLD * powers[-1]) / _HOLD_OVER_KNOWN_SENDER
        )
        # What one antenna's taps hold beyond the sender's directions is only that antenna's noise.
        first = (shaped(axes, strength(powers, 2 * noise)) @ first.ravel()).reshape(first.shape)
        return cls(
            shaped(axes, own / powers[-1]),
            float(powers[-1]) * _HOLD_OVER_KNOWN_SENDER / _HOLD_OVER_SENDER,
            first,
            sums,
            count,
            keeps_sender=True,
        )

    def add(self, x: Samples, sums: Complex, count: int, *, memory: float) -> bool:
        """Returns whether the new samples hold much that none before did, as a slow sweep's do."""
        new = self.keeps_sender and (
            np.linalg.solve(_loaded(self.sums), sums).trace().real * self.count > _NEW * count * len(sums)
        )
        self.sums = memory * self.sums + sums
        self.count = int(memory * self.count) + count
        # The sender may have been silent, or quieter, until now.
        if not self.keeps_sender:
            self.level = max(self.level, _peak_level(x, self.first) * count / self.count)
        return bool(new)

    def taps(self) -> Complex:
        hold = _HOLD_OVER_SENDER * self.level * self.hold
        system = _loaded(self.sums / self.count + hold)
        return np.asarray(np.linalg.solve(system, hold @ self.first.ravel())).reshape(self.first.shape)
