"""What the operator is asked to do next: a task card's deal, or a typed instruction."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from rigd.config.station import Station
from rigd.episode.meta import Assignment, Card
from rigd.errors import RigdError, did_you_mean
from rigd.gates.rules import GateTables
from rigd.shift.cards.card import TaskCard, fill
from rigd.shift.cards.dealing import Deal, deal
from rigd.shift.cards.deck import Deck, cards_folder
from rigd.shift.cards.tally import Chosen, Judged, Stopped, Tally
from rigd.shift.outputs import Announcer, ShiftWriter
from rigd.shift.reports import SECOND_NS
from rigd.shift.shift_log import ShiftLog
from rigd.shift.takes import Take

# The next take can end before the last is judged, so two may still change the deal.
OPEN_TAKES = 2


@dataclass(frozen=True)
class DealtCard:
    """A task card, with the variation and wording of one take."""

    card: TaskCard
    deal: Deal

    def fill(self, text: str | None) -> str | None:
        return text and fill(text, self.deal.variation)

    @property
    def instruction(self) -> str:
        return fill(self.deal.wording, self.deal.variation)


class Tasks:
    def __init__(
        self, station: Station, shift_log: ShiftLog, writer: ShiftWriter, announcer: Announcer
    ) -> None:
        self.deck: Deck | None = None  # Until it has been read.
        self.dealt: DealtCard | None = None  # Of the take in progress, or else of the next.
        self._tally = Tally()
        self._chosen: str | None = None  # A card's ID.
        self._recent: deque[tuple[Take, Stopped]] = deque(maxlen=16)
        self._unjudged: dict[str, Take] = {}
        self._dealt_on: object = None
        self._station = station
        self._shift_log = shift_log
        self._writer = writer
        self._announcer = announcer

    def receive(self, deck: Deck, tally: Tally) -> None:
        if self.deck is None:
            self._chosen = tally.chosen
        self.deck, self._tally = deck, tally

    def choose(self, card_id: str) -> None:
        self._read_deck().find(card_id)
        if card_id != self._chosen:
            self._chosen = card_id
            self._writer.note(Chosen(card=card_id))

    @property
    def instruction(self) -> str:
        return self.dealt.instruction if self.dealt else self._shift_log.task or ""

    @property
    def time_limit_s(self) -> float:
        return (self.dealt and self.dealt.card.time_limit_s) or self._station.recording.time_limit_s

    @property
    def gates(self) -> GateTables:
        return self.dealt.card.gates if self.dealt else {}

    def assignment(self, held_out: bool) -> Assignment:
        """The next take's task and card.

        Raises RigdError rather than let a take pass for one of another task.
        """
        if self._station.cards is not None and self._shift_log.task is None:
            deck = self._read_deck()
            if self._chosen:
                deck.find(self._chosen)
        if self.dealt is None:
            return Assignment(task=self.instruction, held_out=held_out)
        card = self.dealt.card
        return Assignment(
            task=self.instruction,
            card=Card(id=card.id, family=card.family, version=card.version, sha256=card.sha256),
            scene=self.dealt.fill(card.scene),
            variation=self.dealt.deal.variation,
            held_out=held_out,
        )

    def holds_out(self, shift_id: str) -> bool:
        """Whether the cards' policy holds this shift out.

        Raises RigdError rather than let a shift that should be held out be trained on.
        """
        if self._station.cards is None:
            return False
        deck = self._read_deck()
        if deck.policy_problem:
            raise RigdError(
                f"No shift starts until the held-out share is known. {deck.policy_problem}"
            )
        return deck.policy.holds_out(shift_id)

    def stopped(self, take: Take) -> None:
        if self.dealt:
            note = Stopped(
                episode=take.span.id,
                card=self.dealt.card.id,
                family=self.dealt.card.family,
                deal=self.dealt.deal,
                duration_s=((take.span.stop_ns or 0) - take.span.start_ns) / SECOND_NS,
                outcome=take.outcome,
            )
            self._writer.note(note)
            self._recent.append((take, note))
            self.await_verdict(take)

    def await_verdict(self, take: Take) -> None:
        if self._station.cards is not None:
            self._unjudged[take.span.id] = take

    def update(self, is_recording: bool) -> None:
        for key, take in list(self._unjudged.items()):
            if take.filed:
                self._writer.note(Judged(episode=key, saved=take.filed["saved"]))
                del self._unjudged[key]
        if not is_recording:
            self._deal()

    def done(self, card: TaskCard) -> int:
        saved = [take for take, _ in self._untallied(card) if take.filed]
        return len(self._tally.successes.get(card.id, ())) + len(saved)

    def warnings(self) -> Iterator[str]:
        if self.deck is None:
            return
        yield from self.deck.problems
        if self._shift_log.task is None and self._chosen not in (None, *self.deck.cards):
            yield f"The task card '{self._chosen}' is gone. Choose another: `rigd card ID`."
        if self.dealt is None:
            return
        card, cameras = self.dealt.card, self._station.camera_streams
        if card.quota and self.done(card) >= card.quota:
            yield f"Task card {card.id} has met its quota of {card.quota}. Choose another."
        hours, cap = self._tally.hours.get(card.family, 0), self.deck.policy.cap_hours
        if card.family in cap and hours > cap[card.family]:
            yield (
                f"The family {card.family} has {hours:.3g} hours, past its cap of "
                f"{cap[card.family]:g}. Choose a card of another family."
            )
        for camera in sorted({step.camera for step in card.reset if step.camera} - cameras.keys()):
            yield f"Task card {card.id}: No camera is '{camera}'. {did_you_mean(camera, cameras)}"

    def _read_deck(self) -> Deck:
        if self.deck is None:
            folder = cards_folder(self._station)
            raise RigdError(f"The task cards in {folder} are still being read. Try again.")
        return self.deck

    def _deal(self) -> None:
        """Deal the next take, if the card or the latest takes have changed.

        The operator sets the scene by the deal, so a new label on an old take leaves it be.
        """
        latest = list(self._recent)[-OPEN_TAKES:]
        counts = [(note.episode, self._counts(take)) for take, note in latest]
        dealt_on = (self._chosen, self._shift_log.task, self.deck and self.deck.cards, counts)
        if dealt_on == self._dealt_on:
            return
        self._dealt_on, card, earlier = dealt_on, self._card(), self.dealt
        done = [note.deal for note in self._successes(card)] if card else []
        self.dealt = DealtCard(card, deal(card, done)) if card else None
        if self.dealt and self.dealt != earlier:
            levels = "".join(f"; {k}: {v}" for k, v in self.dealt.deal.variation.items())
            self._announcer.say("notice", f"Next: {self.dealt.instruction}{levels}")

    def _card(self) -> TaskCard | None:
        if self.deck is None or self._shift_log.task is not None:
            return None
        if self._chosen:
            return self.deck.cards.get(self._chosen)
        cards = list(self.deck.cards.values())
        short = [
            card for card in cards if not card.quota or len(self._successes(card)) < card.quota
        ]
        return next(iter(short or cards[-1:]), None)

    def _successes(self, card: TaskCard) -> list[Stopped]:
        """A card's successes, with those not yet judged, since the operator does not wait."""
        unjudged = [note for _, note in self._untallied(card)]
        return [*self._tally.successes.get(card.id, ()), *unjudged]

    def _untallied(self, card: TaskCard) -> list[tuple[Take, Stopped]]:
        return [
            (take, note)
            for take, note in self._recent
            if note.card == card.id
            and note.episode not in self._tally.counts
            and self._counts(take)
        ]

    def _counts(self, take: Take) -> bool:
        may_be_saved = take.filed["saved"] if take.filed else take.lost is None
        return self._tally.counts.get(take.span.id, may_be_saved and take.outcome == "success")
