"""Spends too few antennas on the jammers that excision cannot remove.

Least power splits one null between a noise jammer and a tone, and so removes neither. Here the covariance is
taken over time-frequency cells, discounting those where the output stands out: excision will cut them anyway.
"""

from dataclasses import replace

import numpy as np

from edge_aj.dsp.remedies import LEAST_POWER
from edge_aj.dsp.stage import Samples
from edge_aj.dsp.stft import Signal, stft
from edge_aj.gnss.nulling import Complex, Covariance, Observation
from edge_aj.kernels._array import combine

_FRAME_SIZES = (32, 128, 2048)
_FEWEST_SAMPLES = 4 * _FRAME_SIZES[-1]
_FIRST_ROUNDS = 6
_SPARE_NULL_BELOW = 3
"""Two eigenvalues this close are both noise, so the array has a null to spare."""
_WORTH_TRYING, _WORTH_USING = 0.8, 0.5
_GEOMETRIC_OVER_MEAN_OF_NOISE = np.exp(-np.euler_gamma)


def _noise_left(cells: Signal) -> float:
    """The power of Gaussian noise with the cells' geometric mean, which a sparse jammer hardly raises."""
    log_power = 2 * np.log(np.abs(cells) + np.finfo(np.float32).tiny).mean(dtype=np.float64)
    return max(float(np.exp(log_power) / _GEOMETRIC_OVER_MEAN_OF_NOISE), LEAST_POWER)


def _least_noise_left(y: Signal) -> float:
    """Per sample, at the frame size that makes the jammer sparsest."""
    return min(_noise_left(stft(y, size)) / (size / 2) for size in _FRAME_SIZES)


def _reweighted(
    x: Samples, size: int, weights: Complex, element: Complex, rounds: int
) -> tuple[Covariance, Complex, float]:
    """The discounted covariance, its power inversion, and the noise per sample that this leaves."""
    cells = np.array([stft(row, size).ravel() for row in x])
    for _ in range(rounds):
        y = combine(cells, weights)
        noise = np.float32(3 * _noise_left(y))
        covariance = Covariance.of([cells * (noise / (noise + y.real**2 + y.imag**2))], 1)
        weights = covariance.least_power(element)[0]
    return covariance, weights, _noise_left(combine(cells, weights)) / (size / 2)


class Triage:
    """Replaces an observation by the discounted one, while that leaves much less for after excision."""

    def __init__(self) -> None:
        self._chosen: tuple[int, Complex] | None = None

    def __call__(self, seen: Observation, x: Samples, element: Complex) -> Observation:
        if not seen.jammed or x.shape[1] < _FEWEST_SAMPLES:
            self._chosen = None
        elif seen.surveyed:
            self._chosen = self._survey(seen, x, element)
        if not self._chosen:
            return seen
        size, weights = self._chosen
        covariance, weights, _ = _reweighted(x, size, weights, element, 2)
        self._chosen = size, weights
        return replace(seen, covariance=covariance, inversion=weights)

    @staticmethod
    def _survey(seen: Observation, x: Samples, element: Complex) -> tuple[int, Complex] | None:
        smallest, next_smallest = np.linalg.eigvalsh(seen.covariance.spatial)[:2]
        if next_smallest < _SPARE_NULL_BELOW * smallest:
            return None
        y = combine(x, seen.inversion)[seen.covariance.taps :]
        left = _least_noise_left(y)
        reference = x[element.real.argmax()]
        if left > _WORTH_TRYING * y.var() and _least_noise_left(reference) > _WORTH_TRYING * reference.var():
            return None
        chosen, to_beat = None, _WORTH_USING * left
        for size in _FRAME_SIZES:
            _, weights, noise = _reweighted(x, size, element[:, None], element, _FIRST_ROUNDS)
            if noise < to_beat:
                chosen, to_beat = (size, weights), noise
        return chosen
