"""Where emitters collide: which stream is the sender, and which are jammers."""

from functools import partial

from edge_aj.dsp.status import Tally
from edge_aj.link import _evidence as evidence
from edge_aj.link import _warnings as warnings
from edge_aj.link._identity import Emitter, Hint, History, choose
from edge_aj.link._memory import SenderMemory
from edge_aj.link._plan import TRACK_JSR
from edge_aj.link._schedule import SETTLING_BLOCKS, Schedule
from edge_aj.link._traits import Kind
from edge_aj.link._view import View

Named = tuple[SenderMemory, int, list[int]]

_PREAMBLE_BLOCKS = 24


class Parties:
    def __init__(self, hint: Hint, schedule: Schedule, tally: Tally) -> None:
        self._hint, self._schedule, self._tally = hint, schedule, tally
        self.knows_link = False
        """Whether the remembered sender is more than a spur or noise."""
        self._hasty_until_block = -1

    def note_first_sight(self) -> None:
        """The sender has just been picked out of a collision, which longer windows will show better."""
        self._hasty_until_block = self._schedule.now_block + SETTLING_BLOCKS

    @property
    def wants_a_longer_look(self) -> bool:
        return self._schedule.now_block < self._hasty_until_block

    def name(self, view: View, memory: SenderMemory | None) -> Named | None:
        """The sender, its stream and the jammers', if two or more emitters collide and can be parted."""
        streams = view.streams
        remembered, as_loud = memory.find(streams) if memory else (None, False)
        as_loud &= memory is not None and not memory.doubtful
        recognised = self._hint.recognise(streams.traits) if streams.count > 1 else None
        vouched = {remembered if as_loud else None, recognised} - {0, None, *view.rivals}
        rivals = sorted([*view.rivals, *(k for k in vouched if k and view.is_independent(k))])
        if not rivals:
            return None
        if (
            view.loudest_is_spurs
            and not vouched
            and not any(evidence.is_plainly_a_link(streams, k) for k in rivals)
        ):
            return None
        able = [0, *(k for k in rivals if k == recognised or self._may_be_sender(view, k, k == remembered))]
        if len(able) == 1 and (evidence.is_spur(streams, 0) or evidence.may_be_a_fault(streams, rivals[0])):
            return None
        if recognised is None and view.front.taps.shape[1] == 1:
            recognised = self._hint.locate(streams.weights)
        sender, history = self._choose(view, able, recognised, remembered, memory.history if memory else None)
        # Taps that follow echoes were made to null the loudest, and a faint rival is not worth a null.
        # What lies along the sender is as likely its own gain wandering, so only the rest counts.
        rival_power = streams.loudness[1] if self._hint.given else streams.power_apart(1)
        faint = rivals[0] > 1 or rival_power < TRACK_JSR * streams.loudness[0]
        if sender == 0 and (faint or not view.front.is_flat):
            return None
        if memory is None or sender != remembered:
            memory = SenderMemory.first(history, streams.mixing[:, sender])
            self.note_first_sight()
            memory.doubtful = bool(sender) and not (
                self._hint.given or evidence.is_beyond_chance(streams, sender)
            )
        else:
            memory.doubtful = False
        memory.history = history
        warnings.note_choice(history, self._tally)
        jammers = [k for k in range(streams.count) if k != sender and (k in rivals or k < sender)]
        return memory, sender, jammers

    def _may_be_sender(self, view: View, weak: int, remembered: bool) -> bool:
        loud, quiet = view.streams.traits[0], view.streams.traits[weak]
        if evidence.is_spur(view.streams, weak):
            # A carrier that was there first is kept, but not at the cost of data.
            return remembered and evidence.is_clear(quiet) and loud.likely_kind is not Kind.MODULATED
        if (remembered and self.knows_link) or self._hint.given:
            return True
        # Under an unmended copy of what may be a link, there are likely to be more.
        if loud.kind in (Kind.MODULATED, Kind.SWEEP) and not set(range(1, weak)) <= set(view.rivals):
            return False
        if loud.kind is Kind.MODULATED and view.front.is_flat:  # no taps have blurred it
            return evidence.is_plainly_a_link(view.streams, weak)
        return evidence.may_outrank(view.streams, weak)

    def _choose(
        self,
        view: View,
        able: list[int],
        recognised: int | None,
        remembered: int | None,
        past: History | None,
    ) -> tuple[int, History]:
        streams, schedule = view.streams, self._schedule
        still_new = bool(past and past.newcomer) and schedule.age_blocks < _PREAMBLE_BLOCKS
        newcomers = [
            k > 0 and ((k == remembered and still_new) or evidence.comes_and_goes(streams, k)) for k in able
        ]
        choose_given = partial(
            choose,
            [
                Emitter(streams.traits[k], min(float(streams.loudness[k]), 4 * streams.power_apart(k)), new)
                for k, new in zip(able, newcomers, strict=True)
            ],
            self._hint,
            recognised=able.index(recognised) if recognised in able else None,
            remembered=able.index(remembered) if remembered in able else None,
        )
        index, history = choose_given(history=past)
        if not index and past and not history.proven:
            # The loudest may have won only because a rival had been heard too briefly to show its structure.
            from_the_start = not schedule.blocks.start and all(streams.traits[k].on[:8].any() for k in able)
            hasty = schedule.now_block <= (SETTLING_BLOCKS if from_the_start else self._hasty_until_block)
            if hasty and (afresh := choose_given())[0]:
                index, history = afresh
        return able[index], history
