"""A tone jammer can be subtracted from a window, which shows the sender as if it had been heard alone."""

import numpy as np

from edge_aj.dsp.fourier import fft
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import segment_covariances
from edge_aj.link._front import Complex, Real, Window
from edge_aj.link._smooth import smoothest_taps
from edge_aj.link._traits import BANDS, power_of

_STEP_SAMPLES = 8
_DEGREE = 9  # of the polynomial that follows the tone's amplitude and its offset from a bin


def _glide(line: Complex) -> Real:
    """The phase of a line near 0 Hz, if its frequency changes evenly, as a very slow sweep's does."""
    time = np.arange(len(line))
    coarse = line[: len(line) // _STEP_SAMPLES * _STEP_SAMPLES].reshape(-1, _STEP_SAMPLES).sum(axis=1)
    (heard,) = coarse.nonzero()
    if len(heard) < 8:
        return np.zeros(len(line))
    phases = np.unwrap(np.angle(coarse[heard]))
    return np.asarray(np.polyval(np.polyfit((heard + 0.5) * _STEP_SAMPLES, phases, 2), time))


def without_tone(window: Window) -> Samples:
    """The window less its strongest line and that line's IQ image, with zeros where it is damaged."""
    x, size = window.x, window.samples
    sound, time = window.heard, np.arange(x.shape[1])
    powers = power_of(fft(x[:, :size]))
    turns = 2 * np.pi * powers.sum(axis=0).argmax() / size * time
    turns += _glide(x[powers.max(axis=1).argmax()] * sound * np.exp(-1j * turns))
    shapes = np.polynomial.legendre.legvander(2 * time / len(time) - 1, _DEGREE).T * sound
    lines = np.concatenate([shapes * np.cos(turns), shapes * np.sin(turns)])
    amounts = np.linalg.lstsq(lines @ lines.T, lines @ x.T, rcond=1e-12)[0]
    return np.asarray((x - amounts.T @ lines) * sound, np.complex64)


def matching_taps(x: Samples, count: int) -> Complex:
    """Filters that add up a lone emitter from all antennas in phase, with the smoothest response."""
    samples = x.shape[1] // BANDS * BANDS
    powers, axes = np.linalg.eigh(segment_covariances(fft(x[:, -samples:]), samples // BANDS))
    directions, excess = axes[:, :, -1], np.maximum(powers[:, -1] - 2 * powers[:, -2], 0)
    weights = excess / (excess + 0.1 * excess.max() + 1e-300) + 1e-4
    return smoothest_taps(directions, weights, count)
