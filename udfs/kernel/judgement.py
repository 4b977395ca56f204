"""Chooses the candidate that reads the units best."""

from typing import NamedTuple

from decant.udfs.charsets import Form
from decant.udfs.kernel import weights
from decant.udfs.kernel.alphabets import cost_as_letters
from decant.udfs.kernel.buffers import Units
from decant.udfs.kernel.mixtures import is_mixed
from decant.udfs.kernel.outcomes import CHARSET_BITS, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, Score, score
from decant.udfs.kernel.syntax import Context, Trait
from decant.udfs.kernel.tables import Candidate, Role, Rules, Tables
from decant.udfs.options import OnIllegal, TieBreak


class Verdict(NamedTuple):
    outcome: int
    winner: int  # A place in `rules.candidates`.
    cost: int


def is_listed(candidate: Candidate, traits: int) -> bool:
    if candidate.role == Role.JAVASCRIPT:
        return traits & Trait.UNICODE_ESCAPE != 0
    return candidate.role == Role.LISTED


def judge(tables: Tables, rules: Rules, units: Units, context: Context, traits: int, tie_break: int) -> Verdict:
    """Take the most believable listed charset, unless a decoy or noise is more believable still."""
    if tie_break == TieBreak.ORDER:
        verdict = first_fit(tables, rules, units, context, traits)
        if verdict.outcome:
            return verdict
    outcome, listed, best = best_listed(tables, rules, units, context, traits, UNLIMITED, False)
    winner, cost = listed, best.cost
    if traits & Trait.HIGH and tie_break != TieBreak.ORDER:
        winner, cost = try_decoys(tables, rules, units, context, listed, best)
    if winner == listed:
        may_be_mixed = not best.fault and tie_break != TieBreak.ORDER
        if may_be_mixed and is_mixed(tables, rules, units, context, rules.candidates[listed], cost):
            return Verdict(Reason.AMBIGUOUS, listed, cost)
        return Verdict(outcome, listed, cost)
    if best.fault and rules.switches.on_illegal == OnIllegal.REPLACE:
        # The listed charset would turn these bytes into mojibake. Noise, the last candidate, replaces them all.
        return Verdict(Reason.INVALID_BYTES | rules.ascii_charset, rules.candidate_count - 1, cost)
    if rules.candidates[winner].role == Role.DECOY:
        return Verdict(Reason.UNLISTED_CHARSET | rules.candidates[winner].charset, winner, cost)
    return Verdict(best.fault or Reason.AMBIGUOUS, winner, cost)


def favour_file_charset(tables: Tables, rules: Rules, units: Units, context: Context, verdict: Verdict) -> Verdict:
    """Take the charset of the file's other lines, unless the verdict is far more believable."""
    if verdict.outcome & (CHARSET_BITS | REASON_BITS) == rules.file_charset:
        return verdict
    limit = verdict.cost + weights.FILE_CHARSET
    for place in range(rules.candidate_count):
        candidate = rules.candidates[place]
        if candidate.role == Role.LISTED and candidate.charset == rules.file_charset:
            cost, fault, _ = score(tables, candidate, units, context, limit)
            if cost <= limit and not fault and not is_mixed(tables, rules, units, context, candidate, cost):
                return Verdict(rules.file_charset, place, cost)
    return verdict


def first_fit(tables: Tables, rules: Rules, units: Units, context: Context, traits: int) -> Verdict:
    """The first listed charset in which the units are valid. The outcome is zero if there is none."""
    for place in range(rules.candidate_count):
        candidate = rules.candidates[place]
        if is_listed(candidate, traits):
            cost, fault, _ = score(tables, candidate, units, context, UNLIMITED)
            if fault == 0 or fault == Reason.ILLEGAL_CHARACTER:
                return Verdict(candidate.charset | fault, place, cost)
    return Verdict(0, 0, weights.NEVER)


def best_listed(
    tables: Tables, rules: Rules, units: Units, context: Context, traits: int, limit: int, only_utf8: bool
) -> tuple[int, int, Score]:
    """The outcome, place and score of the cheapest listed candidate, damaged or not, if any is under the limit."""
    winner, best = 0, Score(limit, 0, -1)
    displaced_cost = weights.NEVER  # Of an earlier candidate that fits and gives another text.
    has_fit = overruled = False
    for place in range(rules.candidate_count):
        if not is_listed(rules.candidates[place], traits) or (only_utf8 and rules.candidates[place].form != Form.UTF8):
            continue
        rival = score(tables, rules.candidates[place], units, context, best.cost - 1)
        if rival.cost < best.cost:
            if rules.candidates[place].form == Form.UTF8 and not rival.fault:
                rival = Score(min(rival.cost, cost_as_letters(units)), 0, rival.digest)
            if has_fit and rival.digest != best.digest:
                overruled = True
                displaced_cost = displaced_cost if best.fault else best.cost
            winner, best = place, rival
            has_fit |= best.fault == 0
    if not best.fault and displaced_cost - best.cost < weights.DOUBT:
        return Reason.AMBIGUOUS, winner, best
    guess = Guess.CHARSET_BY_PLAUSIBILITY if overruled else 0
    return rules.candidates[winner].charset | best.fault | guess, winner, best


def try_decoys(
    tables: Tables, rules: Rules, units: Units, context: Context, listed: int, best: Score
) -> tuple[int, int]:
    """The place and cost of the winner, once the decoys and noise have had their turn against the best listed one."""
    winner, cost = listed, best.cost
    is_valid_utf8 = not best.fault and rules.candidates[listed].form == Form.UTF8
    for place in range(rules.candidate_count):
        decoy = rules.candidates[place]
        if decoy.role < Role.DECOY or (is_valid_utf8 and not decoy.rivals_utf8):
            continue
        rival = score(tables, decoy, units, context, cost - 1)
        if rival.cost < cost:
            # A decoy that gives the same text is no objection: GBK and EUC-JP share their kana.
            agrees = decoy.role == Role.DECOY and rival.digest == best.digest
            winner, cost = (listed if agrees else place), rival.cost
    return winner, cost
