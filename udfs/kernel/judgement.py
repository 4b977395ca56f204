"""Chooses among the readings of the units. Each function returns an outcome and leaves the choice in `winner`."""

from decant.udfs.kernel import weights
from decant.udfs.kernel.outcomes import Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, read
from decant.udfs.kernel.state import Candidate, Form, Role, Work
from decant.udfs.kernel.syntax import Trait
from decant.udfs.native.language import compiled


@compiled
def takes_part(work: Work, candidate: Candidate) -> bool:
    if candidate.role == Role.JAVASCRIPT:
        return work.traits & Trait.UNICODE_ESCAPE != 0
    return candidate.role == Role.LISTED


@compiled
def judge(work: Work) -> tuple[int, int]:
    """The most believable account of the units, as an outcome, and its cost."""
    outcome, cost = best_listed(work)
    listed, fault = work.winner, work.reading.fault
    if work.traits & Trait.HIGH:
        cost = try_decoys(work, cost, not fault and work.plan.candidates[listed].form == Form.UTF8)
    if work.winner == listed:
        return outcome, cost
    if fault and work.plan.replaces:
        # What the listed charset does make of these bytes would be mojibake, so replace them all, as noise does.
        work.winner = work.plan.candidates.size - 1
        return Reason.INVALID_BYTES | work.plan.ascii_charset, cost
    winner = work.plan.candidates[work.winner]
    if winner.role == Role.DECOY:
        return Reason.UNLISTED_CHARSET | winner.charset, cost
    return fault or Reason.AMBIGUOUS, cost


@compiled
def try_decoys(work: Work, cost: int, against_utf8: bool) -> int:
    """Let a decoy that fits, or noise, take over as the winner if it costs less. Return the winner's cost."""
    listed, digest = work.winner, work.reading.digest
    for place in range(work.plan.candidates.size):
        decoy = work.plan.candidates[place]
        if decoy.role < Role.DECOY or (against_utf8 and not decoy.rivals_utf8):
            continue
        read(work, decoy, cost - 1)
        if work.reading.cost < cost:
            # A decoy that gives the same text is no objection: GBK and EUC-JP share their kana.
            agrees = decoy.role == Role.DECOY and work.reading.digest == digest
            cost, work.winner = work.reading.cost, listed if agrees else place
    return cost


@compiled
def best_listed(work: Work) -> tuple[int, int]:
    """The cheapest listed reading, damaged or not. Its fault and digest are left in `work.reading`."""
    reading = work.reading
    cost, fault, digest = UNLIMITED, 0, -1
    displaced_cost = weights.NEVER  # Of an earlier reading that fits and gives another text.
    has_fit = overruled = False
    for place in range(work.plan.candidates.size):
        candidate = work.plan.candidates[place]
        if not takes_part(work, candidate):
            continue
        read(work, candidate, cost - 1)
        if reading.cost < cost:
            if has_fit and reading.digest != digest:
                overruled = True
                displaced_cost = displaced_cost if fault else cost
            cost, fault, digest, work.winner = reading.cost, reading.fault, reading.digest, place
            has_fit |= fault == 0
    reading.fault, reading.digest = fault, digest
    if not fault and displaced_cost - cost < weights.DOUBT:
        return Reason.AMBIGUOUS, cost
    guess = Guess.CHARSET_BY_PLAUSIBILITY if overruled else 0
    return work.plan.candidates[work.winner].charset | fault | guess, cost


@compiled
def first_fit(work: Work) -> int:
    """tie_break="order": the first listed charset in which the units are valid."""
    for place in range(work.plan.candidates.size):
        candidate = work.plan.candidates[place]
        if takes_part(work, candidate):
            read(work, candidate, UNLIMITED)
            if work.reading.fault == 0 or work.reading.fault == Reason.ILLEGAL_CHARACTER:
                work.winner = place
                return candidate.charset | work.reading.fault
    return best_listed(work)[0]
