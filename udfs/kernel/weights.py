"""The weights of the judgement. A cost is surprise in bits: one more bit means half as likely."""

BIT = 4  # Costs are whole numbers of quarter bits.
NEVER = 1 << 56

# Which charset

# Each later place in `charsets`. "ü" is UTF-8, although GBK reads it as a real character too.
LATER_IN_ORDER = 1 * BIT
# A later charset that wins by less than this has not earned trust, and the value is ambiguous.
DOUBT = 5 * BIT
# A charset that is not listed, on top of the last listed one.
# Lower refuses rare Chinese names as Korean; higher passes Korean off as GBK.
COMMON_DECOY = 9 * BIT
RARE_DECOY = 12 * BIT
# Bytes that are no text. A name may hold two or three rare characters; a run of them is a hash or a token.
NOISE = 22 * BIT
NOISE_BYTE = 8 * BIT
# UTF-8 has a second account, in which any character may follow any other, so that ( ͡° ͜ʖ ͡°) survives.
DECORATIVE = 24 * BIT
DECORATIVE_CHARACTER = 5 * BIT
DECORATIVE_BYTE = 4 * BIT
# A value with just one Hebrew or Cyrillic letter, "צ" or "Ь", is more often the same bytes in GBK, 爪 or 鞋.
LONE_LETTER = 5 * BIT
LONE_GREEK_LETTER = 2 * BIT  # Less, because "π" and "é" do stand alone.
LONE_LATIN_LETTER = 1 * BIT
# In Latin-1 "Schönberg", GBK takes the n for a second byte. Chinese text seldom has that between small letters.
SWALLOWED_LETTER = 6 * BIT

# Damage

# UTF-8 that lost its last byte is often valid GBK, but as rare characters that cost more than this.
CUT = 9 * BIT
CUT_BYTE = 5 * BIT
INVALID_BYTE = 18 * BIT
# U+FFFD in UTF-8 must cost less than the 锟斤拷 that GBK makes of it.
ILLEGAL_CHARACTER = 18 * BIT

# Encoded, or plain text that happens to hold % and two hex digits

COINCIDENCE = 5 * BIT  # The head start of the encoded reading, so that "m42%DEDm" is decoded.
STRAY_ESCAPE = 13 * BIT  # An encoder would have escaped the other % of "%date%".
BARE_SPACE = 16 * BIT  # And the space of "50%de réduction".
BARE_TEXT = 7 * BIT  # And the Chinese of "满99%26元", though "红色%20连衣裙" outweighs this.
NEEDLESS_ESCAPE = 12 * BIT  # It would not have escaped the digit in "20%30天".
MIXED_CASE_HEX = 10 * BIT  # Nor spelt hex as in "5%Beef".
WORD_LIKE_HEX = 4 * BIT  # "100%beef" and "100%DEAL": two letters that start a word.
CUT_AFTER_TEXT = 8 * BIT  # The last % of "%admin%" is not where the value was cut.
PERCENTAGE = 14 * BIT  # "76%27元" is a percentage and then a number.
PRINTF_FIELD = 16 * BIT  # "%02d" is a format, not a control character and a d.
ESCAPE_RUN = 8 * BIT  # In favour: plain text hardly ever has two escapes in a row.

# Shortcuts

# Real text averages about four bits a byte, and hardly ever less than this.
LEAST_BYTE = 3 * BIT
# More than one character can give: three bytes and a letter may be two characters of GBK.
UTF8_EVIDENCE_NEEDED = 12 * BIT
# Against decoys alone the listed charset has a head start, so it may trail a little.
EVIDENCE_NEEDED = -2 * BIT
CONTESTED_EVIDENCE_NEEDED = 5 * BIT
# A letter that touches a Chinese character may be the rest of a Latin-1 word, as in "Größe".
LETTER_BESIDE_CHARACTER = 5 * BIT
