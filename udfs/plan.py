"""Turns options into the plan that the kernel follows."""

from ctypes import sizeof
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decant.udfs import evidence
from decant.udfs.candidates import BYTE_ORDERS, Account, accounts_for, rivals_utf8
from decant.udfs.charset_tables import DOUBLE_BYTE, decoding_table, encodable_table
from decant.udfs.charsets import NAMES
from decant.udfs.kernel import weights
from decant.udfs.kernel.state import Candidate, Form, Plan, Plus, Role
from decant.udfs.kernel.syntax import hex_table, trait_table
from decant.udfs.language_model import Language, language_model
from decant.udfs.native.language import Buffer
from decant.udfs.options import MAX_VALUE_BYTES, Options

# With tie_break="order" any text that fits is clear, unless a character has vetoed it.
_ANY_EVIDENCE = evidence.VETO // 4


class OwnedPlan(NamedTuple):
    plan: Plan
    arrays: list[NDArray[Any]]  # What it points at, apart from the tables that are cached for good.


@lru_cache(maxsize=64)
def plan_for(options: Options) -> OwnedPlan:
    owned = OwnedPlan(Plan(), [])
    plan, accounts = owned.plan, accounts_for(options.charsets)
    ascii_compatible = [charset for charset in options.charsets if charset not in BYTE_ORDERS]
    plan.ascii_charset = NAMES.index((ascii_compatible or options.charsets)[0])
    plan.utf8_charset = NAMES.index("utf-8")
    plan.ascii_is_clear = len(ascii_compatible) == len(options.charsets)
    plan.by_order = options.tie_break == "order"
    plan.plus = Plus[options.plus.upper()]
    plan.replaces = options.on_illegal == "replace"
    plan.max_bytes = MAX_VALUE_BYTES
    plan.encodable.point_at(encodable_table(options.target_charset))
    plan.traits.point_at(_traits())
    plan.hex_values.point_at(_hex_values())
    for name, table in language_model()._asdict().items():
        if name != "costs":
            getattr(plan.model, name).point_at(table)

    _hold(owned, plan.candidates, np.zeros(len(accounts), f"V{sizeof(Candidate)}"))
    for place, account in enumerate(accounts):
        _describe(plan.candidates[place], account)
    _describe(plan.as_written, Account("utf-8", Role.LISTED, Form.UTF8, Language.ANY, 0))
    _add_shortcuts(owned, options, accounts)
    return owned


def _describe(candidate: Candidate, account: Account) -> None:
    # JavaScript's strings are UTF-16, of which Latin-1 is the first 256 codes.
    candidate.charset = NAMES.index("utf-16" if account.role == Role.JAVASCRIPT else account.charset)
    candidate.role, candidate.form, candidate.prior = account.role, account.form, account.prior
    candidate.byte_order = BYTE_ORDERS.get(account.charset, 0)
    candidate.ceiling = account.ceiling
    candidate.invalid_cost = weights.NOISE_BYTE if account.role == Role.NOISE else weights.INVALID_BYTE
    candidate.rivals_utf8 = rivals_utf8(account)
    candidate.costs.point_at(language_model().costs[account.language])
    if account.form in (Form.TABLE, Form.GB18030):
        candidate.table.point_at(decoding_table(account.charset))


def _add_shortcuts(owned: OwnedPlan, options: Options, accounts: list[Account]) -> None:
    """One for UTF-8, and one for the first other charset if that is a double-byte one."""
    plan = owned.plan
    charsets = [charset for charset in options.charsets if charset != "ascii"]
    _hold(owned, plan.utf8.evidence, evidence.utf8_evidence(accounts))
    if "utf-8" in (charsets[:1] if plan.by_order else charsets):
        plan.utf8.charset = plan.utf8_charset
        plan.utf8.needed = _ANY_EVIDENCE if plan.by_order else weights.UTF8_EVIDENCE_NEEDED

    other = next((charset for charset in charsets if charset != "utf-8"), None)
    has_unmarked_utf16 = not plan.by_order and {"utf-16le", "utf-16be"} & {*charsets}
    if other in DOUBLE_BYTE and not has_unmarked_utf16:
        is_contested = len({*charsets} - {"utf-8", other}) > 0
        plan.double_byte.charset = NAMES.index(other)
        plan.double_byte.table.point_at(decoding_table(other))
        plan.double_byte.needed = weights.CONTESTED_EVIDENCE_NEEDED if is_contested else weights.EVIDENCE_NEEDED
        _hold(owned, plan.double_byte.evidence, evidence.double_byte_evidence(accounts, other))


def _hold(owned: OwnedPlan, buffer: Buffer[Any], array: NDArray[Any]) -> None:
    owned.arrays.append(array)
    buffer.point_at(array)


@cache
def _traits() -> NDArray[np.int32]:
    return np.array(trait_table(), np.int32)


@cache
def _hex_values() -> NDArray[np.int32]:
    return np.array(hex_table(), np.int32)
