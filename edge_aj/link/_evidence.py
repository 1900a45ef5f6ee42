"""Tests of what the streams are: a second emitter, or just the loudest one again by another route.

One emitter alone can fill a second stream through a lag, an echo, an IQ image, distortion or phase noise.
Taking that for a sender would null the real one, so a weaker stream must prove itself twice: it must have
structure of its own, and owe nothing to the loudest.
"""

import numpy as np

from edge_aj.dsp.fourier import fft, ifft
from edge_aj.kernels._array import combine
from edge_aj.kernels._moments import mean_of, peak_of
from edge_aj.kernels._pieces import contrast, explained_share
from edge_aj.link._leaks import LOADING, filtered_image, lag_leak, spills
from edge_aj.link._separation import Streams
from edge_aj.link._traits import BANDS, SLOT_SAMPLES, Kind, Traits, interior, mean_product, power_of

_ENVELOPE_SHIFT = 24  # a whole number of symbols at most rates
_SPIKY = 1.5  # no link is, while it is on; splatter and distortion are

_FEWEST_SLOTS = 4
_ECHO_REACH = 128
_PASSBAND = np.abs(np.fft.fftfreq(BANDS)) < 0.36  # beyond it a receiver's own filter shapes the noise


def has_structure(streams: Streams, weak: int) -> bool:
    """Whether a stream is plainly not receiver noise."""
    traits = streams.traits[weak]
    if traits.bare.kurtosis > _SPIKY and traits.kind is not Kind.TONE:
        return False
    if traits.repeat_lag and traits.is_periodic and streams.traits[0].kind is Kind.SWEEP:
        return _has_own_spectrum(streams, weak)  # a sweep leaves errors that repeat with it
    if streams.traits[0].kind is Kind.TONE and spills(streams, weak).mean() > 0.4:
        return True
    return (
        traits.kind is not Kind.NOISE
        or (traits.bare.is_real_valued and not streams.traits[0].is_real_valued)
        or comes_and_goes(streams, weak)
        or _has_own_spectrum(streams, weak)
        or _has_own_clock(streams, weak)
    )


def _has_own_clock(streams: Streams, weak: int) -> bool:
    """Echoes that blur a sender's modulus leave its power beating at the symbol rate all the more."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    if quiet.narrowness < 1.3 or quiet.bare is not quiet or not quiet.on.all() or loud.kind is Kind.SWEEP:
        return False
    slowest = streams.samples // 40
    beats = power_of(fft(np.array([loud.power, quiet.power], np.complex64))[:, : streams.samples // 2 + 1])
    rate = slowest + int(beats[1, slowest:].argmax())
    over_floor = beats[:, rate] / (
        np.median(beats[:, rate - slowest // 2 : rate + slowest // 2], axis=1) + 1e-20
    )
    return bool(over_floor[1] > 30 and over_floor[0] < 10)


def comes_and_goes(streams: Streams, weak: int) -> bool:
    traits = streams.traits[weak]
    ratio = contrast(traits.slot_levels, streams.traits[0].slot_levels, 2)
    return ratio > 20 or (ratio > 4 and traits.fourth_moment > 2.2)


def is_spur(streams: Streams, weak: int) -> bool:
    """Faint tones that never stop carry nothing."""
    traits = streams.traits[weak]
    lines = traits.kind is Kind.TONE or (traits.kurtosis > -0.8 and traits.bare.share < 0.35)
    return lines and not comes_and_goes(streams, weak)


def _has_own_spectrum(streams: Streams, weak: int) -> bool:
    loud_levels = streams.traits[0].band_levels
    levels = streams.traits[weak].bare.band_levels
    return contrast(levels * ((loud_levels > 0.3) & _PASSBAND), loud_levels * _PASSBAND + 1e-9, 4) > 8


def is_clear(traits: Traits) -> bool:
    """Whether a tone is 14 dB or more above the noise, as a test carrier is and a receiver's spur is not."""
    return traits.kurtosis < -0.92


def has_modulus(traits: Traits) -> bool:
    """Noise is slightly sub-Gaussian too, behind an amplifier that compresses."""
    return traits.kurtosis < -0.15 and traits.is_sub_gaussian(4.5 if traits.kurtosis > -0.5 else 2.8)


def is_plainly_a_link(streams: Streams, weak: int) -> bool:
    """Whether a weaker stream has a modulus or a cyclic prefix of its own."""
    loud, quiet, lag = streams.traits[0], streams.traits[weak], streams.traits[weak].repeat_lag
    if is_spur(streams, weak):
        return False
    if quiet.likely_kind is not Kind.NOISE and (has_modulus(quiet) or has_modulus(quiet.bare)):
        return True
    # What filters leave of OFDM comes back with each symbol, which is a little longer than its own repeat.
    if not lag or abs(quiet.bare.kurtosis) > 0.5 or loud.repeat_lag < lag < 1.3 * loud.repeat_lag:
        return False
    # And what they leave of a preamble repeats as that does.
    if loud.kind is not Kind.TONE and abs(loud.autocorrelation[lag]) > abs(quiet.autocorrelation[lag]):
        return lag == loud.repeat_lag or quiet.has_prefix(lag)
    return not quiet.merely_repeats(loud)


def may_be_a_fault(streams: Streams, weak: int) -> bool:
    """Whether a stream comes and goes with the loudest, and shows nothing to prove it more than its trace."""
    return _switches_with_loudest(streams, weak) and not is_plainly_a_link(streams, weak)


def may_outrank(streams: Streams, weak: int) -> bool:
    """Whether a rival is enough like a link that the loudest emitter may be nulled for it."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    if is_plainly_a_link(streams, weak):
        return True
    # Lesser signs are just what a receiver leaves of a burst, or of a lone link.
    if _switches_with_loudest(streams, weak) or streams.loudness[0] < 4 * streams.loudness[weak]:
        return False
    if loud.likely_kind in (Kind.NOISE, Kind.TONE):
        return True
    if quiet.repeat_lag or quiet.bare is not quiet:
        return False
    far_under = streams.loudness[0] > 200 * streams.loudness[weak]
    return loud.kind is Kind.SWEEP or bool(far_under and quiet.kurtosis < 0.2)


def _switches_with_loudest(streams: Streams, weak: int) -> bool:
    off = ~streams.traits[0].on
    return bool(off.mean() > 0.05 and np.median(streams.traits[weak].slot_levels[off]) < 0.4)


def is_rounding(streams: Streams, weak: int, step: float) -> bool:
    """Whether a stream is no more than a converter's rounding, which is sub-Gaussian too."""
    return bool(streams.beam_powers[weak] * streams.on_powers[weak] < step**2)


def is_independent(streams: Streams, weak: int, step: float) -> bool:
    """Whether a stream is an emitter that collides with the loudest one. `step` is the converter's."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    # Emitters that take turns need no null.
    handovers = min(np.count_nonzero(traits.on[1:] != traits.on[:-1]) for traits in (loud, quiet))
    together = np.count_nonzero(loud.on & quiet.on) - handovers
    if together <= 0.05 * min(loud.on_slots, quiet.on_slots) or is_rounding(streams, weak, step):
        return False
    if loud.on_slots < _FEWEST_SLOTS and _switches_with_loudest(streams, weak):
        return False
    return not is_copy(streams, weak)


def _is_cut_in_two(streams: Streams, weak: int) -> bool:
    """Streams as loud as each other, from nearly one direction, must be purer apart than together."""
    apart = streams.beam_powers[weak] * streams.on_powers[weak]
    if streams.loudness[weak] < max(6 * apart, 0.1 * streams.loudness[0]):
        return False
    purer = min(streams.traits[0], streams.traits[weak], key=lambda traits: traits.kurtosis)
    together = Traits.of(combine(streams.branches, streams.mixing[:, 0]))
    return not purer.sub_gaussian or together.kurtosis < purer.kurtosis + 0.03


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

    if (
        _has_wandering_gain(streams, weak)
        or _follows_envelope(streams, weak)
        or _follows_phase(streams, weak)
    ):
        return True

    echoes = power_of(ifft(quiet.spectrum * loud.spectrum.conj()))
    chance = mean_of(echoes) * max(in_time, 1)
    as_loud = streams.loudness[weak] > 0.5 * streams.loudness[0]
    if peak_of(echoes) > max(30 * chance, 0.03 if as_loud else 0.5 * limit):
        return True
    near = _ECHO_REACH * (mean_of(echoes[:_ECHO_REACH]) + mean_of(echoes[-_ECHO_REACH:]) - 2 * chance)
    return bool(near > max(limit * max(in_frequency, 1), 100 * chance * in_frequency**0.5))


def _has_wandering_gain(streams: Streams, weak: int) -> bool:
    """Such a gain between the channels, or a sweep that the filters miss, correlates stretch by stretch."""
    in_frequency = streams.overlap(0, weak)[1]
    # Narrow signals agree by chance over a short stretch.
    for slots in (1, 4, 16) if in_frequency > 4 else (1,):
        count, joined = len(streams.slots) // slots, streams.slots
        if slots > 1:
            joined = joined[: count * slots].reshape(count, slots, *joined.shape[1:]).mean(axis=1)
        chance = in_frequency / (slots * SLOT_SAMPLES)
        if count > 2 and explained_share(joined, 0, weak, LOADING) > 0.25 + 2 * chance:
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
    if quiet.repeat_lag and (
        loud.kind is Kind.TONE
        or abs(loud.autocorrelation[quiet.repeat_lag]) < 0.3 * abs(quiet.autocorrelation[quiet.repeat_lag])
    ):
        return False
    # Beside the loud emitter, what it does not explain is noise. Under it, a real sender is well above that.
    unexplained = np.maximum(levels - spilled, 0)
    clearness = spilled * (spilled / levels) ** 4
    return bool(
        unexplained @ streams.traits[0].band_levels / BANDS < 4 * (unexplained @ clearness) / clearness.sum()
    )
