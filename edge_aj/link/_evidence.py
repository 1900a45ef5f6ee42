"""Tests of what the streams are: a second emitter, or just the loudest one again by another route.

One emitter alone can fill a second stream through a lag, an echo, an IQ image, distortion or phase noise.
Taking that for a sender would null the real one, so a weaker stream must prove itself twice: it must have
structure of its own, and owe nothing to the loudest.
"""

import numpy as np

from edge_aj.dsp.fourier import fft
from edge_aj.kernels._pieces import contrast
from edge_aj.link._leaks import spills
from edge_aj.link._separation import Streams
from edge_aj.link._traits import BANDS, LINE_NARROWNESS, Kind, Traits, power_of

_SPIKY = 1.5  # no link is, while it is on; splatter and distortion are

_LOOPED = 0.65  # correlation; a cyclic prefix has a quarter at most, and the tones of FSK a half
_FEWEST_SLOTS = 4
_PASSBAND = np.abs(np.fft.fftfreq(BANDS)) < 0.36  # beyond it a receiver's own filter shapes the noise


def has_structure(streams: Streams, weak: int) -> bool:
    """Whether a stream is plainly not receiver noise."""
    loud, traits = streams.traits[0], streams.traits[weak]
    if traits.bare.kurtosis > _SPIKY and traits.kind is not Kind.TONE:
        return False
    if traits.repeat_lag and traits.is_periodic and loud.kind is Kind.SWEEP:
        return _has_own_spectrum(streams, weak)  # a sweep leaves errors that repeat with it
    long_repeat = loud.narrowness < min(traits.repeat_lag / 4, LINE_NARROWNESS)
    if long_repeat and abs(loud.autocorrelation[traits.repeat_lag]) > _LOOPED:
        return False  # and so does a signal generator's loop
    if loud.kind is Kind.TONE and spills(streams, weak).mean() > 0.4:
        return True
    return (
        traits.kind is not Kind.NOISE
        or (traits.bare.is_real_valued and not loud.is_real_valued)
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


def is_beyond_chance(streams: Streams, weak: int) -> bool:
    """Whether a stream has structure that noise would not show in one window of many thousands."""
    traits = streams.traits[weak]
    return (
        traits.is_sub_gaussian(7) or traits.has_own_prefix(streams.traits[0]) or comes_and_goes(streams, weak)
    )


def is_spur(streams: Streams, weak: int) -> bool:
    """Faint tones that never stop carry nothing."""
    traits = streams.traits[weak]
    beating = traits.kind is Kind.SWEEP and traits.narrowness > LINE_NARROWNESS  # as two close ones do
    lines = traits.kind is Kind.TONE or (traits.kurtosis > -0.8 and (beating or traits.bare.share < 0.35))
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
    if quiet.likely_kind is not Kind.NOISE and (has_modulus(quiet.unspurred) or has_modulus(quiet.bare)):
        return True
    # What filters leave of OFDM comes back with each symbol, which is a little longer than its own repeat.
    if not lag or abs(quiet.bare.kurtosis) > 0.5 or loud.repeat_lag < lag < 1.3 * loud.repeat_lag:
        return False
    # What filters leave of a preamble repeats as that does.
    if loud.kind is not Kind.TONE and abs(loud.autocorrelation[lag]) > abs(quiet.autocorrelation[lag]):
        faint = abs(quiet.autocorrelation[lag]) < 0.09 and quiet.narrowness < 1.3
        return lag == loud.repeat_lag or (quiet.has_prefix(lag) and not faint)
    # The two ends of a pulse-shaping filter leave skirts that are faintly alike.
    if loud.sub_gaussian and 2.5 < loud.narrowness < 9 and loud.kind is Kind.MODULATED:
        return quiet.has_prefix(lag)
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
    return loud.kind is not Kind.SWEEP and bool(far_under and quiet.kurtosis < 0.2)


def _switches_with_loudest(streams: Streams, weak: int) -> bool:
    on, levels = streams.traits[0].on, streams.traits[weak].slot_levels
    return bool(on.mean() < 0.95 and np.median(levels[~on]) < max(0.4, 0.25 * levels[on].mean()))


def collides(streams: Streams, weak: int) -> bool:
    """Whether a stream is on together with the loudest. Emitters that take turns need no null."""
    loud, quiet = streams.traits[0], streams.traits[weak]
    handovers = min(np.count_nonzero(traits.on[1:] != traits.on[:-1]) for traits in (loud, quiet))
    together = np.count_nonzero(loud.on & quiet.on) - handovers
    if together <= 0.05 * min(loud.on_slots, quiet.on_slots):
        return False
    return not (loud.on_slots < _FEWEST_SLOTS and _switches_with_loudest(streams, weak))
