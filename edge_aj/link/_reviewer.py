"""The canceller's slow path: look at a window, decide who is who, and give the tracker a new plan."""

from dataclasses import replace

import numpy as np

from edge_aj.dsp.alignment import find_offsets
from edge_aj.dsp.status import Tally
from edge_aj.kernels._array import combine
from edge_aj.kernels._moments import run_means
from edge_aj.kernels._tracker import (
    JAMMER_GONE,
    REACH_SAMPLES,
    REVIEW_DUE,
    SCENE_CHANGED,
    Tracker,
)
from edge_aj.link import _warnings as warnings
from edge_aj.link._antenna import AntennaChoice
from edge_aj.link._bearing import take_bearing
from edge_aj.link._checkup import is_clean
from edge_aj.link._faint import faint_jammers
from edge_aj.link._front import Window
from edge_aj.link._identity import Hint, History
from edge_aj.link._memory import SenderMemory
from edge_aj.link._narrow import around_narrow_jammer, shows_a_link
from edge_aj.link._parties import Named, Parties
from edge_aj.link._pilot import Pilot
from edge_aj.link._repair import keeping, repair, with_lags
from edge_aj.link._schedule import Schedule
from edge_aj.link._traits import Kind, on_power, power_of
from edge_aj.link._view import View, look

MAX_OFFSET_SAMPLES = 1000
_OVERLOADED = 0.1  # share of samples clipped
_BEARING_LEARNED = 2e-4
_SURELY_JAMMED = 60.0  # times the power of the sender alone


class Reviewer:
    """Answers one tracker's events. Each way of answering returns whether more samples would help soon."""

    def __init__(self, tracker: Tracker, channels: int, hint: Hint, tally: Tally) -> None:
        self._tracker, self._hint, self._tally = tracker, hint, tally
        self._pilot = Pilot(tracker, channels)
        self._memory: SenderMemory | None = None
        self._schedule = Schedule()
        self._choice: AntennaChoice | None = None
        self._parties = Parties(hint, self._schedule, tally)
        self._aligned = self._doubting = False
        self._rail, self._realigned_block = 0.0, -1
        self.offsets = [0] * channels

    def review(self, event: int) -> None:
        tracker, changed = self._tracker, event == SCENE_CHANGED
        self._schedule.open_window(tracker.next_block, changed=changed, moving=tracker.moving)
        if event == REVIEW_DUE and self._passes_checkup():
            tracker.review_in(
                self._schedule.wait(learning=self._pilot.taps_are_learning, sure=True, moving=tracker.moving)
            )
            return
        window = self._window()
        if (changed or self._doubting) and (fresh := window.after_gap()) is not None:
            # A gap is what a radio's gain step looks like, and its channels' phases can jump there.
            window = fresh
            self._schedule.leave_behind()
            if self._memory is not None:
                self._memory.distrust()
        if self._realign(window, changed):
            return
        self._pilot.pass_on_leaks(self._memory)
        if not changed or self._schedule.is_exploring:
            self._gather(window)
        doubted = self._doubting
        present = look(window, self._pilot.plan.front, self._pilot.fit)
        self._doubting = doubted and present is None
        offsets = self.offsets
        learning = present is not None and self._decide(present, event, doubted)
        if self.offsets is not offsets:
            return
        warnings.check_channels(window, self._tally)
        wait = self._schedule.wait(learning=learning, watching=self._is_watching, moving=tracker.moving)
        tracker.review_in(2 if self._doubting else wait)

    def _passes_checkup(self) -> bool:
        """Deal with a routine review cheaply, if the sender is settled and all is well."""
        tracker, pilot, memory = self._tracker, self._pilot, self._memory
        if memory is None or not memory.history.settled or self._doubting or self._is_watching:
            return False
        if pilot.taps_are_learning and self._schedule.has_settled and not tracker.moving:
            self._gather(self._window())
            pilot.refit_taps(memory)
            return True
        if not tracker.follows_modulus or pilot.fit is not None or pilot.plan.jammers > 1:
            return False
        plan = pilot.plan
        if self._schedule.is_checkup_due() and not is_clean(
            self._window(), plan.front, tracker.weights(), plan.weights[1], plan.overlap
        ):
            return False
        return not (tracker.sees_leak or tracker.moving) or pilot.aim_again(memory)

    def _gather(self, window: Window) -> None:
        schedule = self._schedule
        if self._pilot.gather(window, schedule.seen_samples, exploring=schedule.is_exploring):
            schedule.explore()

    def _window(self) -> Window:
        window = Window(
            self._tracker.window(self._schedule.blocks.start, self._schedule.blocks.stop),
            aligned_apart=any(self.offsets),
            known_rail=self._rail,
        )
        self._rail = window.rail
        return window

    @property
    def _is_watching(self) -> bool:
        return self._hint.needs_watching and not (self._memory and self._memory.history.proven)

    def _realign(self, window: Window, changed: bool) -> bool:
        # Once a block: chance peaks in near silence could otherwise undo each other for ever.
        if self._realigned_block == self._tracker.next_block:
            return False
        if self._aligned and not (changed and window.least_coherence < 0.1):
            return False
        found = find_offsets(window.x[:, REACH_SAMPLES:-REACH_SAMPLES][:, -4096:], MAX_OFFSET_SAMPLES)
        self._aligned = found is not None
        if found is None or not any(found):
            return False
        offsets = [old + new for old, new in zip(self.offsets, found, strict=True)]
        if max(offsets) - min(offsets) > MAX_OFFSET_SAMPLES:
            return False
        self._realigned_block = self._tracker.next_block
        self._align(offsets)
        return True

    def _align(self, offsets: list[int]) -> None:
        """The tracker then asks for the same review again."""
        self.offsets, self._memory, self._parties.knows_link = offsets, None, False
        self._tracker.align(offsets)
        self._pilot = Pilot(self._tracker, len(offsets))

    def _decide(self, present: View, event: int, doubted: bool) -> bool:
        pilot = self._pilot
        known = present.fit is not None and present.fit.keeps_sender and event != JAMMER_GONE
        if known and self._sums_to_sender(present):
            jammed = pilot.jammer_is_on(present.streams)
            return self._cancel_by_sum(present) if jammed else pilot.carry_on(present)
        view = repair(present)
        if pilot.null_is_filled(present.streams) and (kept := self._keep_known_sender(view)) is not None:
            return self._cancel_by_sum(kept)

        memory = self._memory
        if memory is not None and not pilot.has_branches_of(view):
            memory = memory.behind(view.front)
            if memory is not None and view.front.is_flat:
                pilot.hand_over(memory)
        parties = self._parties.name(view, memory)
        if (wider := self._around_narrow_jammer(view, parties)) is not None:
            return self._cancel_by_sum(wider)
        if parties is not None:
            return self._cancel(view, *parties)

        if present.window.clipped_shares.max() > _OVERLOADED and self._memory and self._schedule.overloaded():
            # Clipping may be hiding the sender, and the gain is likely to be lowered soon.
            self._doubting = True
            return pilot.carry_on(present)
        if pilot.plan.jammers and event != JAMMER_GONE and not (self._memory and self._memory.doubtful):
            same = view if pilot.has_branches_of(view) else present
            if pilot.nulls_loudest(same.streams) or not pilot.jammer_is_on(same.streams):
                return pilot.carry_on(same)
            if event == SCENE_CHANGED and not doubted:
                # The window may straddle a jump, so look again once it is past.
                self._doubting = True
                return pilot.carry_on(present)
        between_packets = self._parties.knows_link and (
            not view.may_be_link or (event == REVIEW_DUE and view.streams.traits[0].on_slots < 3)
        )
        if between_packets or not view.hears_something:
            return pilot.idle(view if pilot.has_branches_of(view) else present)
        return self._serve_loudest(view, memory)

    def _serve_loudest(self, view: View, memory: SenderMemory | None) -> bool:
        """No other emitter stands out, so the loudest is the sender for now."""
        streams, pilot = view.streams, self._pilot
        kind = streams.traits[0].kind
        # Beside a stream that has structure but failed the other tests, it may not be alone.
        suspect = streams.count > 1 and streams.traits[1].kind in (Kind.MODULATED, Kind.SWEEP)
        history = History(Kind.NOISE if suspect else kind, noise_power=float(streams.beam_powers[1:].min()))
        resumed = (
            pilot.plan.antenna is None and pilot.has_branches_of(view) and not pilot.jammer_is_on(streams)
        )
        choice = AntennaChoice(view, self._choice)
        is_new = memory is None or not (resumed or memory.find(streams)[0] == 0)
        if memory is None or is_new:
            memory = SenderMemory.first(history, streams.mixing[:, 0])
            if choice.is_familiar or not view.is_arriving:
                pilot.hand_over(memory)
        elif memory.history.noise_power is not None and history.kind is Kind.MODULATED:
            memory.history = history
        self._memory, self._parties.knows_link = memory, view.may_be_link
        self._choice = choice

        bearing = take_bearing(streams, 0)
        jammers = faint_jammers(view, bearing, hinted=self._hint.given, combining=pilot.plan.antenna is None)
        if jammers is not None:
            if jammers and is_new:
                self._parties.note_first_sight()
            return self._cancel(view, memory, 0, jammers)
        memory.update(streams, 0, bearing)
        # Passing a shifted channel would lose samples at one end, so the output takes on its timing.
        at_start = not self._tracker.next_block and not self.offsets[0]
        antenna, gain = pilot.best_antenna(
            view, memory, choice, [at_start or not offset for offset in self.offsets]
        )
        if self.offsets[antenna]:
            self._align([offset - self.offsets[antenna] for offset in self.offsets])
            return True
        if view.front.lags is not None and view.front.lags[antenna]:
            # A null that follows must have this antenna's timing.
            view = with_lags(view.window, view.front, view.front.lags - view.front.lags[antenna]) or view
            memory = self._memory = SenderMemory.first(memory.history, view.streams.mixing[:, 0])
            memory.update(view.streams, 0, take_bearing(view.streams, 0))
        if not self._parties.knows_link:
            memory.alone = None
        elif streams.traits[0].on_slots >= (4 if memory.alone is None else 16):
            memory.alone = view.window
        pilot.pass_antenna(view, memory, antenna, gain)
        if memory.history.noise_power is not None:
            warnings.note_lone_emitter(kind, self._tally)
        return self._schedule.age_blocks < 16

    def _cancel(self, view: View, memory: SenderMemory, sender: int, jammers: list[int]) -> bool:
        streams, pilot, self._memory = view.streams, self._pilot, memory
        self._parties.knows_link = sender > 0 or view.may_be_link
        bearing = take_bearing(streams, sender)
        # After an alarm, what the tracker had learned is suspect.
        before = memory.direction if self._schedule.age_blocks else None
        tilts, variances, moved = memory.update(streams, sender, bearing)
        if not jammers and streams.loudness[1] < 0.01 * streams.loudness[0]:
            # Against noise alone the output's weights can be known better than the direction.
            tilts = replace(bearing, information=bearing.output_information).best()[0]
        if pilot.plan.antenna is not None or moved:
            self._schedule.restart()
        pilot.cancel(view, memory, sender, jammers, tilts, direction_before=before, moved=moved)
        if jammers:
            warnings.note_jammer(streams, sender, jammers[0], memory.direction, variances, self._tally)
        tracker_learns = bool(pilot.plan.tracked) and streams.traits[sender].kurtosis < -0.35
        # A weaker stream that looks like noise may be OFDM whose symbols are too long for a first window.
        unsure = bool(jammers) and (
            not memory.history.settled or (not sender and self._parties.wants_a_longer_look)
        )
        return (
            unsure or pilot.taps_are_learning or (variances.max() > _BEARING_LEARNED and not tracker_learns)
        )

    def _keep_known_sender(self, view: View) -> View | None:
        """Where echoes call for taps and the sender has been heard alone, taps that leave it as it was."""
        memory, antenna = self._memory, self._pilot.plan.antenna
        if memory is None or memory.alone is None or antenna is None or self._hint.given:
            return None
        if view.front.is_flat and not view.lag_leak and self._pilot.plan.front.is_flat:
            return None
        heard = on_power(view.window.x[antenna])
        rise = heard / on_power(memory.alone.x[antenna])
        if rise < (1.3 if memory.history.kind is Kind.MODULATED else _SURELY_JAMMED):
            return None
        kept = keeping(view.window, view.front, memory.alone, antenna)
        if kept is None or not self._sums_to_sender(kept, least=0.4, most_power=heard / 1.25):
            return None
        # Otherwise a louder sender is taking its turn, or this one has moved to where its echoes add up.
        if (
            not 0.4
            < _share_at_loudest(kept, antenna, heard / rise)
            < (2.5 if rise < _SURELY_JAMMED else np.inf)
        ):
            return None
        memory.anchor = np.full(len(self.offsets), np.conj(self._pilot.plan.gain))
        self._schedule.restart()
        self._schedule.explore()
        return kept

    def _around_narrow_jammer(self, view: View, parties: Named | None) -> View | None:
        """Taps that add up a sender with a lag or echoes, which a tone or a sweep leaves in plain view."""
        if parties is None:
            if self._pilot.plan.jammers or view.loudest_is_spurs:
                return None
        elif not parties[1] or parties[0].anchor is not None:
            return None
        if (found := around_narrow_jammer(view)) is None:
            return None
        kept, alone = found
        if parties is None and shows_a_link(kept):
            parties = self._parties.name(kept, None)
        if parties is None or not parties[1] or (parties[0].doubtful and not shows_a_link(kept)):
            return None
        memory = parties[0]
        self._memory = replace(SenderMemory.first(memory.history, memory.direction), alone=alone)
        self._parties.knows_link = True
        if view.streams.traits[0].kind is not Kind.TONE:
            self._schedule.explore()
        return kept

    def _sums_to_sender(self, view: View, least: float = 0.0, most_power: float = np.inf) -> bool:
        if self._memory is None or self._memory.alone is None:
            return False
        ones = np.ones(len(self.offsets))
        expected = on_power(combine(view.front.branches(self._memory.alone), ones))
        return (
            least * expected
            <= on_power(combine(view.streams.branches, ones))
            < min(2.5 * expected, most_power)
        )

    def _cancel_by_sum(self, view: View) -> bool:
        assert self._memory is not None
        self._pilot.add_branches(view, self._memory)
        self._tally.withdraw("lone")
        return self._pilot.taps_are_learning


def _share_at_loudest(kept: View, antenna: int, power_alone: float) -> float:
    """The output's power while the antenna hears most, over that of the sender alone."""
    heard = kept.front.flattened().branches(kept.window)[antenna]
    output = kept.streams.branches.sum(axis=0)
    heard_levels, levels = (run_means(power_of(y[-len(output) :]), 128) for y in (heard, output))
    return float(np.median(levels[heard_levels > 0.6 * heard_levels.max()]) / power_alone)
