"""The orders that a review leaves for the per-block tracker."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_aj.dsp.stage import Samples
from edge_aj.kernels._directions import peak_powers, squared_norms
from edge_aj.kernels._tracker import BLOCK_SAMPLES
from edge_aj.link._front import Complex, Front, Real, Window
from edge_aj.link._separation import Streams
from edge_aj.link._traits import Kind

FOREVER_BLOCKS = 1 << 60
_HEADROOM = 2.0
_COVARIANCE_ERROR = 3e-8
_HOLD_BLOCKS = 16
_HOLD_BLOCKS_WITH_TAPS = 256  # letting go changes the sender's frequency response
TRACK_JSR = 0.005  # any weaker, and tracking would add more than the jammer does
_TRACK_WITH_TAPS_JSR = 30.0  # any weaker, and the sender's own echoes would steer the tracker


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The fields of ``aj_plan`` in csrc/tracker.h."""

    front: Front
    weights: Complex
    ceilings: Real
    input_power_scale: float = 1.0
    antenna: int | None = None
    gain: complex = 1.0
    second_gain: complex = 1.0
    jammers: int = 0
    tracked: int = 0
    jammer_on_power: float = np.inf
    overlap: float = 1.0
    variance: float = 1.0
    hold_blocks: int = FOREVER_BLOCKS
    rail: float = 0.0

    @classmethod
    def idle(cls, channels: int) -> "Plan":
        """Pass channel 0, and raise the alarm at any signal."""
        weights = np.eye(channels, dtype=np.complex128)
        return cls(front=Front.plain(channels), weights=weights, ceilings=np.zeros(channels), antenna=0)

    def covering(self, branches: Samples) -> "Plan":
        """With ceilings high enough for these samples, bar the last block.

        Whatever begins there has been seen too briefly, and must raise the alarm in its turn.
        """
        seen = max(branches.shape[1] - BLOCK_SAMPLES, min(BLOCK_SAMPLES, branches.shape[1]))
        length = min(BLOCK_SAMPLES, seen)
        powers, loudest = peak_powers(branches[:, seen % length : seen], self.weights, length)
        rounding = _COVARIANCE_ERROR * loudest * squared_norms(self.weights)
        return replace(self, ceilings=np.maximum(self.ceilings, _HEADROOM * (powers + rounding)))


def _input_power_scale(window: Window, streams: Streams) -> float:
    return float(
        sum(window.covariance.diagonal().tolist()).real / (len(window.x) * sum(streams.axis_powers.tolist()))
    )


def passing(window: Window, front: Front, streams: Streams, antenna: int, gain: complex) -> Plan:
    """Pass one antenna, and watch for a second emitter."""
    weights = streams.weights / np.sqrt(streams.on_powers)[:, None]
    ceilings = np.zeros(len(weights))
    ceilings[0] = _HEADROOM * (streams.traits[0].kind is not Kind.NOISE)
    return Plan(
        front=front,
        weights=weights,
        ceilings=ceilings,
        input_power_scale=_input_power_scale(window, streams),
        antenna=antenna,
        gain=gain,
        second_gain=unit_gain(weights[1]),
    ).covering(streams.branches)


def cancelling(
    window: Window,
    front: Front,
    streams: Streams,
    sender: int,
    jammers: Sequence[int],
    tilts: Complex,
    gain: complex | None,
) -> Plan:
    """Pass the sender and null the rest. With no `gain` to keep, the output has one antenna's noise level."""
    count, own = streams.count, streams.weights[sender]
    weights = streams.weights.copy()
    weights[:count] -= tilts.conj()[:, None] * own
    weights[sender] = (own + tilts.dot(streams.weights[:count])) / (1 + np.vdot(tilts, tilts).real)
    weights /= np.sqrt(streams.on_powers)[:, None]
    rest = (k for k in range(len(own)) if k != sender and k not in jammers)
    weights = weights.take([sender, *jammers, *rest], axis=0)
    plan = Plan(
        front=front,
        weights=weights,
        ceilings=np.array([_HEADROOM] * len(weights)),
        input_power_scale=_input_power_scale(window, streams),
        gain=unit_gain(weights[0]) if gain is None else gain,
        second_gain=unit_gain(weights[1]),
    )
    if jammers:
        jsr = float(streams.loudness[jammers[0]] / streams.loudness[sender])
        overlap = max(streams.overlap(sender, jammers[0])[1], 0.25)
        plan = replace(
            plan,
            jammers=len(jammers),
            tracked=len(jammers) if jsr > (TRACK_JSR if front.is_flat else _TRACK_WITH_TAPS_JSR) else 0,
            jammer_on_power=min(max(0.3 / jsr, 2e-3), 0.3),
            overlap=overlap,
            variance=overlap / streams.samples,
            hold_blocks=_HOLD_BLOCKS if front.is_flat else _HOLD_BLOCKS_WITH_TAPS,
            rail=window.rail if _clipping_is_worse_than_silence(window, front, weights[0]) else 0.0,
        )
    return plan.covering(streams.branches)


def _clipping_is_worse_than_silence(window: Window, front: Front, weights: Complex) -> bool:
    if front.taps.shape[1] > 1 or not len(window.clipped):
        return False
    return bool(np.mean(np.square(np.abs(weights.conj() @ front.corrected(window.x[:, window.clipped])))) > 2)


def unit_gain(weights: Complex) -> complex:
    """The gain that brings weights to unit norm, with the first one real and positive."""
    return cmath.rect(np.vdot(weights, weights).real ** -0.5, cmath.phase(weights[0]))
