"""What one stream looks like: noise, a tone, a sweep, or something that carries data."""

from enum import Enum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge_aj.dsp.fourier import fft, ifft
from edge_aj.kernels._array import segment_covariances
from edge_aj.kernels._moments import (
    mean_of,
    modulus_error,
    peak_of,
    phases_of,
    run_means,
    smoothness,
    when_on,
)
from edge_aj.kernels._moments import mean_product as mean_product
from edge_aj.kernels._moments import power_of as power_of
from edge_aj.link._front import Mask, Real
from edge_aj.link._lines import without_lines

Signal = NDArray[np.complex64]

SLOT_SAMPLES = 64
"""Levels are measured over time in slots of this length."""
BANDS = 64
"""And over frequency in this many bands."""

LINE_NARROWNESS = 30.0
"""From here on, a stream fills about two bands."""

BOTH_REAL_VALUED = 0.3
"""Of two improprieties' product. Two such signals in quadrature add up to a constant modulus too."""

_HARMLESS = 2e-4  # a share of the output
_SHORTEST_REPEAT = 24  # the taps themselves correlate noise over less
_REPEAT_SIGNIFICANCE = 20.0
_FFT_SIZES = (64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)


class Kind(Enum):
    NOISE = "noise"
    TONE = "tone"
    SWEEP = "sweep"
    MODULATED = "modulated"


def on_power(y: Signal) -> float:
    """The power of a signal while it is on."""
    levels = run_means(power_of(y), 256)
    return float(levels.dot(levels) / (levels.sum() + 1e-300))


def interior(on: Mask) -> Mask:
    """Without the slots in which a burst starts or stops, unless there are no others."""
    inside = on.copy()
    inside[1:] &= on[:-1]
    inside[:-1] &= on[1:]
    return inside if inside.any() else on


def find_repeat(autocorrelation: Signal, burstiness: float = 1.0) -> int:
    """The lag at which part of the signal repeats, as OFDM's cyclic prefix does, or 0."""
    strength = power_of(autocorrelation[: len(autocorrelation) // 2])
    if len(strength) < 4 * _SHORTEST_REPEAT:
        return 0
    floor = (
        mean_of(strength[_SHORTEST_REPEAT:]) * burstiness
        if burstiness > 1.2
        else mean_of(strength[len(strength) // 4 :])
    )
    if peak_of(strength[_SHORTEST_REPEAT:]) <= _REPEAT_SIGNIFICANCE * floor:
        return 0
    lags = (strength[_SHORTEST_REPEAT:] > _REPEAT_SIGNIFICANCE * floor).nonzero()[0] + _SHORTEST_REPEAT
    # A narrow spectrum also correlates, but falls away steadily from lag 0.
    for lag in lags[(-strength[lags]).argsort()][:24].tolist():
        if strength[lag] > 0.5 * _REPEAT_SIGNIFICANCE * mean_of(strength[lag // 2 : 3 * lag // 4]):
            return int(lag)
    return 0


class Traits:
    """Measures of a stream of unit mean power, each worked out when first asked for."""

    def __init__(self, y: Signal, spectrum: Signal, slot_levels: Real, band_levels: Real) -> None:
        self.y, self.spectrum = y, spectrum
        self.slot_levels, self.band_levels = slot_levels, band_levels
        self.share = 1.0
        """Of the stream's power, if this is what is left of it."""
        self.on, self.on_slots, self.on_power = when_on(slot_levels)
        self.narrowness = float(band_levels.dot(band_levels)) / BANDS
        """About how many samples it takes to get one independent one."""

    @classmethod
    def of(cls, y: Signal) -> "Traits":
        """Of any signal; one that is no whole number of slots is padded."""
        given, y = y, np.zeros(len(y) + -len(y) % SLOT_SAMPLES, np.complex64)
        y[: len(given)] = given / np.abs(given).max()
        y *= np.float32(mean_of(power_of(y)) ** -0.5)
        spectrum = fft(y, norm="ortho")
        return cls(
            y, spectrum, run_means(power_of(y), SLOT_SAMPLES), run_means(power_of(spectrum), len(y) // BANDS)
        )

    @cached_property
    def power(self) -> NDArray[np.float32]:
        return power_of(self.y)

    @cached_property
    def bin_powers(self) -> NDArray[np.float32]:
        return power_of(self.spectrum)

    @cached_property
    def fourth_moment(self) -> float:
        return mean_product(self.power, self.power)

    @cached_property
    def impropriety(self) -> float:
        """1 for a real-valued signal such as BPSK, 0 for most others."""
        return abs(complex(self.y.dot(self.y))) / len(self.y)

    @cached_property
    def modulus_error(self) -> tuple[Signal, float]:
        """``y (|y|² - mean)``, which follows whatever is added to the signal, and its power."""
        error = modulus_error(self.y, self.fourth_moment, 1.0)
        return error, float(np.vdot(error, error).real) / len(error)

    def probes(self) -> list[tuple[Signal, float, float]]:
        """Signals whose correlation with an intruder is its amount: each with its variance, and the least
        share that it should report. The modulus is the finer, but only of a small intruder."""
        slope = 2 - self.fourth_moment
        if slope < 0.4 or self.impropriety > BOTH_REAL_VALUED:
            return [(self.y, 1.0, _HARMLESS)]
        probe = modulus_error(self.y, self.fourth_moment, 1 / slope)
        return [(self.y, 1.0, 0.05), (probe, self.modulus_error[1] / slope**2, _HARMLESS)]

    @cached_property
    def steady(self) -> Signal:
        """The samples while it is on, without the slots in which it starts or stops."""
        if self.on_slots == len(self.on):
            return self.y
        return self.y.reshape(-1, SLOT_SAMPLES)[interior(self.on)].ravel()

    @cached_property
    def kurtosis(self) -> float:
        """While on: 0 for noise and OFDM, -0.68 for 16-QAM, -1 for a constant envelope."""
        if self.steady is self.y:
            return self.fourth_moment - 2
        power = power_of(self.steady)
        return mean_product(power, power) / mean_of(power) ** 2 - 2

    def is_sub_gaussian(self, sigmas: float) -> bool:
        chance = 2 * (0.7 * self.narrowness / len(self.steady)) ** 0.5
        return bool(self.kurtosis < -min(0.8, max(0.1, sigmas * chance)))

    @cached_property
    def sub_gaussian(self) -> bool:
        return self.is_sub_gaussian(4.5)

    @property
    def likely_kind(self) -> Kind:
        """For a stream that is known to be an emitter, whose modulus echoes may have blurred."""
        blurred = self.kind is Kind.NOISE and (self.bare.is_sub_gaussian(2.8) or self.bare.is_real_valued)
        return Kind.MODULATED if blurred else self.kind

    @cached_property
    def is_real_valued(self) -> bool:
        """Whether its square has a line, as that of BPSK does at any carrier offset and through echoes."""
        squared = np.square(self.steady[:4096])
        line = peak_of(power_of(fft(squared))) / (len(squared) * mean_of(power_of(self.steady[:4096]))) ** 2
        return bool(line > max(0.03, 50 * self.narrowness / len(squared)))

    @cached_property
    def autocorrelation(self) -> Signal:
        return np.asarray(ifft(self.bin_powers))

    @cached_property
    def repeat_lag(self) -> int:
        if self.sub_gaussian:
            return 0
        return find_repeat(self.autocorrelation, self.on_power) or self._find_short_prefix()

    @property
    def is_periodic(self) -> bool:
        """Whether it repeats at half or twice `repeat_lag` too, which a cyclic prefix does not."""
        lag, near = self.repeat_lag, np.arange(-4, 5)
        others = self.autocorrelation.take(np.concatenate([near + lag // 2, near + 2 * lag]), mode="wrap")
        return bool(
            np.abs(others).max()
            > max(0.5 * abs(self.autocorrelation[lag]), 3.5 * (self.narrowness / len(self.y)) ** 0.5)
        )

    def _find_short_prefix(self) -> int:
        """A short prefix on long symbols is faint on average, but exact where it lies."""
        strength = power_of(self.autocorrelation[: len(self.y) // 3])
        if len(strength) <= _FFT_SIZES[0]:
            return 0
        least = max(1e-3, 2 * mean_of(strength[_FFT_SIZES[0] :]))
        likely = (lag for lag in _FFT_SIZES if lag < len(strength) and strength[lag] > least)
        return next((lag for lag in likely if self.has_prefix(lag)), 0)

    def has_prefix(self, lag: int) -> bool:
        """Whether short stretches recur exactly, and the rest not at all."""
        span = max(lag // 16, 8, 2 * int(3 * self.narrowness + 1))
        if span > lag // 4:
            return False
        # Half-overlapping spans, so that one of them lies within each prefix.
        pieces = segment_covariances(np.array([self.y[lag:], self.y[:-lag]]), span // 2)
        pieces = pieces[1:] + pieces[:-1]
        likeness = np.abs(pieces[:, 0, 1]) ** 2 / (pieces[:, 0, 0] * pieces[:, 1, 1] + 1e-12).real
        surprise = -np.log1p(-0.999 * likeness) * (span / self.narrowness - 1)
        return bool(surprise.dot(surprise > 9) > 30 + 0.01 * len(surprise) and np.median(surprise) < 2.5)

    def merely_repeats(self, louder: "Traits") -> bool:
        """Whether it counts as modulated only for a likeness to itself that is not its own prefix."""
        lag = self.repeat_lag
        if not lag or (
            lag in _FFT_SIZES and lag != louder.repeat_lag and abs(self.autocorrelation[lag]) > 0.05
        ):
            return False
        return not self.is_real_valued and not self.has_prefix(lag)

    def has_own_prefix(self, other: "Traits") -> bool:
        return bool(self.repeat_lag) and not self.merely_repeats(other)

    @property
    def bare(self) -> "Traits":
        """Without its steady lines. A receiver's own spurs would otherwise pass for modulation."""
        return self._without_lines or self

    @property
    def unspurred(self) -> "Traits":
        """`bare`, unless the lines are its own: spurs lend noise some modulus, but less than FSK has."""
        return self if self.kurtosis < -0.5 else self.bare

    @cached_property
    def _without_lines(self) -> "Traits | None":
        """Never `self`: that cycle would keep a review's samples alive until the next garbage collection."""
        if peak_of(self.bin_powers) < 0.02 * len(self.y) or self.on_slots < 0.9 * len(self.on):
            return None
        rest = without_lines(self.y, self.spectrum)
        if rest is None:
            return None
        bare = Traits.of(rest)
        bare.share, bare._without_lines = float(np.vdot(rest, rest).real) / len(rest), None
        return bare

    @cached_property
    def kind(self) -> Kind:
        if self.sub_gaussian and self.narrowness > 3 and self._line_share() > 0.75 * np.sqrt(-self.kurtosis):
            return Kind.TONE
        if (bare := self.bare) is not self:
            more_lines = (
                bare.narrowness > 2.5
                and self.kurtosis > -0.75
                and peak_of(bare.bin_powers) > 0.03 * len(self.y)
            )
            if bare.share < 0.1 or more_lines or (bare.kind is Kind.NOISE and not bare.is_real_valued):
                return Kind.TONE if bare.share < 0.7 else Kind.NOISE
            if not self.sub_gaussian:
                return Kind.MODULATED
        if not self.sub_gaussian:
            return Kind.MODULATED if self.repeat_lag else Kind.NOISE
        return Kind.SWEEP if self._glides() else Kind.MODULATED

    def share_near(self, centre: int, bins: int) -> float:
        """Of the power, within so many bins of a frequency."""
        return float(self.bin_powers.take(np.arange(-bins, bins + 1) + centre, mode="wrap").sum()) / len(
            self.y
        )

    def _line_share(self) -> float:
        return self.share_near(int(self.bin_powers.argmax()), 2 * len(self.on) // self.on_slots)

    def _glides(self) -> bool:
        """Whether the frequency changes smoothly, and either for long or always in the same way."""
        y = phases_of(self.steady[:4096])
        closely = smoothness(y, 1)
        if closely < max(0.1, 8 / len(y) ** 0.5):
            return False
        # Slow symbols are smooth for a while too, but they are narrow, and not for as long.
        lags = [lag for lag in (64, 400) if 3 * lag < len(y)] or [len(y) // 4]
        if smoothness(y, lags[0]) > 0.87 * closely and (
            self.narrowness < 12 or smoothness(y, lags[-1]) > 0.6 * closely
        ):
            return True
        if smoothness(y, 6) < 0.5 * closely:
            return False
        return bool(
            np.abs(self.autocorrelation[len(self.y) // 8 : len(self.y) // 2]).max()
            > 0.65 * (-self.kurtosis) ** 0.5
        )
