import random
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from decant.jobs.sources.text import declared_types
from decant.jobs.storage.arrow_types import INSTANT

MONEY, LOCAL, ZONE = pa.decimal128(5, 2), pa.timestamp("us"), "America/New_York"
MALFORMED = "malformed"


def converted(text, kind):
    values, failed = declared_types.converted(pa.array([text.encode()]), kind, ZONE)
    return MALFORMED if failed else values[0].as_py()


@pytest.mark.parametrize(
    ("kind", "exact", "malformed"),
    [
        (pa.int8(), {"007": 7, " +1 ": 1, "1.0": 1, "-128": -128, "": None}, ["128", "1.5", "0x1", "1_0", "１", "1,0"]),
        (
            MONEY,
            {"1.5": Decimal("1.50"), "1.500": Decimal("1.50"), "1e2": 100},
            ["1.005", "1000", "NaN", "1" + "0" * 60],
        ),
        (pa.float64(), {"0.1": 0.1, "0.30000000000000004": 0.1 + 0.2}, ["9007199254740993", "1e400", "1e-400", "1d"]),
        (pa.float32(), {"16777216": 2**24, "-inf": float("-inf")}, ["16777217"]),
        (pa.bool_(), {"TRUE": True, "n": False}, ["2"]),
        (
            pa.date32(),
            {"2027-1-5": date(2027, 1, 5), "2027-01-05 00:00:00": date(2027, 1, 5)},
            ["2027-01-05 10:00", "2027-01-05x", "2027-01-05 to 2027-01-06", "2027-02-30", "2027"],
        ),
        (LOCAL, {"2027-01-05T01:02:03.5000000": datetime(2027, 1, 5, 1, 2, 3, 500000)}, ["2027-01-05 01:02:03Z"]),
        (
            INSTANT,
            {
                "2027-01-05 01:00:00": datetime(2027, 1, 5, 6, tzinfo=timezone.utc),
                "2050-07-05 01:00:00": datetime(2050, 7, 5, 5, tzinfo=timezone.utc),
                "2027-01-05T09:00+08:00": datetime(2027, 1, 5, 1, tzinfo=timezone.utc),
                "2027-01-05 09:00:00 Asia/Shanghai": datetime(2027, 1, 5, 1, tzinfo=timezone.utc),
            },
            ["2027-01-05 01:00:00.0000001", "2027-03-14 02:30:00", "2027-01-05 01:00:00 Mars"],
        ),
    ],
)
def test_a_value_converts_exactly_or_is_malformed(kind, exact, malformed):
    expected = exact | dict.fromkeys(malformed, MALFORMED)
    assert {text: converted(text, kind) for text in expected} == expected


@pytest.mark.parametrize(
    "kind", [pa.int32(), MONEY, pa.decimal128(38, 18), pa.float32(), pa.float64(), pa.date32(), LOCAL, INSTANT]
)
def test_pyarrow_takes_nothing_that_python_would_not(kind):
    chance = random.Random(0)
    starts = ["", "-", "2027-11-07", "2027-11-07 01:30", "2027-03-14T02:30:00", "0000-01-01", "9" * 20]
    pieces = ["0", "1", "5", "99", ".", ":", "e", "x", "-", "+", " ", "Z", ":60", "+08", "0000000000"]
    for _ in range(1500):
        text = chance.choice(starts) + "".join(chance.choices(pieces, k=chance.randint(0, 4)))
        if (fast := declared_types._by_arrow(pa.array([text]), kind, ZONE)) and fast[0].is_valid:
            assert fast.equals(pa.array([declared_types._exactly(text, kind, ZONE)], kind)), text
