"""Interference that has no structure of its own and is no louder than the sender."""

import numpy as np

from edge_aj.link import _evidence as evidence
from edge_aj.link._bearing import Bearing
from edge_aj.link._copies import has_wandering_gain
from edge_aj.link._separation import Streams
from edge_aj.link._traits import Kind
from edge_aj.link._view import View


def faint_jammers(view: View, bearing: Bearing, *, hinted: bool, combining: bool) -> list[int] | None:
    """With the loudest stream as the sender: the streams to report as jammers, which may be none.

    None unless combining the antennas is sure to beat the best of them.
    """
    streams, window, front = view.streams, view.window, view.front
    if streams.count < 2 or window.swamped or not (view.is_one_direction and view.may_be_link):
        return None
    if front.dc.any() and view.dc_is_a_carrier:
        return None  # combining would remove it
    dc_power = abs(np.vdot(streams.weights[1], front.dc)) ** 2 * streams.beam_powers[1]
    if streams.traits[0].kind in (Kind.MODULATED, Kind.SWEEP) and (
        dc_power > (0.03 if combining else 0.1) * streams.loudness[0]
    ):
        # Weights that lose much of the sender are nulling some fault that lies along it.
        return [] if streams.beam_powers[0] > 0.4 * streams.axis_powers[0] else None
    if window.rail or front.mirror.any() or view.is_rounding(1):
        return None
    if not hinted and evidence.is_spur(streams, 1):
        return None  # one antenna may be free of it, and a null this faint would be too coarse to beat that
    other = streams.traits[1]
    structured = other.kind is not Kind.NOISE or other.kurtosis > 0.5 or evidence.has_structure(streams, 1)
    rival = 1 in view.rivals and (hinted or not evidence.may_be_a_fault(streams, 1))
    if structured and not rival and not (hinted and streams.loudness[1] < 0.05 * streams.loudness[0]):
        return None  # the other stream is the sender again, or another that waits its turn
    if has_wandering_gain(streams, 1):
        return None  # any sum of the antennas would wander too
    if _hides_interference(streams, bearing):
        return None if _repeats_with_sender(streams) else [1]
    if front.taps.shape[1] > 1 and not hinted:
        return None  # the taps shape the noise, which would pass for uneven
    uneven = _excess_noise(streams, bearing) > (0.03 if combining else 0.15)
    if uneven and _beam_power(streams, bearing) < 0.4 * streams.axis_powers[0] / len(streams.weights):
        return None  # noise that one antenna has more of would not call for weights that lose the sender
    return [] if uneven or (hinted and bearing.information[1] > 300) else None


def _beam_power(streams: Streams, bearing: Bearing) -> float:
    """The sender's, through the combining weights at unit norm."""
    weights = streams.weights[0] + bearing.tilts.dot(streams.weights[: streams.count])
    return float(1 / np.vdot(weights, weights).real)


def _repeats_with_sender(streams: Streams) -> bool:
    """Whether the other stream has the sender's cyclic prefix, and so is the other half of its band."""
    sender, other = streams.traits[:2]
    lag = sender.repeat_lag
    return bool(lag and abs(other.autocorrelation[lag]) > 0.6 * abs(sender.autocorrelation[lag]))


def _hides_interference(streams: Streams, bearing: Bearing) -> bool:
    """Whether the rest is more than white receiver noise."""
    sender, noise = streams.traits[0], streams.traits[1]
    shape = np.square(np.abs(streams.mixing[:, 1]))
    if (
        sender.kind is Kind.NOISE
        or min(streams.loudness[1], 4 * streams.power_apart(1)) < 3e-3 * streams.loudness[0]
        or np.sort(shape)[-2] < 0.1 * shape.max()
    ):
        return False
    # White noise would be as strong in the sender's beam as in the other, and would not tilt the sender.
    ratio = streams.beam_powers[1] / streams.beam_powers[0]
    if streams.axis_powers[1] > 0.7 * streams.axis_powers[0] and (
        sender.kurtosis < -0.25 or sender.repeat_lag
    ):
        return True
    if sender.sub_gaussian and ratio > 3 * ((-1 / sender.kurtosis) ** 0.5 - 0.998) * sender.on_power:
        return True
    for own, other in ((sender.band_levels, noise.band_levels), (sender.slot_levels, noise.slot_levels)):
        if np.count_nonzero(ratio * other > 4 * own) > max(0.05 * len(own), 2):
            return True
    return _excess_noise(streams, bearing) > (0.1 if ratio > 0.3 else 1)


def _excess_noise(streams: Streams, bearing: Bearing) -> float:
    """By how much of itself the noise in the sender's principal beam surely exceeds the least possible."""
    tilt = abs(bearing.tilts[1] - bearing.axis_tilts[1]) ** 2
    if streams.traits[0].kind is Kind.NOISE:
        return 0.0
    sure = tilt * bearing.output_information[1] > 20
    return float(tilt * streams.beam_powers[0] / streams.beam_powers[1]) if sure else 0.0
