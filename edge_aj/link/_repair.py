"""Finds the front under which one weight per branch is enough: DC, IQ images, lags and echoes taken out."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge_aj.dsp.stage import Samples
from edge_aj.kernels._array import covariance
from edge_aj.link import _evidence as evidence
from edge_aj.link import _leaks as leaks
from edge_aj.link._echoes import band_correlations, shortest_null
from edge_aj.link._front import Complex, Front, Real, Window
from edge_aj.link._lag import Lags
from edge_aj.link._sharpen import sharpest_taps
from edge_aj.link._smooth import levelled
from edge_aj.link._taps import TapFit, tap_count
from edge_aj.link._tone import matching_taps
from edge_aj.link._traits import SLOT_SAMPLES, Kind
from edge_aj.link._view import View, look

_MOST_CLICK_SAMPLES = 40
_WORST_IMAGE = 0.2
_RULED = 3e-3  # of the strongest band
_FSK_NARROWNESS = 7.0  # filters could turn it into a tone
_CORE_RATIOS = (30.0, 1e3, 6e3, 3e4)


def repair(view: View) -> View:
    """Mend the front until the loudest stream no longer shows in the others."""
    view = _without_stale_taps(view) or view
    faint, loud = {_without_dc, _without_image}, {_without_lag, _without_echoes}
    tried = set()
    for _ in range(7):
        for mend in (_without_clicks, _without_dc, _without_image, _without_lag, _without_echoes):
            if mend in tried or (mend in loud and view.loudest_is_spurs):
                continue
            tried.add(mend)
            if (mended := mend(view)) is not None:
                # One kind of fault may show, or be measured better, now that another is gone.
                view, tried = mended, tried - (faint if mend in loud else loud)
                break
        else:
            break
    return view


def _without_stale_taps(view: View) -> View | None:
    if view.taps_hide_all:
        return look(view.window, view.front.flattened())
    if view.front.taps.shape[1] == 1 or view.lag_leak < 0.1 or view.streams.traits[0].kind is Kind.TONE:
        return None
    plain = look(view.window, view.front.flattened())
    return plain if plain is not None and not plain.lag_leak else None


def clicks(power: NDArray[np.float32]) -> NDArray[np.intp] | None:
    """The samples far above the rest, unless there are none, or so many together that they may be a burst."""
    wild = np.flatnonzero(power > 25 * np.median(power[::8]))
    scattered = len(wild) < 0.01 * len(power) and np.bincount(wild // SLOT_SAMPLES, minlength=1).max() <= 8
    return wild if len(wild) and (scattered or len(wild) <= _MOST_CLICK_SAMPLES) else None


def _without_clicks(view: View) -> View | None:
    """A few wild samples, as when a jammer switches on, would outweigh the sender in every statistic."""
    streams, window = view.streams, view.window
    if streams.count < 2 or streams.traits[1].fourth_moment < 4:
        return None
    if (wild := clicks(streams.traits[1].power)) is None:
        return None
    instants = window.sound(np.arange(window.samples), view.front.taps.shape[1] // 2)
    return _refit(window.without(instants[-streams.samples :][wild]), view, view.front)


def _without_dc(view: View) -> View | None:
    streams, front, window = view.streams, view.front, view.window
    offsets = [leaks.dc_offset(traits, suspected=any(front.dc.tolist())) for traits in streams.traits]
    if abs(offsets[0]) ** 2 < 0.03:
        offsets[0] = 0  # as likely a line of the emitter's own
    if not any(offsets):
        return None
    if front.lags is None:
        dc = window.x.mean(axis=1, dtype=np.complex128, where=~window.damaged)
    else:
        # The other streams' means are chance, and the jammer's would show once it stopped.
        dc = front.dc + streams.mixing[:, : streams.count] @ offsets / front.taps.sum(axis=1).conj()
    trial = _refit(window, view, replace(front, dc=dc))
    if trial is None or (front.is_plain and trial.dc_is_a_carrier):
        return None
    # If the constant was the only jammer, a null is better: it does not mind the frequency wandering.
    jams = bool(offsets[0]) and view.rivals == [1] and streams.loudness[0] > 10 * streams.loudness[1]
    return None if jams and evidence.is_plainly_a_link(streams, 1) and not trial.rivals else trial


def _without_image(view: View) -> View | None:
    streams, window = view.streams, view.window
    if streams.traits[0].impropriety > 0.3 or view.lag_leak > 0.2:
        return None
    probes = {
        k: probe for k in range(1, streams.count) if (probe := leaks.image_leak(streams, k)) is not None
    }
    if not probes:
        return None
    # Conjugate inputs could cancel a real-valued sender, such as BPSK. So they hold only the jammer's share
    # where that is known, and are restrained where it is not.
    scale, ridge = np.sqrt(streams.axis_powers[0]), 1.0 if view.front.is_flat else 100.0
    if view.front.is_flat:
        conjugates = np.outer(streams.mixing[:, 0] / scale, streams.y[0]).conj().astype(np.complex64)
    else:
        conjugates = view.front.filtered(view.front.corrected(window.x).conj(), window)
        conjugates = conjugates[:, -streams.samples :] / np.float32(scale)
    # A real-valued jammer is its own image, and the null already takes that.
    conjugates -= np.outer(conjugates @ streams.y[0].conj() / streams.samples, streams.y[0])
    channels, inner = len(conjugates), covariance(conjugates)
    system, pull = ridge * np.eye(channels, dtype=np.complex128), np.zeros(channels, np.complex128)
    for k, probe in probes.items():
        weights = streams.weights[k] * scale
        system += weights[:, None] * inner.conj() * weights.conj()
        pull += weights * (conjugates @ probe.conj()).conj() / streams.samples
    mirror = view.front.mirror - np.linalg.solve(system, pull)
    if np.abs(mirror).max() > _WORST_IMAGE:
        return None
    trial = _refit(window, view, replace(view.front, mirror=mirror))
    return trial if trial is not None and trial.residue < 1.02 * view.residue else None


def _refit(window: Window, view: View, front: Front) -> View | None:
    if view.fit is None:
        return look(window, front)
    sums, count = front.lagged_sums(window, front.taps.shape[1])
    return look(window, front, replace(view.fit, sums=sums, count=count) if count else view.fit)


def with_lags(window: Window, front: Front, lags: Real, measured: Lags | None = None) -> View | None:
    measured = measured or Lags(front.corrected(window.x))
    return look(window, replace(front, taps=measured.taps(lags, tap_count(len(lags))), lags=lags))


def _measure_lags(view: View, measured: Lags, *, flatten: bool) -> Real:
    """Relative to the channel that sets the output's timing already."""
    lags = measured.measure(flatten=flatten)
    return np.asarray(lags - lags[0 if view.front.lags is None else np.abs(view.front.lags).argmin()])


def _without_lag(view: View) -> View | None:
    # One weight nulls a line whatever the lag, which then shows only in the other stream.
    hidden = view.fit is None and view.loudest_is_a_line and view.spill > 0.1
    if not hidden and view.lag_leak <= (0 if view.fit is None else 0.1):
        return None
    measured, best = Lags(view.front.corrected(view.window.x)), None
    for flatten in (True,) if view.loudest_is_a_line else (False, True):
        trial = with_lags(view.window, view.front, _measure_lags(view, measured, flatten=flatten), measured)
        if trial is None:
            continue
        if hidden:
            return trial if trial.loudest_is_a_line and trial.spill < 0.4 * view.spill else None
        if _is_better(trial, best or view):
            best = trial
            if not best.lag_leak or best.streams.axis_powers[0] > 1e3 * best.residue:
                break
    return best


def _sums_for_taps(window: Window, front: Front) -> tuple[Complex, int] | None:
    """None if the window has too few sound samples in a row."""
    sums, count = front.lagged_sums(window, tap_count(len(window.x)))
    return (sums, count) if count >= 4 * len(sums) else None


def _without_echoes(view: View) -> View | None:
    front, window, fit = view.front, view.window, view.fit
    if fit is not None and fit.suits_sender and view.lag_leak < 0.1:
        return None
    if not view.lag_leak or not (fresh := _sums_for_taps(window, front)):
        return None
    lags = np.zeros(len(window.x)) if front.lags is None else front.lags
    # At a fractional lag, the taps must fall away towards the band's edge.
    x, at_edge = front.corrected(window.x), leaks.edge_leak(view.streams.traits[1]) > 0
    tries = [(band_correlations(x, window.heard, tap_count(len(x))), *fresh)]
    # A sweep shows only part of its band in one window, so earlier windows are tried along with it.
    if fit is not None and fit.correlations is not None:
        tries.insert(0, (tries[0][0] + fit.correlations, fresh[0] + fit.sums, fresh[1] + fit.count))
    for correlations, sums, count in tries:
        best = None
        # A jammer's skirts are hard to tell from the sender, so they are let in only while it still shows.
        for core_ratio in _CORE_RATIOS:
            first = shortest_null(correlations, lags, core_ratio=core_ratio, level=not at_edge)
            trial = look(window, front, TapFit.near(first, x, sums, count, correlations))
            if trial is None or trial.taps_hide_all:
                continue
            if _is_better(trial, best or view) or (best and _is_smoother(trial, best)):
                best = trial
            if best is not None and best.spikiness < 0.2 and (best.rivals or not best.lag_leak):
                break
        if best is not None:
            return best if fit is not None and view.rivals else _refined(best, x, lags, at_edge) or best
    return None


def _refined(view: View, x: Samples, lags: Real, at_edge: bool) -> View | None:
    """With taps that suit the weaker stream too, where a null alone would lose part of its band."""
    streams, fit = view.streams, view.fit
    if fit is None or fit.correlations is None or streams.count < 2:
        return None
    weak, levels = streams.traits[1], fit.correlations[:, 0, 0, fit.correlations.shape[3] // 2].real
    if view.rivals and not at_edge and np.quantile(levels, 0.05) > _RULED * levels.max():
        return None  # the jammer leaves no band free
    first, most_kurtosis = None, min(view.spikiness - 0.03, -0.35)
    if weak.repeat_lag and at_edge:  # OFDM leaves the very edge free, but needs its outer carriers
        first = shortest_null(fit.correlations, lags, core_ratio=_CORE_RATIOS[0], level=True)
        most_kurtosis = 0.3
    # A narrow sender gains little but the proof that it is there.
    elif not weak.repeat_lag and weak.on.all() and weak.narrowness < (3 if view.rivals else _FSK_NARROWNESS):
        taps = streams.weights[1, :, None] * view.front.taps
        first = sharpest_taps(x, view.window.heard, taps, real_valued=weak.is_real_valued)
    if first is None:
        return None
    refit = TapFit.near(first / np.linalg.norm(first), x, fit.sums, fit.count, fit.correlations)
    trial = look(view.window, view.front, replace(refit, suits_sender=True))
    if trial is None or trial.spikiness >= most_kurtosis or trial.lag_leak > 0.05 or not trial.rivals:
        return None
    return trial


def _is_smoother(trial: View, view: View) -> bool:
    return (
        trial.spikiness < view.spikiness - 0.15 and trial.residue < 1.3 * view.residue and not trial.lag_leak
    )


def _is_better(trial: View, view: View) -> bool:
    """Taps can lower the residue by cancelling the sender too, so one that is heard already must survive."""
    leaks_less = trial.lag_leak < 0.6 * view.lag_leak and trial.residue < 2 * view.residue
    loud, *weak = view.streams.traits
    nearly_clear = loud.kind is Kind.SWEEP and view.lag_leak < 0.1 and any(map(evidence.has_modulus, weak))
    if nearly_clear or any(view.streams.traits[k].kind is not Kind.NOISE for k in view.rivals):
        survives = trial.residue > 0.25 * (1 - 1.5 * view.lag_leak) * view.residue
        return leaks_less and survives and bool(trial.rivals)
    return leaks_less or trial.residue < 0.5 * view.residue


def keeping(
    window: Window, front: Front, alone: Window, antenna: int | None, *, level: bool = False
) -> View | None:
    """The view whose branches add up to the emitter in `alone`, as `antenna` hears it or as all do.

    `level` has it weaker wherever the null would raise the noise, which leaves an equaliser less to do.
    """
    own, present = _sums_for_taps(alone, front), _sums_for_taps(window, front)
    if own is None or present is None:
        return None
    channels = len(window.x)
    count = tap_count(channels)
    if antenna is None:
        first = matching_taps(front.corrected(alone.x), count)
    else:
        first = np.outer(np.arange(channels) == antenna, np.arange(count) == count // 2).astype(np.complex128)
    fit = TapFit.keeping(own[0] / own[1], first, *present)
    if level:
        fit = TapFit.keeping(own[0] / own[1], levelled(fit.taps(), floor=1e-2), *present)
    return look(window, front, fit)
