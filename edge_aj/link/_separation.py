"""Blind separation: whiten the branches, then turn them until they are independent.

Whatever is true of one emitter and not of the others gives a matrix that is diagonal at the right turn: its
fourth-order cumulants, its level over time, its level over frequency, its cyclic prefix, its strength.
"""

from functools import cached_property

import numpy as np

from edge_aj.dsp.fourier import fft
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import covariance, segment_covariances, weigh
from edge_aj.kernels._directions import squared_norms
from edge_aj.kernels._moments import run_means
from edge_aj.kernels._tracker import MAX_JAMMERS
from edge_aj.kernels._turning import (
    cumulant_slices,
    departures,
    diagonalise,
    levels_of,
    loudness_after,
    mean_volume,
    principal_axes,
    turned,
)
from edge_aj.link._front import Complex, Real
from edge_aj.link._traits import BANDS, SLOT_SAMPLES, Kind, Traits, find_repeat

LEAST_SAMPLES = 4 * SLOT_SAMPLES
_ONE_AXIS = 70.0
_EMPTY = 1e-11  # of the strongest direction's power: only rounding is left


class Streams:
    """Independent streams of unit power, loudest first.

    Only the first `count` are separated and kept as samples; the other directions hold noise or nothing.
    """

    def __init__(self, branches: Samples, *, keep_all: bool = False) -> None:
        self.samples = branches.shape[1] // SLOT_SAMPLES * SLOT_SAMPLES
        self.branches = x = branches[:, branches.shape[1] - self.samples :]
        self.axis_powers, axes = _principal_axes(x)
        sizes = np.sqrt(self.axis_powers)
        self.weights: Complex = (axes / sizes).T.copy()
        self.mixing: Complex = axes * sizes
        """Column k is how stream k appears on the branches."""
        powers = self.axis_powers.tolist()
        filled = [power for power in powers if power > _EMPTY * powers[0]]
        above = sum(keep_all or power > 2.5 * filled[-1] for power in filled)
        # The faintest direction is the measure of noise, unless it is the only one left for a sender.
        self.count = min(max(above + (above == len(filled) - 1), 2), len(filled), MAX_JAMMERS + 1)
        self.y = weigh(x, self.weights[: self.count])
        self._spectra = fft(self.y, norm="ortho")
        self.slots = segment_covariances(self.y, SLOT_SAMPLES)
        self.bands = segment_covariances(self._spectra, self.samples // BANDS)

        if self.count == 1:
            self._turn(np.eye(1, dtype=np.complex128))
            return
        matrices = self._matrices()
        turn = self._turn(self._unless_implausible(diagonalise(matrices)))
        # Two Gaussian streams may still be mixed, if one is OFDM and nothing else tells them apart.
        if powers[0] < 300 * powers[1] and not any(traits.sub_gaussian for traits in self.traits):
            lags = {traits.repeat_lag for traits in self.traits} - {0}
            lags = lags or {
                find_repeat(np.sum([traits.autocorrelation for traits in self.traits], axis=0))
            } - {0}
            if lags:
                repeats = [np.sqrt(2) * self.lagged(lag)[None] for lag in sorted(lags)]
                self._turn(diagonalise(np.concatenate([turned(matrices, turn), *repeats])))

    def _unless_implausible(self, turn: Complex) -> Complex:
        """Two equally loud streams on nearly one axis are one emitter, cut in two along its own faults."""
        powers = self.axis_powers[: self.count]
        if powers[0] <= _ONE_AXIS * powers[1]:
            return turn
        *_, second, first = sorted((powers @ np.square(np.abs(turn))).tolist())
        return np.eye(self.count, dtype=np.complex128) if first < 5 * second else turn

    def _matrices(self) -> Complex:
        band_levels = sum(levels_of(self.bands), np.zeros(BANDS))
        # Narrow signals stay correlated within a slot, which would pass for structure.
        slot_weight = 1 / (1 + band_levels.dot(band_levels) / (4 * BANDS * self.count**2))
        # Above 1 where the emitters switch on and off together, as a reactive jammer makes them.
        together = max(mean_volume(self.slots), 1.0)
        strengths = np.zeros((1, self.count, self.count), np.complex128)
        powers = self.axis_powers[: self.count].tolist()
        for k, power in enumerate(powers):
            strengths[0, k, k] = ((power / powers[-1] - 1) / self.samples) ** 0.5
        return np.concatenate(
            [
                cumulant_slices(self.y, together),
                departures(self.slots, slot_weight),
                departures(self.bands, 1.0),
                strengths,
            ]
        )

    def _turn(self, turn: Complex) -> Complex:
        """Replace the streams by ``turnᴴ streams``, loudest first. Returns the turn in that order."""
        count, loudness = self.count, loudness_after(turn, self.mixing, self.slots)
        turn = turn.take(sorted(range(count), key=lambda k: -loudness[k]), axis=1)
        self.weights[:count] = turn.T.dot(self.weights[:count])
        self.mixing[:, :count] = self.mixing[:, :count].dot(turn)
        self.y, self._spectra = weigh(self.y, turn.T), weigh(self._spectra, turn.T)
        self.slots, self.bands = turned(self.slots, turn), turned(self.bands, turn)
        self._band_chances: dict[int, Real] = {}
        self._overlaps: dict[tuple[int, int], tuple[float, float]] = {}
        slot_levels, band_levels = levels_of(self.slots), levels_of(self.bands)
        self.traits = [
            Traits(self.y[k], self._spectra[k], slot_levels[k], band_levels[k]) for k in range(count)
        ]
        return turn

    def lagged(self, lag: int) -> Complex:
        """The mean of ``y[n + lag] y[n]ᴴ``."""
        return covariance(np.concatenate([self.y[:, lag:], self.y[:, :-lag]]))[: self.count, self.count :]

    @cached_property
    def on_powers(self) -> Real:
        """Of every direction, relative to its mean."""
        return np.array([t.on_power for t in self.traits] + [1.0] * (len(self.weights) - self.count))

    @cached_property
    def loudness(self) -> Real:
        """Each stream's power on a branch, on average, while it is on."""
        return squared_norms(self.mixing, of_columns=True) * self.on_powers / len(self.mixing)

    @cached_property
    def beam_powers(self) -> Real:
        """Each stream's mean power through weights of unit norm, which leave white noise at its level."""
        return 1 / squared_norms(self.weights)

    def power_apart(self, stream: int) -> float:
        """A stream's power while it is on, in the beam that nulls the others."""
        return float(self.beam_powers[stream] * self.on_powers[stream])

    def overlap(self, a: int, b: int) -> tuple[float, float]:
        """How much more often than by chance two streams share a time, and a frequency."""
        pair = (a, b) if a < b else (b, a)
        if pair not in self._overlaps:
            first, second = self.traits[a], self.traits[b]
            in_time = float(first.slot_levels.dot(second.slot_levels)) / len(self.slots)
            self._overlaps[pair] = in_time, float(first.band_levels.dot(second.band_levels)) / BANDS
        return self._overlaps[pair]

    def band_chances(self, weak: int) -> Real:
        """In each band, the squared product with the loudest stream that a stream shows by chance."""
        if weak not in self._band_chances:
            length = self.samples // BANDS
            products = run_means(self.traits[0].bin_powers, length, self.traits[weak].bin_powers)
            self._band_chances[weak] = products * (max(self.overlap(0, weak)[0], 0.2) / length)
        return self._band_chances[weak]

    def chance(self, a: int, b: int) -> float:
        """The squared correlation that two independent streams like these show by chance."""
        in_time, in_frequency = self.overlap(a, b)
        return float(max(in_time, 0.01) * max(in_frequency, 0.1) / self.samples)

    @property
    def hears_something(self) -> bool:
        """Whether the loudest stream is more than receiver noise."""
        top, shape = self.traits[0], sorted(abs(gain) ** 2 for gain in self.mixing[:, 0].tolist())
        on_every_branch = shape[-2] > 0.02 * shape[-1]
        strong = self.axis_powers[0] * top.on_power > 2.5 * self.axis_powers[-1]
        return bool(strong and on_every_branch) or top.kind is not Kind.NOISE or top.on_power > 2


def _principal_axes(x: Samples) -> tuple[Real, Complex]:
    """The power along each, strongest first, and the axes as columns."""
    powers, axes = principal_axes(covariance(x))
    if powers[-1] < 1e-6 * powers[0]:
        # Single precision is at its limit here, but not once the axes are apart.
        finer, turn = principal_axes(covariance(weigh(x, axes.T / np.sqrt(powers[0]))))
        powers, axes = finer * powers[0], axes @ turn
    return np.maximum(powers, 0.1 * _EMPTY * powers[0]), axes
