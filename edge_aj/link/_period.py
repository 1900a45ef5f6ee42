"""A jammer that repeats, as a fast sweep does, can be subtracted from itself."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_aj.dsp.fourier import fft, ifft
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._gaps import out_of_reach
from edge_aj.link._front import Window
from edge_aj.link._traits import power_of

_SHORTEST_PERIOD = 64  # well past any echo
_ALIKE = 0.5  # squared correlation; a period half way between samples shows little more
_REACH = 6  # of the filter for such a period


def without_repeats(window: Window) -> Samples | None:
    """The window less itself one period earlier, and zero where that is unsound. None if nothing repeats."""
    sound = window.heard
    x, heard = window.x * sound, np.count_nonzero(sound)
    lags = np.arange(_SHORTEST_PERIOD, heard // 2)
    if not len(lags):
        return None
    sums = ifft(power_of(fft(x, 2 * window.samples)).sum(axis=0))
    likeness = power_of(sums[lags] / sums[0]) / np.square(1 - lags / heard)
    if not likeness.max() > _ALIKE:
        return None
    period = int(lags[(likeness * (1 - 0.02 * lags / window.samples)).argmax()])
    first = period + _REACH
    usable = sound[first:] & out_of_reach(~sound, 2 * _REACH + 1)[: len(sound) - first]
    past = sliding_window_view(x, 2 * _REACH + 1, axis=1)[:, : len(usable)] * usable[:, None]
    rows = past.reshape(-1, 2 * _REACH + 1).astype(np.complex128)
    taps = np.linalg.lstsq(rows.conj().T @ rows, rows.conj().T @ x[:, first:].ravel(), rcond=1e-9)[0]
    rest = np.zeros_like(x)
    rest[:, first:] = (x[:, first:] * usable - past @ taps) * 0.5**0.5
    return rest
