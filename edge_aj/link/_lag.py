"""A pure lag between the channels, as from cables or converters: measuring it, and taps that undo it.

Undoing it makes every emitter flat at once, whatever its strength or spectrum.
"""

from functools import cache

import numpy as np

from edge_aj.dsp.alignment import cross_spectra
from edge_aj.dsp.stage import Samples
from edge_aj.link._front import Complex, Real

_LONGEST_LAG = 4.5
_BANDS = 256


@cache
def _coarse_search() -> tuple[Real, Complex]:
    lags = np.arange(-_LONGEST_LAG, _LONGEST_LAG + 0.01, 0.25)
    return lags, np.exp(2j * np.pi * np.outer(np.fft.fftfreq(_BANDS) + 0.5 / _BANDS, lags))


class Lags:
    """Estimates from one window."""

    def __init__(self, x: Samples) -> None:
        x = x[:, -(min(x.shape[1], 8192) // _BANDS * _BANDS) :]
        self._cross = cross_spectra(x)
        self._turns = (2 * np.pi * np.fft.fftfreq(x.shape[1])).astype(np.float32)

    def measure(self, *, flatten: bool) -> Real:
        """How late each channel is after channel 0, from the loudest emitter or, flattened, the widest."""
        cross = self._cross[1:]
        if flatten:
            cross = cross * (np.abs(cross) + np.float32(1e-20)) ** np.float32(-0.9)
        else:
            # Far from a narrow jammer, even the faint sender would have the leverage to tilt the slope.
            levels = np.abs(self._cross[0]).reshape(_BANDS, -1).sum(axis=1)
            cross = cross * np.repeat(levels > levels.max() / 100, cross.shape[1] // _BANDS)
        grid, search = _coarse_search()
        coarse = grid[np.abs(cross.reshape(len(cross), _BANDS, -1).sum(axis=2) @ search).argmax(axis=1)]
        return np.array([0.0, *(self._climb(row, lag) for row, lag in zip(cross, coarse, strict=True))])

    def _climb(self, cross: Samples, lag: float) -> float:
        """Newton's method on the squared correlation."""
        sizes = np.abs(cross)
        turns = self._turns - (self._turns @ sizes) / (sizes.sum() + 1e-30)
        for _ in range(3):
            angles = turns * np.float32(lag)
            turned = cross * (np.cos(angles) + 1j * np.sin(angles))
            value, slope, bend = (complex(part.sum()) for part in (turned, turned * turns, turned * turns**2))
            curvature = (bend * value.conjugate()).real - abs(slope) ** 2
            step = -(slope * value.conjugate()).imag / curvature if curvature > 0 else 0.0
            lag += min(max(step, -0.25), 0.25)
            if abs(step) < 2e-3:
                break
        return float(lag)

    def taps(self, lags: Real, count: int) -> Complex:
        """Filters that advance each channel by its lag, most exactly where the signal is strongest."""
        levels = np.abs(self._cross[0]).reshape(_BANDS, -1).mean(axis=1).astype(np.float64)
        levels = np.maximum(np.maximum(levels, np.roll(levels, 1)), np.roll(levels, -1))
        levels = levels / (levels.max() or 1) + 1e-8
        turns = 2 * np.pi * (np.fft.fftfreq(_BANDS) + 0.5 / _BANDS)
        tones = np.exp(-1j * np.outer(np.arange(count) - count // 2, turns))
        weighted = tones.conj() * levels
        return np.asarray(
            np.linalg.solve(weighted @ tones.T, weighted @ np.exp(1j * np.outer(turns, lags))).T.conj()
        )
