"""Whether a stream is only the loudest again: through a lag, an echo, an image, distortion or phase noise."""

import numpy as np

from edge_aj.dsp.fourier import ifft
from edge_aj.kernels._array import combine
from edge_aj.kernels._moments import mean_of, peak_of
from edge_aj.kernels._pieces import explained_share
from edge_aj.link._leaks import LOADING, filtered_image, lag_leak, spills
from edge_aj.link._separation import Streams
from edge_aj.link._traits import BANDS, SLOT_SAMPLES, Kind, Traits, interior, mean_product, power_of

_ENVELOPE_SHIFT = 24  # a whole number of symbols at most rates
_ECHO_REACH = 128


def is_copy(streams: Streams, weak: int) -> bool:
    """Whether a stream is the loudest one again, by any route."""
    loud, quiet, samples = streams.traits[0], streams.traits[weak], streams.samples
    in_time, in_frequency = streams.overlap(0, weak)
    alike = bool(quiet.repeat_lag) and quiet.repeat_lag == loud.repeat_lag
    limit = 0.03 if alike else 0.25 if quiet.sub_gaussian else 0.12
    # Noise beside noise may be the two halves of one band.
    if (
        in_frequency < 0.5
        and quiet.likely_kind is Kind.NOISE
        and loud.kind is not Kind.TONE
        and quiet.on.all()
    ):
        return True
    if _is_cut_in_two(streams, weak):
        return True
    if lag_leak(streams, weak) > limit or filtered_image(streams, weak) > 0.25:
        return True
    # A short packet is too few samples to show its image band by band.
    if in_time > 2 and abs(loud.y.dot(quiet.y) / samples) ** 2 > 0.1 + 12 * streams.chance(0, weak):
        return True
    if _is_skirts(streams, weak):
        return True

    # A tone whose phase wanders between the channels leaves a second one right beside it.
    if loud.kind is Kind.TONE and quiet.share_near(int(loud.bin_powers.argmax()), 4) > 0.3:
        return True

    # Amplifiers that compress I and Q apart make the conjugate's cube.
    cube = loud.y * loud.y * loud.y
    if abs(complex(cube.dot(quiet.y))) ** 2 / np.vdot(cube, cube).real / samples > 0.1 + 12 * streams.chance(
        0, weak
    ):
        return True

    if has_wandering_gain(streams, weak) or _follows_envelope(streams, weak) or _follows_phase(streams, weak):
        return True

    echoes = power_of(ifft(quiet.spectrum * loud.spectrum.conj()))
    chance = mean_of(echoes) * max(in_time, 1)
    as_loud = streams.loudness[weak] > 0.5 * streams.loudness[0]
    if peak_of(echoes) > max(30 * chance, 0.03 if as_loud else 0.5 * limit):
        return True
    near = _ECHO_REACH * (mean_of(echoes[:_ECHO_REACH]) + mean_of(echoes[-_ECHO_REACH:]) - 2 * chance)
    return bool(near > max(limit * max(in_frequency, 1), 100 * chance * in_frequency**0.5))


def has_wandering_gain(streams: Streams, weak: int) -> bool:
    """Such a gain between the channels, or a sweep that the filters miss, correlates stretch by stretch."""
    in_frequency, least = streams.overlap(0, weak)[1], 0.25 * streams.traits[weak].unspurred.share
    # Narrow signals agree by chance over a short stretch.
    for slots in (1, 4, 16) if in_frequency > 4 else (1,):
        count, joined = len(streams.slots) // slots, streams.slots
        if slots > 1:
            joined = joined[: count * slots].reshape(count, slots, *joined.shape[1:]).mean(axis=1)
        chance = in_frequency / (slots * SLOT_SAMPLES)
        if count > 2 and explained_share(joined, 0, weak, LOADING) > least + 2 * chance:
            return True
    return False


def _follows_phase(streams: Streams, weak: int) -> bool:
    """Phase noise, or an echo of a steady envelope, is the loudest stream times something real."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    squares = np.square(loud.y), np.square(quiet.y)
    size = mean_product(loud.power, quiet.power)
    at_once = abs(complex(np.vdot(*squares))) / streams.samples / size
    if at_once**2 < max(0.3**2, 12 * streams.chance(0, weak)):
        return False
    # Two real-valued signals on one carrier do so too, but noise on the phase has no modulus.
    return not (
        quiet.sub_gaussian and quiet.is_real_valued and (loud.is_real_valued or loud.kind is Kind.TONE)
    )


def _follows_envelope(streams: Streams, weak: int) -> bool:
    """Distortion and phase noise do so sample by sample; a reactive jammer, only burst by burst."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    powers = [loud.power, quiet.power]
    if loud.on_slots < len(loud.on):
        both = np.repeat(interior(loud.on & quiet.on), SLOT_SAMPLES)
        if not both.any():
            return False
        powers = [power[both] / power[both].mean() for power in powers]
    at_once = mean_product(*powers)
    shifted = np.concatenate([powers[1][_ENVELOPE_SHIFT:], powers[1][:_ENVELOPE_SHIFT]])
    apart = mean_product(powers[0], shifted)
    spreads = [mean_product(power, power) - 1 for power in powers]
    chance = spreads[0] * spreads[1] * max(streams.overlap(0, weak)[1], 1) / len(powers[0])
    return (at_once - apart) ** 2 > max(0.12**2, 35 * chance)


def _is_skirts(streams: Streams, weak: int) -> bool:
    """Whether the weak stream is just the loud one's skirts, which filters null less well than its middle."""
    spilled, levels = spills(streams, weak), streams.traits[weak].band_levels
    if spilled.sum() < 0.15 * BANDS:
        return False
    loud, quiet = streams.traits[0], streams.traits[weak]
    # No filter gives noise a modulus, or anything a cyclic prefix that it lacked.
    if quiet.sub_gaussian and loud.kind is Kind.NOISE and not loud.is_real_valued:
        return False
    # A pure tone has only phase noise for skirts, which lies close by.
    if loud.kind is Kind.TONE and np.sort(loud.band_levels)[:-3].sum() < 0.02 * BANDS:
        far_under = streams.loudness[0] > 300 * streams.loudness[weak]
        close_by = quiet.share_near(int(loud.bin_powers.argmax()), streams.samples // BANDS) > 0.5
        if quiet.sub_gaussian or (far_under and not close_by):
            return False
    # But the two ends of a pulse-shaping filter leave skirts that are faintly alike.
    if (lag := quiet.repeat_lag) and (
        loud.kind is Kind.TONE
        or (abs(loud.autocorrelation[lag]) < 0.3 * abs(quiet.autocorrelation[lag]) and quiet.has_prefix(lag))
    ):
        return False
    # Beside the loud emitter, what it does not explain is noise. Under it, a real sender is well above that.
    unexplained = np.maximum(levels - spilled, 0)
    clearness = spilled * (spilled / levels) ** 4
    return bool(
        unexplained @ streams.traits[0].band_levels / BANDS < 4 * (unexplained @ clearness) / clearness.sum()
    )


def _is_cut_in_two(streams: Streams, weak: int) -> bool:
    """Streams as loud as each other, from nearly one direction, must be purer apart than together."""
    if streams.loudness[weak] < max(6 * streams.power_apart(weak), 0.1 * streams.loudness[0]):
        return False
    purer = min(streams.traits[0], streams.traits[weak], key=lambda traits: traits.kurtosis)
    together = Traits.of(combine(streams.branches, streams.mixing[:, 0]))
    return not purer.sub_gaussian or together.kurtosis < purer.kurtosis + 0.03
