"""The weights of the judgement. Each is a cost in bits: one more bit makes a reading half as likely.

tests/udfs/weights.jsonl has, for each weight, a value that is decoded wrongly if the weight is changed.
"""

BIT = 4  # Costs are stored as whole numbers of quarter bits.
NEVER = 1 << 56

# Choosing a charset

# Penalty for each later place in `charsets`. It keeps "ü" UTF-8, although its bytes are a real character in GBK too.
LATER_IN_ORDER = 1 * BIT
# A later charset must beat an earlier one by this much, or the value is refused as ambiguous.
DOUBT = 5 * BIT
# Bonus in a raw log for the charset that the file's other lines show.
FILE_CHARSET = 12 * BIT
# Penalties for a charset that is not listed. Lower ones refuse rare Chinese names as Korean; higher ones decode
# Korean as GBK.
COMMON_DECOY = 5 * BIT
RARE_DECOY = 11 * BIT
# The cost of reading the bytes as random data: once, and for each byte. A name may have two or three rare characters,
# but a long run of them is a hash or a token.
NOISE = 22 * BIT
NOISE_BYTE = 8 * BIT
# UTF-8 is also read as decoration, in which any character may follow any other, so that ( ͡° ͜ʖ ͡°) is decoded.
# These are the costs of that reading: once, for each character, and for each byte.
DECORATIVE = 24 * BIT
DECORATIVE_CHARACTER = 5 * BIT
DECORATIVE_BYTE = 4 * BIT
# Penalty for a single Hebrew or Cyrillic letter. The bytes of "צ" and "Ь" are more often GBK's 爪 and 鞋.
LONE_LETTER = 5 * BIT
LONE_GREEK_LETTER = 1 * BIT  # These are lower, because "π", "é" and Arabic abbreviations do occur alone.
LONE_LATIN_LETTER = 1 * BIT
LONE_CHARACTER = 1 * BIT  # And this is for a single CJK character, so that UTF-8 "ż" is not GBK's 偶.
# The same as a name, or in a charset that is not listed. One character is too little to show either: the bytes of 狼
# are also the commonest Korean particle.
LONE_FAR_FETCHED_CHARACTER = 3 * BIT
# Penalty for a value of just two letters that are not Latin. Such words are common in prose but not as a value, and
# the bytes of "רע" are also GBK's 专注.
TWO_LETTERS = 5 * BIT
# Penalty for a second byte that is a small letter inside a Latin word, as when GBK reads the "ön" of "Schönberg".
SWALLOWED_LETTER = 6 * BIT
# Penalty for a change of charset inside a value. Such a value is refused.
MIXED_CHARSETS = 12 * BIT

# Damaged text

# Penalties for ending inside a character: once, and for each byte left over. UTF-8 that lost its last byte is often
# valid GBK, but as rare characters that cost more than this.
CUT = 9 * BIT
CUT_BYTE = 5 * BIT
INVALID_BYTE = 18 * BIT  # Penalty for a byte that the charset does not allow.
# Penalty for a control character or U+FFFD. It must be less than the cost of the same bytes as rare GBK.
ILLEGAL_CHARACTER = 18 * BIT

# Telling escapes from plain text that happens to hold % and two hex digits

COINCIDENCE = 5 * BIT  # Penalty for the plain reading, so that a near tie such as "m42%DEDm" is decoded.
ESCAPE_RUN = 8 * BIT  # Bonus for the decoded reading when two escapes touch, which is rare in plain text.
# The rest are penalties for the decoded reading, when the value has:
STRAY_ESCAPE = 13 * BIT  # A % that an encoder would have escaped, like the last one in "%date%".
BARE_SPACE = 16 * BIT  # An unescaped space, as in "50%de réduction".
BARE_TEXT = 7 * BIT  # Unescaped non-ASCII text, as in "满99%26元". It is low enough that "红色%20连衣裙" is decoded.
NEEDLESS_ESCAPE = 12 * BIT  # An escape for a letter or a digit, as in "20%30天".
MIXED_CASE_HEX = 10 * BIT  # Hex digits in both cases, as in "5%Beef".
WORD_LIKE_HEX = 4 * BIT  # Hex digits that start a word, as in "100%beef" and "100%DEAL".
CUT_AFTER_TEXT = 8 * BIT  # A final % after plain text, as in "%admin%", which is seldom an escape that was cut.
# Escapes only straight after numbers, with non-ASCII text or a final %, as in "首付30%20年" and "10%20%30%".
PERCENTAGE = 18 * BIT
VARIABLE = 16 * BIT  # Two letters between percent signs, as in "%CD%".
PRINTF_FIELD = 16 * BIT  # A format field such as "%02d".

# Repairing mojibake

# Penalties for the account that the text was misread. They keep "3楼" from becoming "3¥".
MISREAD_AS_LATIN = 7 * BIT
MISREAD_AS_GBK = 12 * BIT
# A further penalty if the original was not UTF-8. Unlike UTF-8, GBK fits most accented words by chance.
MISREAD_OTHER_CHARSET = 5 * BIT
DAMAGED_MISREADING = 12 * BIT  # A further penalty if the original is damaged too, as "90º" would be in GBK.
LOST_CHARACTER = 10 * BIT  # The cost of a character that lost bytes to a question mark.
# The costs of the account that a text lists letters, as "ÄÖÜß" does: once, and for each of them.
LIST_OF_LETTERS = 14 * BIT
LISTED_LETTER = 4 * BIT

# Shortcuts, which save time

# The least that a byte is assumed to cost, so that a hopeless decoy stops early. Real text averages about four bits.
LEAST_BYTE = 3 * BIT
# The evidence that UTF-8 needs to skip the judgement. One character cannot give this much, because its three bytes
# and a letter may be two characters of GBK.
UTF8_EVIDENCE_NEEDED = 12 * BIT
# The same for a double-byte charset. It is low because decoys carry a penalty that the evidence leaves out.
EVIDENCE_NEEDED = 3 * BIT
CONTESTED_EVIDENCE_NEEDED = 5 * BIT  # The same when a further charset is listed.
MISREAD_EVIDENCE_NEEDED = 10 * BIT  # And this much more if the bytes were misread, so that "°×" is not repaired.
# Evidence lost for a letter that touches a Chinese character, which may be the rest of a Latin-1 word such as "Größe".
LETTER_BESIDE_CHARACTER = 5 * BIT
