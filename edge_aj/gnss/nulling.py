"""What several channels tell about a jammer, and the continuous weights that null it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_aj.dsp.remedies import LEAST_POWER
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import lagged_covariance

Complex = NDArray[np.complex128]

TAP_COUNTS = (1, 3, 5, 11, 21)
MAX_TAPS = 31

_MOST_WEIGHTS = 128
_SAMPLES_PER_WEIGHT = 16
_SHORTEST_GAP_SAMPLES = 4
_LOADING = 1e-7
"""Relative to a channel's power: just over the rounding in the covariance."""
_WORTH_MORE_TAPS = 1.04
_BLOCKS_BETWEEN_SURVEYS = 64
# The satellites themselves make the channels alike enough to cancel a few percent of the power.
_JAMMED_ABOVE, _CLEAR_BELOW, _SURELY_JAMMED = 1.3, 1.2, 2.0


@dataclass(frozen=True)
class Covariance:
    """A block's space-time covariance, with tap ``k`` of channel ``c`` at index ``c * taps + k``."""

    matrix: Complex
    taps: int
    samples: int

    @classmethod
    def of(cls, stretches: list[Samples], taps: int) -> "Covariance":
        counts = [stretch.shape[1] - taps + 1 for stretch in stretches]
        total = sum(counts)
        parts = [
            lagged_covariance(part, taps) * (n / total) for part, n in zip(stretches, counts, strict=True)
        ]
        matrix = sum(parts[1:], parts[0])
        powers = matrix.diagonal().real
        powers = np.maximum(np.where(powers > 0, powers, powers.max() or 1), LEAST_POWER)
        matrix.flat[:: len(matrix) + 1] += _LOADING * powers
        return cls(matrix, taps, total)

    def shortened(self, taps: int) -> "Covariance":
        """The covariance of the central taps alone."""
        channels, first = len(self.matrix) // self.taps, (self.taps - taps) // 2
        kept = slice(first, first + taps)
        blocks = self.matrix.reshape(channels, self.taps, channels, self.taps)[:, kept, :, kept]
        return Covariance(blocks.reshape(channels * taps, -1), taps, self.samples)

    @property
    def spatial(self) -> Complex:
        return self.matrix if self.taps == 1 else self.shortened(1).matrix

    def least_power(self, beam: Complex) -> tuple[Complex, float]:
        """The ``(channels, taps)`` weights of least power that pass `beam` undistorted, and that power.

        Every tap is constrained (Frost's beamformer), so that the taps shape the null and not the signal. The
        power is what fresh samples would give: on the samples they were fitted to, more weights always win.
        """
        weights, power = self._solve(beam)
        loading = _LOADING
        # With no noise, the samples can repeat and so can their rounding, which then outgrows the loading.
        while power <= 0 and loading < 1:
            loading *= 10
            loaded = replace(self, matrix=self.matrix + np.diag(loading * self.matrix.diagonal()))
            weights, power = loaded._solve(beam)
        return weights, power

    def _solve(self, beam: Complex) -> tuple[Complex, float]:
        taps, centre = self.taps, self.taps // 2
        fresh_over_fitted = 1 / (1 - (len(self.matrix) - taps) / self.samples)
        if taps == 1:
            weights = np.linalg.solve(self.matrix, beam)
            power = 1 / float(np.vdot(beam, weights).real)
            return np.asarray(power * weights[:, None]), power * fresh_over_fitted
        constraints = (beam[:, None, None] * np.eye(taps)).reshape(-1, taps)
        whitened = np.linalg.solve(self.matrix, constraints)
        mix = np.linalg.inv(constraints.conj().T @ whitened)[:, centre]
        return (whitened @ mix).reshape(-1, taps), float(mix[centre].real) * fresh_over_fitted


def stretches_between_gaps(x: Samples, absent: NDArray[np.bool_] | None) -> list[Samples]:
    """The parts of `x` that are long enough to estimate from. A lone zero is a sample like any other."""
    if absent is None:
        return [x] if x.shape[1] > MAX_TAPS else []
    runs = np.flatnonzero(np.diff(absent, prepend=False, append=False)).reshape(-1, 2)
    gaps = runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_GAP_SAMPLES]
    edges = np.concatenate([[0], gaps.ravel(), [x.shape[1]]]).reshape(-1, 2)
    return [x[:, start:stop] for start, stop in edges if stop - start > MAX_TAPS]


def _one_direction_stands_out(covariance: Complex) -> bool:
    """A weak jammer raises one eigenvalue; coupling between close antennas spreads them all a little."""
    amplitudes = np.sqrt(covariance.diagonal().real)
    eigenvalues = np.linalg.eigvalsh(covariance / np.outer(amplitudes, amplitudes))
    return bool(eigenvalues[-1] > 2.2 * eigenvalues[(len(eigenvalues) - 1) // 2])


@dataclass(frozen=True)
class Observation:
    """One block as power inversion sees it."""

    covariance: Covariance
    jammed: bool
    inversion: Complex
    """The weights of least power with unit gain on the reference channel."""
    surveyed: bool
    """Whether the taps were chosen afresh, as they are now and then and on any change for the worse."""


class Observer:
    """Decides whether the channels share a jammer, and uses no more taps than its null needs."""

    def __init__(self, channels: int, *, taps: int | None) -> None:
        self._channels = channels
        self._tap_counts = [taps] if taps else [n for n in TAP_COUNTS if n * channels <= _MOST_WEIGHTS]
        self._taps = 0
        self._surveyed_power = 0.0
        self._blocks_since_survey = 0
        self._jammed = False

    def observe(self, stretches: list[Samples], reference: int) -> Observation | None:
        """None if the stretches are too short to tell."""
        most_taps = sum(stretch.shape[1] for stretch in stretches) / (_SAMPLES_PER_WEIGHT * self._channels)
        tap_counts = [taps for taps in self._tap_counts if taps <= most_taps]
        if not tap_counts:
            return None
        beam = np.zeros(self._channels, np.complex128)
        beam[reference] = 1
        self._blocks_since_survey += 1
        power = np.inf
        if self._taps in tap_counts and self._blocks_since_survey < _BLOCKS_BETWEEN_SURVEYS:
            covariance = Covariance.of(stretches, self._taps)
            weights, power = covariance.least_power(beam)
        if not power <= 1.1 * self._surveyed_power:
            longest = Covariance.of(stretches, tap_counts[-1])
            trials = [(part, *part.least_power(beam)) for part in map(longest.shortened, tap_counts)]
            least = min(trial[2] for trial in trials)
            covariance, weights, power = next(
                trial for trial in trials if trial[2] <= _WORTH_MORE_TAPS * least
            )
            self._taps, self._surveyed_power, self._blocks_since_survey = covariance.taps, power, 0
        centre = reference * covariance.taps + covariance.taps // 2
        reduction = covariance.matrix[centre, centre].real / power
        self._jammed = bool(reduction > (_CLEAR_BELOW if self._jammed else _JAMMED_ABOVE)) and (
            reduction > _SURELY_JAMMED or _one_direction_stands_out(covariance.spatial)
        )
        return Observation(covariance, self._jammed, weights, not self._blocks_since_survey)
