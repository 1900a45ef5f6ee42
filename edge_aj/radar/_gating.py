"""The last resort against a repeater whose slices cannot be tracked: find when it is on, to blank that."""

import numpy as np
from numpy.typing import NDArray

from edge_aj.radar._pulse import Pulse, Signal

_ON, _OFF = 0.25, 0.04
"""Shares of the jammer's power. Echoes that beat spend much time between the two; a switch does not."""
_OFF_OVER_NOISE = 6


def jammed_samples(pulse: Pulse, x: Signal, noise_power: float, level: float) -> NDArray[np.bool_] | None:
    """Where a signal far above the noise is on, if it switches like an interrupted-sampling repeater."""
    if level < _OFF_OVER_NOISE * noise_power:
        return None
    power = x.real**2 + x.imag**2
    # `level` is a mean over stretches, which hold pauses too if the slices are short.
    for _ in range(3):
        level = float(np.mean(power[power > max(_ON * level, _OFF_OVER_NOISE * noise_power)]))
    on, off_power = power > _ON * level, max(_OFF * level, _OFF_OVER_NOISE * noise_power)
    if level < 30 * noise_power or np.count_nonzero(power > off_power) > 1.6 * np.count_nonzero(on):
        return None
    # A lone sample over the threshold may be noise, far from the train.
    on &= np.roll(on, 1) | np.roll(on, -1)
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False))
    if len(edges) < 8 or not 0.6 * pulse.on_samples < edges[-1] - edges[0] < 2 * pulse.length:
        return None
    off = power[edges[0] : edges[-1]] < off_power
    between = len(off) - np.count_nonzero(off) - np.count_nonzero(on)
    longest = np.max(edges[1::2] - edges[::2])
    if np.mean(off) < 0.3 or between > 0.12 * len(off) or longest > 0.3 * pulse.on_samples:
        return None
    return np.convolve(on | (power > 2 * off_power), np.ones(3), "same") > 0
