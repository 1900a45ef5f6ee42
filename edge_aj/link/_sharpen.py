"""Taps that give a single-carrier sender its modulus back.

A null says nothing of the bands that the jammer leaves free, where it may lose the sender. The modulus does.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_aj.dsp.fourier import fft
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._gaps import out_of_reach
from edge_aj.link._echoes import shaped
from edge_aj.link._front import Complex, Mask
from edge_aj.link._traits import Signal, power_of

_ROUNDS = 30
_MOST_SAMPLES = 6144
_CHANCE = 2.6  # in kurtosis, per square root of the taps per sample
_SETTLED = 5e-4  # in kurtosis


def _square_line(y: Signal) -> Signal:
    """The strongest line in the square of `y`: twice the carrier, if `y` is real-valued."""
    size = 4 * 1024 * -(-len(y) // 1024)
    cycles = power_of(fft(y * y, size)).argmax() / size
    return np.asarray(np.exp(2j * np.pi * cycles * np.arange(len(y))), np.complex64)


def sharpest_taps(x: Samples, counted: Mask, taps: Complex, *, real_valued: bool) -> Complex | None:
    """From `taps`, the nearest ones of least kurtosis over the `counted` instants, if that is low."""
    count = taps.shape[1]
    used = out_of_reach(~counted, count)[-_MOST_SAMPLES:]
    samples = np.count_nonzero(used)
    if samples < 20 * taps.size:
        return None
    rows = sliding_window_view(x, count, axis=1)[:, -len(used) :, ::-1].transpose(0, 2, 1)
    rows = (rows * used).reshape(taps.size, -1)
    powers, axes = np.linalg.eigh(rows.astype(np.complex128) @ rows.conj().T / samples)
    inverse, weights = shaped(axes, 1 / np.maximum(powers, 1e-8 * powers[-1])), taps.ravel()
    line = _square_line(weights.conj().astype(np.complex64) @ rows) if real_valued else 0
    best, least, step = weights, np.inf, 1.0
    for _ in range(_ROUNDS):
        y = weights.conj().astype(np.complex64) @ rows
        size = float(np.vdot(y, y).real / samples) ** 0.5
        y, weights = y / size, weights / size
        power, mirrored = power_of(y), y * np.conj(line)
        impropriety = complex(y @ mirrored) / samples
        kurtosis = float(power @ power) / samples - 2 - abs(impropriety) ** 2
        if kurtosis < least:
            if kurtosis > least - _SETTLED:
                break
            best, least = weights, kurtosis
            pull = rows @ (y.conj() * power - impropriety.conjugate() * mirrored) / samples
            slope = (inverse @ pull - (2 + kurtosis) * weights) / max(-kurtosis, 0.5)
        else:
            step /= 2
        weights = best - step * slope
    # So many taps could give noise some modulus too.
    return best.reshape(taps.shape) if least < -0.2 - _CHANCE * (taps.size / samples) ** 0.5 else None
