"""The accounts of a value's bytes that the kernel weighs: each a charset, a language and how likely that is."""

from typing import NamedTuple

from decant.udfs.charset_tables import DOUBLE_BYTE, FOUR_BYTE
from decant.udfs.kernel import weights
from decant.udfs.kernel.state import ByteOrder, Form, Role
from decant.udfs.kernel.weights import BIT
from decant.udfs.language_model import Language

COMMON_DECOYS = ("utf-8", "gbk", "big5", "euc-kr", "shift_jis", "windows-1252", "windows-1251")
RARE_DECOYS = ("euc-jp", "windows-1250", "windows-1253", "windows-1254", "windows-1255", "windows-1256", "koi8-r")

# The languages that a charset carries, and the cost of each. Other charsets carry any language.
_MAINLAND = {Language.SIMPLIFIED_CHINESE: 0, Language.TRADITIONAL_CHINESE: 2 * BIT, Language.ANY: 11 * BIT}
_LANGUAGES = {
    **dict.fromkeys(("gbk", "gb18030", "gb2312"), _MAINLAND),
    **{charset: {Language.TRADITIONAL_CHINESE: 0} for charset in ("big5", "windows-950")},
    **{charset: {Language.JAPANESE: 0} for charset in ("shift_jis", "euc-jp", "windows-932")},
    **{charset: {Language.KOREAN: 0} for charset in ("euc-kr", "windows-949")},
}
BYTE_ORDERS = {"utf-16": ByteOrder.FROM_BOM, "utf-16be": ByteOrder.BIG, "utf-16le": ByteOrder.LITTLE}


class Account(NamedTuple):
    charset: str
    role: Role
    form: Form
    language: Language
    prior: int
    ceiling: int = weights.NEVER


def accounts_for(charsets: tuple[str, ...]) -> list[Account]:
    """The listed charsets in order, then the decoys, then noise."""
    accounts = [Account("latin-1", Role.JAVASCRIPT, Form.TABLE, Language.ANY, 0)]
    for place, charset in enumerate(charsets):
        accounts += _accounts(charset, Role.LISTED, place * weights.LATER_IN_ORDER)
    last_listed = (len(charsets) - 1) * weights.LATER_IN_ORDER
    for decoys, prior in ((COMMON_DECOYS, weights.COMMON_DECOY), (RARE_DECOYS, weights.RARE_DECOY)):
        for charset in decoys:
            if charset not in charsets:
                accounts += _accounts(charset, Role.DECOY, last_listed + prior)
    return [*accounts, Account("ascii", Role.NOISE, Form.TABLE, Language.ANY, last_listed + weights.NOISE)]


def _accounts(charset: str, role: Role, prior: int) -> list[Account]:
    if charset == "utf-8":
        ordinary = Account(charset, role, Form.UTF8, Language.ANY, prior)
        return [ordinary, ordinary._replace(prior=prior + weights.DECORATIVE, ceiling=weights.DECORATIVE_CHARACTER)]
    languages = _LANGUAGES.get(charset, {Language.ANY: 0})
    return [
        Account(charset, role, form, language, prior + cost)
        for form in _forms(charset)
        for language, cost in languages.items()
    ]


def _forms(charset: str) -> tuple[Form, ...]:
    if charset in BYTE_ORDERS:
        return Form.UTF16_RUNS, Form.UTF16
    return (Form.GB18030 if charset in FOUR_BYTE else Form.TABLE,)


def rivals_utf8(account: Account) -> bool:
    """Only double-byte text is valid UTF-8 by chance often enough to be worth the risk to real UTF-8."""
    return account.charset in DOUBLE_BYTE and account.charset in COMMON_DECOYS
