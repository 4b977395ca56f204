"""Time `decode_array` against the plain Python recipe on one core: `python -m tests.benchmarks.kernel`."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial, reduce
from urllib.parse import parse_qsl, quote_plus, unquote_to_bytes

import ftfy
import numpy as np
import pandas as pd
import pyarrow as pa

from decant import decode, decode_array, decode_series

BATCH_ROWS = 50_000
WRITE_JSON = json.JSONEncoder(ensure_ascii=False).encode
# Joined at random, with a number, these make names that are nearly all distinct.
VOCABULARY = """
    轮回 屠龙 烈焰 寒冰 暗影 黄金 白银 青铜 远古 传说 精良 破碎 守护 狂暴 神圣 疾风 雷霆 翡翠 玄铁 凤凰 麒麟
    宝石 长剑 战斧 法杖 护腕 头盔 披风 戒指 项链 卷轴 药水 礼包 坐骑 碎片 钥匙 宝箱 之心 之刃 红色 夏季 儿童
    连衣裙 运动鞋 手机壳 保温杯 洗衣液 充电器 图片 学习 新款 加厚 纯棉 无线 家用 不锈钢 刀 弓 盾 丹
"""
WORDS = VOCABULARY.split()


def make_values(rows: int, encoded_share: float, *, urls: bool = False) -> list[str]:
    """Half of the encoded values are UTF-8 and half GBK."""
    chance = random.Random(0)
    values = []
    for _ in range(rows):
        value = "".join(chance.choices(WORDS, k=chance.randint(2, 3))) + str(chance.randrange(1000))
        if chance.random() < encoded_share:
            value = quote_plus(value, encoding=chance.choice(["utf-8", "gbk"]))
        values.append(f"https://shop.example/search?from=home&page=2&q={value}&sort=price" if urls else value)
    return values


def recipe(value: str) -> str | None:
    """`unquote_to_bytes`, then strict decodes. It makes no judgement."""
    return probe(unquote_to_bytes(value.replace("+", " "))) if "%" in value else value


def probe(data: bytes) -> str | None:
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        try:
            return data.decode("gbk")
        except UnicodeDecodeError:
            return None


def make_queries(rows: int) -> list[str]:
    values = iter(make_values(2 * rows, 0.6))
    return [f"page=2&q={q}&back=%2Fcart%3Fa%3D1&city={city}&v=1.2" for q, city in zip(values, values, strict=True)]


def make_documents(rows: int) -> list[str]:
    values = iter(make_values(2 * rows, 0.6))
    documents = (
        {"id": 7, "item": item, "ext": {"tags": [tag, "sale"], "vip": None}}
        for item, tag in zip(values, values, strict=True)
    )
    return [json.dumps(document, ensure_ascii=False) for document in documents]


def make_mojibake(rows: int, garbled_share: float) -> list[str]:
    """A third each of UTF-8 read as Latin-1, GBK read as Latin-1, and UTF-8 read as GBK."""
    chance, routes = random.Random(0), [("utf-8", "latin-1"), ("gbk", "latin-1"), ("utf-8", "gb18030")]
    values = make_values(rows, 0)
    for at, value in enumerate(values):
        if chance.random() < garbled_share:
            written_in, read_as = chance.choice(routes)
            values[at] = value.encode(written_in).decode(read_as, "replace")
    return values


def query_recipe(value: str) -> str:
    """`parse_qsl`, then strict decodes of each field. It does not escape the fields again."""
    if "%" not in value:
        return value
    fields = parse_qsl(value, keep_blank_values=True, encoding="latin-1")
    return "&".join(f"{name}={probe(text.encode('latin-1', 'ignore')) or text}" for name, text in fields)


def json_recipe(value: str) -> str:
    def decoded(item):
        if isinstance(item, dict):
            return {key: decoded(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return list(map(decoded, item))
        return recipe(item) if isinstance(item, str) else item

    return WRITE_JSON(decoded(json.loads(value))) if "%" in value else value


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def compare(name: str, values: list[str], rival=recipe, *, dtype=None, **options) -> None:
    """The recipe is spared the conversion from and to Arrow. Turns alternate, and the best of each counts.

    With a `dtype`, this times `decode_series` on a Series of that dtype instead of `decode_array`.
    """
    make, function = (partial(pd.Series, dtype=dtype), decode_series) if dtype else (pa.array, decode_array)
    batches = [make(values[at : at + BATCH_ROWS]) for at in range(0, len(values), BATCH_ROWS)]

    def run_ours() -> None:
        for batch in batches:
            function(batch, **options)

    ours = theirs = float("inf")
    for _ in range(3):
        theirs = min(theirs, seconds(lambda: list(map(rival, values))))
        ours = min(ours, *(seconds(run_ours) for _ in range(5)))
    millions, distinct = len(values) / 1e6, len(set(values)) / len(values)
    print(f"{name:22}{distinct:9.0%}{millions / theirs:10.3f}{millions / ours:10.1f}{theirs / ours:9.1f}x")


def long_values() -> None:
    """The time for each byte must not grow with the length, however the value nests."""
    text = "%D6%D0%CE%C4"
    makers = {
        "fields": lambda count: f"q={text}&" * count,
        "JSON strings": lambda count: json.dumps([text] * count),
        "JSON in JSON": lambda count: reduce(
            lambda one, _: json.dumps([one]), range(7), json.dumps([text] * (count // 20))
        ),
        "brackets": lambda count: "[" * 8 * count + f'"{text}"' + "]" * 8 * count,
        "layers in a URL": lambda count: "/s?q=" + text.replace("%", "%" + "25" * 2 * count),
    }
    print("nanoseconds for each byte, at about 0.1, 1 and 10 MB")
    for name, make in makers.items():
        values = [make(count) for count in (6_000, 60_000, 600_000)]
        times = [min(seconds(partial(decode, value)) for _ in range(3)) / len(value) for value in values]
        print(f"{name:22}" + "".join(f"{1e9 * each:8.1f}" for each in times))


def start_up() -> None:
    command = [sys.executable, "-c", "import decant; decant.decode_array; decant.decode('%D6%D0')"]
    with tempfile.TemporaryDirectory() as cache:
        start = partial(subprocess.run, command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True)
        print(f"new process, no cache: {seconds(start):.2f} s; with the cache: {seconds(start):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    rows = parser.parse_args().rows
    print(f"{'million values/s':22}{'distinct':>9}{'Python':>10}{'Decant':>10}")
    for share in (0, 0.05, 0.6, 1):
        compare(f"names, {share:.0%} encoded", make_values(rows, share))
    compare("Series, Arrow, 60%", make_values(rows, 0.6), dtype="string[pyarrow]")
    compare("Series, object, 60%", make_values(rows, 0.6), dtype=object)
    compare("URLs, 60% encoded", make_values(rows, 0.6, urls=True))
    compare("query strings", make_queries(rows // 3), query_recipe)
    compare("JSON", make_documents(rows // 3), json_recipe)
    compare("parameter of a query", make_queries(rows // 3), lambda one: dict(parse_qsl(one))["q"], parameter="q")
    for share in (0.05, 0.6):
        compare(f"{share:.0%} mojibake, ftfy", make_mojibake(rows // 10, share), ftfy.fix_encoding, repair="all")
    long_values()
    calls = [seconds(partial(decode, value)) for value in make_values(10_000, 0.6)]
    print(f"one warm decode(): {np.median(calls) * 1e6:.1f} µs")
    start_up()


if __name__ == "__main__":
    main()
