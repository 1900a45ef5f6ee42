"""The sender's direction, as exactly as every clue together allows, and how exactly that is.

A direction is given as tilts: the sender appears as its own stream plus ``tilt[k]`` times each other stream.
A tilt that is wrong by e lets e² of that stream into the output, relative to the sender.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_aj.kernels._directions import squared_norms
from edge_aj.kernels._pieces import fading_sums
from edge_aj.link._front import Complex, Real
from edge_aj.link._separation import Streams
from edge_aj.link._traits import BANDS, BOTH_REAL_VALUED, SLOT_SAMPLES, mean_product

# At JSR 0 dB, for a link with a usable SNR.
_WEAK_JAMMER_BIAS = 1e-3


@dataclass(frozen=True)
class Bearing:
    """One entry for each separated stream; the sender's own is unused."""

    tilts: Complex
    information: Real
    """Inverse variance from this window's statistics, which adds up over windows."""
    output_information: Real
    """The same for the output's weights, which the streams' chance correlation does not disturb."""
    axis_tilts: Complex
    axis_information: Real
    """The same from the principal axes, whose error is a bias, and so counts only once."""

    def best(self) -> tuple[Complex, Real]:
        information = self.information + self.axis_information
        weighted = self.tilts * self.information + self.axis_tilts * self.axis_information
        return weighted / information, information


def take_bearing(streams: Streams, sender: int) -> Bearing:
    tilts, axis_tilts = ([0j] * streams.count for _ in range(2))
    information, output_information, axis_information = ([1e-3] * streams.count for _ in range(3))
    gram: list[list[complex]] = streams.mixing.conj().T.dot(streams.mixing).tolist()
    branch_powers = squared_norms(streams.mixing).tolist()
    imbalance = max(branch_powers) / min(branch_powers)
    for other in range(streams.count):
        if other == sender:
            continue
        noise, doubt = _noise_level(streams, sender, other)
        shared_noise = noise * complex(np.vdot(streams.weights[other], streams.weights[sender]))
        clues = list(_clues(streams, sender, other, shared_noise, doubt))
        # The noise that they share keeps the two emitters from being exactly at right angles.
        pure = 1 - noise / streams.beam_powers[other] if doubt < 1 else 1.0
        bias = min(
            abs(doubt * shared_noise) ** 2,
            _WEAK_JAMMER_BIAS * streams.loudness[sender] / streams.loudness[other],
        )
        for tilt, variance in _clues(streams, other, sender, shared_noise.conjugate(), doubt):
            clues.append((-pure * tilt.conjugate() - shared_noise * (doubt < 1), variance + bias))
        if clues:
            total = sum(1 / variance for _, variance in clues)
            tilts[other] = sum(tilt / variance for tilt, variance in clues) / total
            output_information[other] = total
            information[other] = 1 / (1 / total + streams.chance(sender, other))

        own, theirs, shared = gram[sender][sender].real, gram[other][other].real, gram[other][sender]
        spread = ((own - theirs) ** 2 + 4 * abs(shared) ** 2) ** 0.5
        ratio = min(imbalance * max(own + theirs - spread, 1e-12 * spread) / (own + theirs + spread), 1)
        axis_tilts[other] = 2 * shared / math.copysign(abs(own - theirs) + spread + 1e-300, own - theirs)
        # The axes are further off than that where the emitters are nearly aligned, as the clues then show.
        disagreement = abs(tilts[other] - axis_tilts[other]) ** 2 - 4 / information[other]
        axis_information[other] += (1 - ratio) ** 2 / max(3 * ratio, disagreement)
    return Bearing(*map(np.array, (tilts, information, output_information, axis_tilts, axis_information)))


def _noise_level(streams: Streams, *pair: int) -> tuple[float, float]:
    """An antenna's noise power, from the lowest floor of two streams, and by what share that may be off."""
    floors = []
    for k in pair:
        for levels in (streams.traits[k].band_levels.copy(), streams.traits[k].slot_levels.copy()):
            levels.sort()
            low, middle = levels.item(len(levels) // 10), levels.item(len(levels) // 4)
            level_floor = middle < 1.4 * low and middle < 0.7
            doubt = 0.15 if level_floor else 0.5 if low < 0.05 else 1.0
            floors.append(((middle if level_floor else low) * streams.beam_powers[k], doubt))
    noise, doubt = min(floors)
    return float(noise), doubt


def _clues(
    streams: Streams, own: int, other: int, shared_noise: complex, doubt: float
) -> Iterator[tuple[complex, float]]:
    """The tilt and its variance from each kind of structure that stream `own` has."""
    mine, theirs, samples = streams.traits[own], streams.traits[other], streams.samples
    in_time, in_frequency = streams.overlap(own, other)
    in_time, in_frequency = max(in_time, 0.01), max(in_frequency, 0.1)

    slope = mine.fourth_moment - 2 * mean_product(mine.power, theirs.power)
    telling = slope**2 > max(0.01, 80 * mine.narrowness / samples)
    if telling and mine.impropriety * theirs.impropriety < BOTH_REAL_VALUED:
        score, spread = mine.modulus_error
        tilt = complex(np.vdot(score, theirs.y)) / samples / slope
        yield tilt, (spread * in_time * in_frequency**0.5 / samples + 1e-9) / slope**2

    for pieces, self_noise, inflation in (
        (streams.slots, mine.narrowness / SLOT_SAMPLES, in_frequency),
        (streams.bands, mine.on_power * BANDS / samples, in_time),
    ):
        if (sums := fading_sums(pieces, own, other, 3 * self_noise)) is None:
            continue
        weights, others, shared, both = sums
        if (slope := -others) < -1e-3 * len(pieces):
            variance = both * inflation * len(pieces) / samples
            # Receiver noise stays where the streams fade, and it is correlated between them.
            bias = shared_noise * (weights + slope)
            tilt = (shared - bias * (doubt < 1)) / slope
            yield tilt, (variance + abs(bias * doubt) ** 2 + 1e-9) / slope**2

    if lag := mine.repeat_lag:
        repeats = streams.lagged(lag)
        turned = repeats * (repeats[own, own].conjugate() / abs(repeats[own, own]))
        slope = float((turned[own, own] - turned[other, other]).real)
        if slope > 0.01:
            tilt = complex(turned[other, own] + turned[own, other].conjugate()) / (2 * slope)
            yield tilt, in_time * in_frequency / (2 * samples * slope**2)
