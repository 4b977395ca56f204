"""Chooses among the readings of the units. Each function returns an outcome and leaves the choice in `winner`."""

from udfs.kernel import weights
from udfs.kernel.outcomes import REASON_BITS, Guess, Reason
from udfs.kernel.plausibility import read
from udfs.kernel.state import Candidate, Form, Role, Work
from udfs.kernel.syntax import Trait
from udfs.native.language import compiled

UNLIMITED = weights.NEVER - 1


@compiled
def takes_part(work: Work, candidate: Candidate) -> bool:
    if candidate.role == Role.JAVASCRIPT:
        return work.traits & Trait.UNICODE_ESCAPE != 0
    return candidate.role == Role.LISTED


@compiled
def judge(work: Work) -> tuple[int, int]:
    """The most believable account of the units, as an outcome, and its cost."""
    outcome, cost = best_listed(work)
    if not work.traits & Trait.HIGH:
        return outcome, cost
    is_sound = work.reading.fault == 0
    is_utf8 = is_sound and work.plan.candidates[work.winner].form == Form.UTF8
    for place in range(work.plan.candidates.size):
        decoy = work.plan.candidates[place]
        if decoy.role < Role.DECOY or (is_utf8 and not decoy.rivals_utf8):
            continue
        read(work, decoy, cost - 1)
        if work.reading.cost >= cost:
            continue
        if decoy.role == Role.NOISE:
            cost, work.winner = work.reading.cost, place
            if is_sound or outcome & REASON_BITS == Reason.UNLISTED_CHARSET:
                outcome = Reason.AMBIGUOUS if is_sound else Reason.INVALID_BYTES | work.plan.ascii_charset
        elif not work.reading.fault:
            outcome, cost, work.winner = Reason.UNLISTED_CHARSET | decoy.charset, work.reading.cost, place
    return outcome, cost


@compiled
def best_listed(work: Work) -> tuple[int, int]:
    """The cheapest listed reading, damaged or not. Its fault is left in `work.reading`."""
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
    reading.fault = fault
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
