"""Weighs the account that a text is mojibake: that its bytes were once read in the wrong charset."""

from typing import NamedTuple

from decant.udfs.charsets import Form
from decant.udfs.kernel import weights
from decant.udfs.kernel.alphabets import cost_as_letters
from decant.udfs.kernel.buffers import UNICODE, Scratch, Units
from decant.udfs.kernel.characters import is_utf8
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.judgement import Verdict, best_listed, try_decoys
from decant.udfs.kernel.misreading import IMPOSSIBLE, Misreading, drop_losses, longest_replacement_run, undo
from decant.udfs.kernel.outcomes import REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import score
from decant.udfs.kernel.syntax import Context, Trait
from decant.udfs.kernel.tables import Role, Rules, Tables
from decant.udfs.options import MOST_MISREADINGS

CHAIN_BITS = 2
NO_VERDICT = Verdict(0, 0, weights.NEVER)


class Account(NamedTuple):
    verdict: Verdict  # On the original bytes. Its cost includes the penalties for the misreadings.
    chain: int  # The misreadings, the last one in the lowest bits.


def repair(
    tables: Tables, rules: Rules, context: Context, verdict: Verdict, count: int, scratch: Scratch
) -> tuple[Verdict, int]:
    """If an account beats the verdict on these UTF-8 units, put the original bytes in their place.

    Return the verdict that stands and the number of units.
    """
    units, origins, spare = scratch
    limit = min(verdict.cost, cost_as_letters(units[:count]))
    better, chain = best_account(tables, rules, units[:count], context, limit, MOST_MISREADINGS, scratch, spare)
    if better.cost >= limit:
        return verdict, count
    while chain:
        observe(Seen.MISREADING, chain & (1 << CHAIN_BITS) - 1, units[:count])
        if better.outcome & REASON_BITS:
            return better, count
        count = undo(tables.misreadings, chain & (1 << CHAIN_BITS) - 1, units[:count], origins, units)
        chain >>= CHAIN_BITS
    return Verdict(better.outcome | Guess.REPAIRED, better.winner, better.cost), count


def best_account(
    tables: Tables,
    rules: Rules,
    units: Units,
    context: Context,
    limit: int,
    rounds: int,
    scratch: Scratch,
    spare: Units,
) -> Account:
    """The cheapest account of at most `rounds` misreadings. Its cost is not below the limit if there is none."""
    best, is_damaged = Account(Verdict(0, 0, limit), 0), longest_replacement_run(units) > 0
    for misreading in range(Misreading.LATIN, Misreading.GBK + 1):
        count = undo(tables.misreadings, misreading, units, scratch.origins[:0], spare)
        if count == IMPOSSIBLE or (count == len(units) and misreading == Misreading.LATIN):
            continue
        data, is_valid = spare[:count], is_utf8(spare[:count])
        penalty = weights.MISREAD_AS_LATIN if misreading == Misreading.LATIN else weights.MISREAD_AS_GBK
        found = Account(read_again(tables, rules, data, context, misreading, best.verdict.cost - penalty), 0)
        if is_valid and rounds > 1:
            rest = min(found.verdict.cost, best.verdict.cost - penalty)
            deeper = best_account(tables, rules, data, context, rest, rounds - 1, scratch, spare[count:])
            found = deeper if deeper.chain else found
        outcome, winner, cost = found.verdict
        lost = cost_as_lost(tables, rules, data, context, is_valid, min(cost, best.verdict.cost - penalty))
        if lost < cost or is_damaged:
            outcome, cost = Reason.LOST_TEXT, min(lost, cost)
        if cost + penalty < best.verdict.cost:
            best = Account(Verdict(outcome, winner, cost + penalty), found.chain << CHAIN_BITS | misreading)
    return best


def read_again(tables: Tables, rules: Rules, data: Units, context: Context, misreading: int, limit: int) -> Verdict:
    """The verdict on the bytes behind a misreading, if a listed charset reads them for less than the limit."""
    # Only UTF-8 is taken for GBK, which must not compete with itself.
    only_utf8 = misreading == Misreading.GBK
    outcome, listed, best = best_listed(tables, rules, data, context, Trait.HIGH, limit, only_utf8)
    is_utf8_reading = rules.candidates[listed].form == Form.UTF8
    if best.cost >= limit or (best.fault and only_utf8):
        return NO_VERDICT
    cost = best.cost + (0 if is_utf8_reading else weights.MISREAD_OTHER_CHARSET)
    cost += weights.DAMAGED_MISREADING if best.fault else 0
    if cost >= limit or (is_utf8_reading and not best.fault):
        return Verdict(outcome, listed, cost)
    winner, _ = try_decoys(tables, rules, data, context, listed, best)
    if rules.candidates[winner].role == Role.NOISE:
        return NO_VERDICT
    if winner != listed:
        return Verdict(Reason.UNLISTED_CHARSET | rules.candidates[winner].charset, winner, cost)
    return Verdict(Reason.LOST_TEXT if best.fault else outcome, listed, cost)


def cost_as_lost(tables: Tables, rules: Rules, data: Units, context: Context, is_valid: bool, limit: int) -> int:
    """The cost of the bytes as UTF-8 that has lost some characters. This overwrites them."""
    replacements = longest_replacement_run(data)
    count, losses = (len(data), 0) if is_valid else drop_losses(data)
    if replacements > 1 or (replacements and count != IMPOSSIBLE):  # 锟斤拷 and ï¿½ arise in no other way.
        return -weights.NEVER
    if not losses:
        return weights.NEVER
    has_whole_character = False
    for at in range(count):
        has_whole_character |= data[at] & (UNICODE | 0x80) == 0x80
    cost = losses * weights.LOST_CHARACTER + (0 if has_whole_character else weights.DAMAGED_MISREADING)
    return cost + score(tables, rules.as_written, data[:count], context, limit).cost
