"""Time `decode_array` against the plain Python recipe on one core: `python -m tests.benchmarks.kernel`."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import quote_plus, unquote_to_bytes

import numpy as np
import pyarrow as pa

from decant import decode, decode_array

BATCH_ROWS = 50_000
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
    if "%" not in value:
        return value
    data = unquote_to_bytes(value.replace("+", " "))
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        try:
            return data.decode("gbk")
        except UnicodeDecodeError:
            return None


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def compare(name: str, values: list[str]) -> None:
    """The recipe is spared the conversion from and to Arrow. Turns alternate, and the best of each counts."""
    batches = [pa.array(values[at : at + BATCH_ROWS]) for at in range(0, len(values), BATCH_ROWS)]

    def run_ours() -> None:
        for batch in batches:
            decode_array(batch)

    ours = theirs = float("inf")
    for _ in range(3):
        theirs = min(theirs, seconds(lambda: list(map(recipe, values))))
        ours = min(ours, *(seconds(run_ours) for _ in range(5)))
    millions, distinct = len(values) / 1e6, len(set(values)) / len(values)
    print(f"{name:22}{distinct:9.0%}{millions / theirs:10.2f}{millions / ours:10.1f}{theirs / ours:9.1f}x")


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
    compare("URLs, 60% encoded", make_values(rows, 0.6, urls=True))
    calls = [seconds(partial(decode, value)) for value in make_values(10_000, 0.6)]
    print(f"one warm decode(): {np.median(calls) * 1e6:.1f} µs")
    start_up()


if __name__ == "__main__":
    main()
