"""Subtracts a few steady tones from a stream."""

import numpy as np
from numpy.typing import NDArray

from edge_aj.dsp.fourier import fft
from edge_aj.kernels._moments import power_of

_MOST_LINES = 8
_LEAST_SHARE = 0.01
_OVER_SURROUNDINGS = 30.0
_SURROUNDINGS = np.concatenate([np.arange(-24, -4), np.arange(5, 25)])


def _tone(cycles: float, samples: int) -> NDArray[np.complex64]:
    """As a product of coarse and fine steps, which takes few exponentials."""
    steps = np.arange(int(samples**0.5) + 1) * (2j * np.pi * cycles / samples)
    coarse, fine = (np.exp(steps * size).astype(np.complex64) for size in (len(steps), 1))
    return np.asarray(coarse[:, None] * fine).ravel()[:samples]


def without_lines(y: NDArray[np.complex64], spectrum: NDArray[np.complex64]) -> NDArray[np.complex64] | None:
    """None if `y` has no lines, or a whole comb. It has unit power; `spectrum` is its unitary transform."""
    samples = len(y)
    for found in range(_MOST_LINES + 1):
        powers = power_of(spectrum)
        peak = int(powers.argmax())
        around = sorted(powers.take(peak + _SURROUNDINGS, mode="wrap").tolist())
        median = (around[len(around) // 2 - 1] ** 0.5 + around[len(around) // 2] ** 0.5) / 2
        if powers[peak] < max(_LEAST_SHARE * samples, _OVER_SURROUNDINGS * median**2):
            return y if found and y.any() else None
        below, centre, above = spectrum.take([peak - 1, peak, peak + 1], mode="wrap")
        cycles = peak + float(((below - above) / (2 * centre - below - above)).real)  # Jacobsen's estimator
        line = _tone(cycles, samples)
        y = y - line * (np.vdot(line, y) / np.float32(samples))
        spectrum = fft(y, norm="ortho")
    return None
