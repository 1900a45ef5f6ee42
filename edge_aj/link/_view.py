"""A window seen through a front, and what its streams show."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_aj.kernels._array import covariance
from edge_aj.kernels._moments import peak_of
from edge_aj.link import _evidence as evidence
from edge_aj.link import _leaks as leaks
from edge_aj.link._copies import is_copy
from edge_aj.link._distortion import distortion_share
from edge_aj.link._front import Complex, Front, Window
from edge_aj.link._separation import LEAST_SAMPLES, Streams
from edge_aj.link._taps import TapFit
from edge_aj.link._traits import LINE_NARROWNESS, Kind

_FAINTEST = 1e-17  # any less, and a product underflows
_HALF_BANDS = 6.0  # narrowness
_HARMLESS_LEAK = (0.002, 0.02)  # in a sender, and in noise
_SPUR_FLOOR = 0.05  # the noise, as a share of the stream
_DISTORTED = 0.1  # of a stream's power
_CLICKS = 3.0  # kurtosis


@dataclass(frozen=True)
class View:
    window: Window
    front: Front
    streams: Streams
    fit: TapFit | None = None
    """Behind the front's taps, where they are more than lags."""
    holds_no_copy: bool = False
    """Whether the second stream is already known to be more than the loudest again."""

    @property
    def loudest_is_a_line(self) -> bool:
        """So narrow that one weight per antenna nulls it through any channel."""
        return self.streams.traits[0].narrowness > LINE_NARROWNESS

    @cached_property
    def loudest_is_spurs(self) -> bool:
        """Tones barely over the noise. From several directions, they would pass for one emitter's echoes."""
        top = self.streams.traits[0]
        lines = top.kurtosis > -0.95 and (self.loudest_is_a_line or evidence.is_spur(self.streams, 0))
        return lines and bool(np.median(top.band_levels) > _SPUR_FLOOR)

    @cached_property
    def lag_leak(self) -> float:
        """The largest share of a weaker stream that taps might remove."""
        streams = self.streams
        weak = range(1, streams.count)
        leak = max((leaks.lag_leak(streams, k) for k in weak), default=0.0)
        # FSK's tones mirror each other, so its IQ image looks like an echo, and taps for that would null it.
        if leak and self.front.is_flat and streams.traits[0].impropriety < 0.9:
            faint = streams.loudness[1] < 0.1 * streams.loudness[0]
            if faint and leaks.filtered_image(streams, 1) > max(leak, 0.2):
                return 0.0
        if leak and leak < (
            0.05 if self.loudest_is_a_line else _HARMLESS_LEAK[streams.traits[1].kind is Kind.NOISE]
        ):
            leak = 0.0
        # A modulus this steady has no room for that much of anything else, so it was chance.
        if 0 < leak < 0.2 and streams.count == 2 and streams.traits[1].kurtosis < leak - 1:
            leak = 0.0
        if self.front.lags is not None and self.front.lags.any():
            leak = max([leak, *(leaks.edge_leak(streams.traits[k]) for k in weak)])
        # A narrow emitter with echoes falls apart into two half-bands, each with a trace of the other.
        if not leak and streams.count > 1 and not self.rivals:
            halves = (
                streams.traits[0].narrowness > _HALF_BANDS or streams.loudness[1] > 0.05 * streams.loudness[0]
            )
            if halves and self.spill > 0.3:
                return self.spill
        return leak

    @property
    def taps_hide_all(self) -> bool:
        """As taps fitted to two emitters at once do, each on its own branch."""
        heard = self.window.covariance.trace().real
        return self.fit is not None and bool(self.streams.axis_powers[0] < 1e-3 * heard)

    @property
    def spikiness(self) -> float:
        """The second stream's kurtosis, which a sweep's jumps and a symbol's edges raise."""
        return self.streams.traits[1].kurtosis if self.streams.count > 1 else 0.0

    @cached_property
    def spill(self) -> float:
        """The share of the second stream that leaves a trace, however faint, in the loudest."""
        return float(leaks.spills(self.streams, 1).mean()) if self.streams.count > 1 else 0.0

    @cached_property
    def residue(self) -> float:
        """The power left beside the loudest stream, at the noise gain of one antenna."""
        return self._power(1) if self.streams.count > 1 else 0.0

    def _power(self, stream: int) -> float:
        filters = self.streams.weights[stream, :, None] * self.front.taps
        return float(1 / np.vdot(filters, filters).real)

    @cached_property
    def rivals(self) -> list[int]:
        """The streams after the loudest that are emitters in their own right."""
        weak = range(1, self.streams.count)
        return [k for k in weak if evidence.has_structure(self.streams, k) and self.is_independent(k)]

    def is_independent(self, weak: int) -> bool:
        """Whether a stream is another emitter, which collides with the loudest."""
        # Taps can part only a jammer that is well above the sender; short of that they part nothing real.
        if self.fit is not None:
            loudness, heard = self.streams.loudness, self.window.covariance.diagonal().real.max()
            if loudness[0] < 5 * loudness[weak] or heard < 20 * self.residue:
                return False
        if self.window.swamped or not evidence.collides(self.streams, weak) or self.is_rounding(weak):
            return False
        if not self.holds_no_copy and is_copy(self.streams, weak):
            return False
        # With one weight a channel, `is_copy` has seen any distortion already. That of noise is spiky.
        loud, quiet = self.streams.traits[0], self.streams.traits[weak]
        if self.front.taps.shape[1] == 1 or (loud.kurtosis > -0.1 and quiet.kurtosis < 0.15):
            return True
        return distortion_share(self.window, self.front, self.streams, weak) < _DISTORTED

    def is_rounding(self, stream: int) -> bool:
        """Whether a stream is no more than a converter's rounding, which is sub-Gaussian too, and dither."""
        heard = self._power(stream) * self.streams.on_powers[stream]
        return bool(heard < self.window.step**2 * (1 + self.window.dithered / 2))

    @property
    def is_one_direction(self) -> bool:
        """Whether a lone emitter differs from branch to branch by no more than a gain."""
        streams = self.streams
        if not self.front.is_flat or self.lag_leak:
            return False
        split = streams.count > 1 and streams.loudness[1] > 0.05 * streams.loudness[0]
        return not (split and is_copy(streams, 1))

    @cached_property
    def may_be_link(self) -> bool:
        """Whether a lone emitter is worth remembering: no spur, no clicks, and not just uneven noise."""
        top = self.streams.traits[0]
        if self.loudest_is_spurs and top.on_slots > len(top.on) / 2:
            return False
        if top.on.all() and evidence.is_spur(self.streams, 0):
            return evidence.is_clear(top)
        if top.bare.kurtosis > _CLICKS:
            return False
        if evidence.has_modulus(top) or top.on_power > 2 or top.has_own_prefix(self.streams.traits[-1]):
            return True
        heard = self._covariance.diagonal().real.max()
        return bool(
            heard > 6 * self.residue and (self._is_coherent or self.lag_leak or self.front.taps.shape[1] > 1)
        )

    @cached_property
    def _covariance(self) -> Complex:
        """Of the channels without their DC and images."""
        return covariance(self.front.flattened().branches(self.window))

    @cached_property
    def _is_coherent(self) -> bool:
        """Whether any two antennas hear much the same."""
        shared = self._covariance
        sizes = np.sqrt(shared.diagonal().real) + 1e-30
        return bool(np.triu(np.abs(shared) / np.outer(sizes, sizes), 1).max() > 0.3)

    @property
    def has_one_source(self) -> bool:
        """Whether most of the power comes from one direction in each band, which receiver noise does not."""
        mixing = self.streams.mixing[:, : self.streams.count]
        powers = np.linalg.eigvalsh(mixing @ self.streams.bands @ mixing.conj().T)
        return bool(powers[:, -1].sum() > 5 * powers[:, -2].sum())

    @property
    def hears_something(self) -> bool:
        """Whether the loudest stream is more than receiver noise, or a converter's rounding."""
        top = self.streams.traits[0]
        # Symbols without noise lie a step apart too.
        if self.is_rounding(0) and not (
            top.kurtosis < -0.7 and top.kind is not Kind.TONE and self._is_coherent
        ):
            return False
        return self.streams.hears_something or self._is_coherent

    @property
    def dc_is_a_carrier(self) -> bool:
        """Whether what the front removes comes from the very direction of an emitter."""
        streams, dc = self.streams, self.front.dc
        parts = np.square(np.abs(streams.weights.conj() @ dc)) * streams.beam_powers
        own = int(parts.argmax())
        # Under a strong jammer, the DC's direction is lost in the jammer's own mean.
        if (
            own >= streams.count
            or parts[own] <= 0.95 * parts.sum()
            or (own and streams.loudness[0] > 30 * parts[own])
        ):
            return False
        return streams.traits[own].kind is not Kind.NOISE or (own == 0 and self.hears_something)

    @property
    def is_arriving(self) -> bool:
        """Whether the loudest stream is yet to start in the window's first block."""
        return not self.streams.traits[0].on[:16].any()


def look(window: Window, front: Front, fit: TapFit | None = None) -> View | None:
    """None if too little of the window is sound."""
    if fit is not None:
        front = replace(front, taps=fit.taps(), lags=None)
    branches = front.branches(window)
    if (
        branches.shape[1] < LEAST_SAMPLES
        or max(map(peak_of, branches[:, branches.shape[1] % LEAST_SAMPLES :].view(np.float32))) < _FAINTEST
    ):
        return None
    # Branches that add up to the sender do so only with their faintest directions too.
    return View(window, front, Streams(branches, keep_all=fit is not None and fit.keeps_sender), fit)
