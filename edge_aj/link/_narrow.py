"""Taps against a jammer that can be taken out of a window, which shows the sender as if it were alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge_aj.dsp.stage import Samples
from edge_aj.link._evidence import has_modulus, is_plainly_a_link
from edge_aj.link._front import Front, Window
from edge_aj.link._period import without_repeats
from edge_aj.link._repair import clicks, keeping
from edge_aj.link._sweep import is_wide_at_once, without_sweep
from edge_aj.link._tone import without_tone
from edge_aj.link._traits import Kind, Traits, on_power, power_of
from edge_aj.link._view import View, look

_MOST_OVER_NULL = 10.0  # times the power that a plain null leaves

Remover = Callable[[Window], Samples | None]


def around_narrow_jammer(view: View) -> tuple[View, Window] | None:
    """The view whose branches add up to what is under a tone, a sweep or a loop, and a window of that alone.

    None if the loudest stream is none of these, or if one weight per antenna does as well.
    """
    found = None
    for remove in _removers(view):
        if (rest := remove(view.window)) is None:
            continue
        if (wild := clicks(power_of(rest).sum(axis=0))) is not None:
            rest[:, np.clip(np.add.outer(wild, np.arange(-8, 9)), 0, rest.shape[1] - 1)] = 0
        alone = Window(rest)
        if alone.covariance.trace().real > 0.1 * view.window.covariance.trace().real:
            continue
        heard = look(alone, Front.plain(len(rest)))
        if heard is None or heard.loudest_is_spurs or not heard.has_one_source:
            continue
        # A period that is no whole number of samples can leave some of it, which the taps would keep.
        if remove is without_repeats and on_power(rest[0]) > _MOST_OVER_NULL * view.residue:
            continue
        if (kept := _keeping(view, alone, level=remove is without_repeats)) is not None:
            if remove is without_sweep and _has_a_modulus_of_its_own(kept, alone):
                kept = replace(kept, holds_no_copy=True)
            if kept.rivals:
                return kept, alone
            if found is None or _output_power(kept) < 0.3 * _output_power(found[0]):
                found = kept, alone
    return found


def shows_a_link(kept: View) -> bool:
    """Taps made for what is left of a lone sweep give that a shape, so ask for more than structure."""
    streams = kept.streams
    return (
        streams.count > 1
        and streams.traits[1].likely_kind is Kind.MODULATED
        and is_plainly_a_link(streams, 1)
    )


def _has_a_modulus_of_its_own(kept: View, alone: Window) -> bool:
    return kept.streams.count == 2 and has_modulus(kept.streams.traits[1].bare) and is_wide_at_once(alone)


def _removers(view: View) -> list[Remover]:
    """In the order to try them."""
    front, loudest = view.front, view.streams.traits[0]
    masking: list[Remover] = [without_sweep] * (loudest.kind is Kind.SWEEP)
    if view.loudest_is_a_line:
        needs_taps = front.lags is None or front.lags.any() or view.spill > 0.1
        return [without_tone, *masking] if needs_taps and loudest.on.all() else []
    if front.is_flat and view.rivals and not view.lag_leak and _has_shown_its_band(loudest):
        return []  # so there are no echoes
    # What repeats is all lines, and lines that two streams share prove no leak.
    unproven = masking and not view.rivals and view.streams.traits[-1].kind is not Kind.NOISE
    return [*masking, without_repeats] if front.taps.shape[1] > 1 or view.lag_leak or unproven else []


def _has_shown_its_band(jammer: Traits) -> bool:
    return jammer.narrowness < 4 or bool(np.abs(jammer.autocorrelation[64 : len(jammer.y) // 2]).max() > 0.5)


def _keeping(view: View, alone: Window, *, level: bool) -> View | None:
    front = view.front
    # A null needed only the part of the DC that it lets through, but these taps would keep all of it.
    if front.dc.any():
        front = replace(front, dc=alone.x.mean(axis=1, dtype=complex))
    kept = keeping(view.window, front, alone, None, level=level)
    if kept is None or not front.mirror.any():
        return kept
    # A sweep crosses its own mirror image, and so can seem to have one.
    plain = keeping(view.window, replace(front, mirror=0 * front.mirror), alone, None, level=level)
    return plain if plain is not None and _output_power(plain) < 1.3 * _output_power(kept) else kept


def _output_power(view: View) -> float:
    return on_power(view.streams.branches.sum(axis=0))
