"""Turns options into the rules and tables that the kernel reads."""

from collections.abc import Sequence
from ctypes import sizeof
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decant.udfs import evidence
from decant.udfs.charset_tables import decoding_table, encodable_table
from decant.udfs.charsets import CHARSETS, NAMES, ByteOrder, Decoy, Form, Language
from decant.udfs.kernel import weights
from decant.udfs.kernel.tables import Candidate, Role, Rules, Tables
from decant.udfs.language_model import language_model
from decant.udfs.misreading_tables import misreading_tables
from decant.udfs.options import MAX_LAYERS, Options, Repair, TieBreak

# With tie_break="order", any valid text is clear unless one of its characters has a veto.
_ANY_EVIDENCE = evidence.VETO // 4


def _fill(field: Any, values: NDArray[Any]) -> None:
    np.ctypeslib.as_array(field)[: values.size] = values.ravel()


def _tables() -> Tables:
    # Unlike Tables(), NumPy takes no memory for the charsets that are never used.
    tables = Tables.from_buffer(np.zeros(sizeof(Tables), np.uint8).data)
    for name, array in language_model()._asdict().items():
        _fill(getattr(tables.model, name), array)
    for name, array in misreading_tables().items():
        _fill(getattr(tables.misreadings, name), array)
    return tables


TABLES = _tables()


@lru_cache(maxsize=64)
def rules_for(options: Options, is_text: bool, reads_escapes: bool, file_charset: str = "") -> Rules:
    layers = options.layers or MAX_LAYERS, bool(options.layers)
    rules = Rules(options.switches(), is_text, reads_escapes, NAMES.index(file_charset), *layers)
    if reads_escapes:
        _fill(rules.parameters, np.frombuffer(options.parameter_spellings(), np.uint8))
    else:
        rules.switches.repair = Repair.OFF
    candidates = _candidates(options.charsets)
    rules.candidates, rules.candidate_count = (*candidates,), len(candidates)
    rules.as_written = _candidate("utf-8", Role.LISTED, 0)
    ascii_compatible = [name for name in options.charsets if CHARSETS[name].form != Form.UTF16]
    rules.ascii_charset = NAMES.index((ascii_compatible or options.charsets)[0])
    rules.ascii_is_clear = len(ascii_compatible) == len(options.charsets)
    if (encodable := encodable_table(options.target_charset)) is not None:
        rules.has_target = True
        _fill(rules.encodable, encodable)
    _add_shortcuts(rules, options.charsets, candidates)
    return rules


def _candidates(listed: Sequence[str]) -> list[Candidate]:
    """The listed charsets in order, then the decoys, then noise."""
    candidates = [_candidate("latin-1", Role.JAVASCRIPT, 0)]
    candidates[0].charset = NAMES.index("utf-16")  # JavaScript's strings are UTF-16, which begins with Latin-1.
    for place, name in enumerate(listed):
        candidates += _variants(name, Role.LISTED, place * weights.LATER_IN_ORDER)
    last_listed = (len(listed) - 1) * weights.LATER_IN_ORDER
    for decoy, prior in ((Decoy.COMMON, weights.COMMON_DECOY), (Decoy.RARE, weights.RARE_DECOY)):
        for name, charset in CHARSETS.items():
            if charset.decoy == decoy and name not in listed:
                candidates += _variants(name, Role.DECOY, last_listed + prior)
    return [*candidates, _candidate("ascii", Role.NOISE, last_listed + weights.NOISE)]


def _variants(name: str, role: Role, prior: int) -> list[Candidate]:
    """A candidate for each language of the charset. UTF-8 and UTF-16 each have one more."""
    charset = CHARSETS[name]
    variants = [
        _candidate(name, role, prior + bits * weights.BIT, language) for language, bits in charset.languages.items()
    ]
    if charset.form == Form.UTF8:
        variants.append(_candidate(name, role, prior + weights.DECORATIVE))
        variants[-1].ceiling = weights.DECORATIVE_CHARACTER
    if charset.form == Form.UTF16:
        variants.insert(0, _candidate(name, role, prior))
        variants[0].form = Form.UTF16_RUNS
    return variants


def _candidate(name: str, role: Role, prior: int, language: Language = Language.ANY) -> Candidate:
    charset, place = CHARSETS[name], NAMES.index(name)
    if charset.has_table:
        _fill(TABLES.charsets[place].characters, decoding_table(name))
    return Candidate(
        charset=place,
        table=place,
        role=role,
        form=charset.form,
        byte_order=charset.byte_order,
        language=language,
        prior=prior,
        ceiling=weights.NEVER,
        invalid_cost=weights.NOISE_BYTE if role == Role.NOISE else weights.INVALID_BYTE,
        # Only double-byte text is valid UTF-8 by chance often enough to be worth the risk to real UTF-8.
        rivals_utf8=charset.is_multibyte and charset.decoy == Decoy.COMMON,
    )


def _add_shortcuts(rules: Rules, listed: Sequence[str], candidates: list[Candidate]) -> None:
    """Add one for UTF-8, and one for the first other charset if it is a double-byte one."""
    names, by_order = [name for name in listed if name != "ascii"], rules.switches.tie_break == TieBreak.ORDER
    _fill(rules.utf8.evidence, evidence.utf8_evidence(candidates))
    if "utf-8" in (names[:1] if by_order else names):
        rules.utf8.charset = NAMES.index("utf-8")
        rules.utf8.needed = _ANY_EVIDENCE if by_order else weights.UTF8_EVIDENCE_NEEDED

    others = [name for name in names if name != "utf-8"]
    has_unmarked_utf16 = any(CHARSETS[name].byte_order != ByteOrder.FROM_BOM for name in names)
    if others and CHARSETS[others[0]].is_multibyte and (by_order or not has_unmarked_utf16):
        rules.double_byte.charset = NAMES.index(others[0])
        rules.double_byte.needed = weights.CONTESTED_EVIDENCE_NEEDED if others[1:] else weights.EVIDENCE_NEEDED
        _fill(rules.double_byte.evidence, evidence.double_byte_evidence(candidates, others[0]))
