"""Which antenna hears a lone emitter best."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_aj.dsp.fourier import fft
from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import combine, segment_covariances
from edge_aj.kernels._moments import part_means
from edge_aj.kernels._turning import levels_of, principal_axes
from edge_aj.link._front import Complex, Front, Real, Window
from edge_aj.link._traits import BANDS, SLOT_SAMPLES, power_of
from edge_aj.link._view import View

_CLIPPING_NOISE = 0.02  # of the signal's power, per share of samples clipped
_LINE_OVER_MEDIAN = 25.0
_UNEVEN_SIGMAS = 3.5
_BETTER = 1.03
_MUCH_BETTER = 2.5  # where the change cannot be hidden by a gain
_FAILED = 10.0  # so much better that one window is proof
_SAME_DIRECTION = 0.8
_FADING = 0.7
_HIGH_SNR = 12.0
_LEAST_CONTRAST = 0.06  # chance alone makes some pieces a few percent quieter


@dataclass(frozen=True)
class Reception:
    """Powers on each antenna, as shares of all that the antennas hear."""

    samples: float
    covariance: Complex
    """Without the faults."""
    faults: Real
    """DC, spurs and clipping."""
    noise_power: float
    noise_shares: Real
    """Of `noise_power`, their mean."""
    noise_information: float
    """The inverse variance of those shares."""

    @classmethod
    def of(cls, window: Window, *, has_dc: bool) -> "Reception":
        x, scale = Front.plain(len(window.x)).branches(window), window.covariance.trace().real ** -0.5
        x = x[:, x.shape[1] % SLOT_SAMPLES :] * np.float32(scale)
        dc = np.array([part_means(row, 1)[0] * has_dc for row in x], np.complex64)
        x = x - dc[:, None]
        spectra, slots = fft(x, norm="ortho"), segment_covariances(x, SLOT_SAMPLES)
        spurs = _remove_spurs(spectra, slots) + power_of(dc)
        bands = segment_covariances(spectra, x.shape[1] // BANDS)
        whole = _blend(bands, np.ones(BANDS) / BANDS)
        noise, information = _noise_floors(whole, bands, slots, x.shape[1])
        # Rounding can leave the gaps silent, but not the signal. Noiseless symbols also lie a step apart.
        noise = np.maximum(noise, min((window.step * scale) ** 2 / 6, principal_axes(whole)[0][1]))
        faults = spurs + _CLIPPING_NOISE * window.clipped_shares * whole.diagonal().real
        return cls(x.shape[1], whole, faults, float(noise.mean()), noise / noise.mean(), information + 1e-9)

    def after(self, past: "Reception") -> "Reception":
        """Joined with what earlier windows showed of the same emitter."""
        samples, weight = self.samples + _FADING * past.samples, _FADING * past.noise_information
        new, information = self.samples / samples, self.noise_information + weight
        return Reception(
            samples,
            past.covariance + new * (self.covariance - past.covariance),
            past.faults + new * (self.faults - past.faults),
            past.noise_power + new * (self.noise_power - past.noise_power),
            (self.noise_shares * self.noise_information + past.noise_shares * weight) / information,
            information,
        )

    @cached_property
    def _noise(self) -> Real:
        """The antennas' noise counts as equal unless there is a sign that it is not."""
        noise = self.noise_power
        if np.square(self.noise_shares - 1).max() * self.noise_information > _UNEVEN_SIGMAS**2:
            return noise * self.noise_shares
        heard = self.covariance.diagonal().real
        excess, signal = heard - heard.mean(), heard.mean() - noise
        # So little more power would be worth little as signal, but costs much if it is noise.
        chance = 5 * (max(signal, 0) * noise / self.samples) ** 0.5  # wide, since windows overlap
        if signal > _HIGH_SNR * noise and chance < np.abs(excess).max() < noise + chance:
            return np.asarray(np.maximum(noise + excess, 0.1 * noise))
        return np.full(len(heard), noise)

    @cached_property
    def direction(self) -> Complex:
        """Of unit norm."""
        return principal_axes(self.covariance - np.diag(self._noise))[1][:, 0]

    def sinrs(self, *, even_noise: bool = False) -> Real:
        """Up to a common factor. Echoes make the emitter more than its part along `direction`."""
        heard, noise = self.covariance.diagonal().real, self.noise_power if even_noise else self._noise
        return np.asarray(np.maximum(heard - noise, 0.01 * heard) / (noise + self.faults))


class AntennaChoice:
    """Weighs the antennas over as many windows as one emitter is heard in."""

    def __init__(self, view: View, before: "AntennaChoice | None") -> None:
        self.now = self._overall = Reception.of(
            view.window, has_dc=bool(view.front.dc.any()) and not view.dc_is_a_carrier
        )
        self.is_familiar = False
        if (
            before is not None
            and abs(np.vdot(before.now.direction, self.now.direction)) ** 2 > _SAME_DIRECTION
        ):
            self.is_familiar, self._overall = True, self.now.after(before._overall)

    def best(self, allowed: list[bool], present: int | None, *, seamless: bool) -> int:
        # Where a change would show, so would echoes, and those pass for uneven noise.
        sinrs = np.where(allowed, self._overall.sinrs(even_noise=not seamless), -1)
        if present is None:
            sinrs[0] *= _BETTER**0.5
            return int(sinrs.argmax())
        if sinrs.max() > (_BETTER if seamless else _MUCH_BETTER) * sinrs[present]:
            return int(sinrs.argmax())
        # In one window, the emitter's own mean can hide an antenna's DC.
        now = replace(self.now, faults=np.maximum(self.now.faults, self._overall.faults))
        sinrs = np.where(allowed, now.sinrs(even_noise=not seamless), -1)
        return int(sinrs.argmax()) if sinrs.max() > _FAILED * sinrs[present] else present


def _blend(pieces: Complex, weights: Real) -> Complex:
    return np.asarray(weights.dot(pieces.reshape(len(pieces), -1))).reshape(pieces.shape[1:])


def _remove_spurs(spectra: Samples, slots: Complex) -> Real:
    """Clear the lines that do not come from the emitter's direction, and return their power."""
    powers, loudest = power_of(spectra), _blend(slots, levels_of(slots).sum(axis=0))
    direction, total = principal_axes(loudest)[1][:, 0], powers.sum(axis=0)
    aside = total - power_of(combine(spectra, direction))
    lines = (aside > _LINE_OVER_MEDIAN * np.sort(aside[::7])[len(aside) // 14]) & (aside > 0.02 * total)
    if np.count_nonzero(lines) > 0.01 * len(lines) or total.dot(lines) > 0.1 * total.sum():
        return np.zeros(len(spectra))  # the emitter, through echoes
    (bins,) = lines.nonzero()
    spectra[:, bins] = 0
    return np.asarray(powers.take(bins, axis=1).sum(axis=1, dtype=np.float64) / len(lines))


def _quietest(pieces: Complex) -> tuple[Complex, float]:
    """The covariance of the pieces where the emitter is weakest, and about what share of all those are."""
    levels = levels_of(pieces).sum(axis=0)
    weights = 1 / np.square(levels + np.sort(levels)[len(levels) // 10] + 1e-12)
    weights /= weights.sum()
    return _blend(pieces, weights), float(1 / (weights @ weights) / len(pieces))


def _noise_floors(whole: Complex, bands: Complex, slots: Complex, samples: int) -> tuple[Real, float]:
    """Each antenna's noise, and the inverse of its relative variance: 0 if the emitter leaves no gaps."""
    quiet, share = min(map(_quietest, (bands, slots)), key=lambda found: found[0].trace().real)
    powers, axes = principal_axes(whole - quiet)
    if powers[0] < _LEAST_CONTRAST * whole.trace().real:
        return np.full(len(whole), max(principal_axes(whole)[0][1:].mean(), 1e-10)), 0.0
    shape = axes[:, :1] * axes[:, 0].conj()
    own = shape.diagonal().real
    # Only the emitter is shared between antennas.
    shared = max(float(np.vdot(shape, quiet).real - own @ quiet.diagonal().real), 0) / max(
        float(1 - own @ own), 0.02
    )
    noise = quiet.diagonal().real - shared * own
    mean = max(float(noise.mean()), 1e-10)
    return np.maximum(noise, 0.01 * mean), float(share * samples / (1 + shared / mean) ** 2)
