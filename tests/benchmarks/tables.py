"""Synthetic log tables of a chosen shape, built with Arrow so that millions of rows take seconds."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

CHUNK_ROWS = 1_000_000
WORDS = (  # noqa: SIM905
    "传说 远古 神圣 暗影 火焰 冰霜 雷霆 风暴 黄金 白银 青铜 秘银 英雄 勇士 法师 猎人 长剑 战斧 法杖 盾牌 头盔 "
    "护腕 戒指 项链 药水 卷轴 宝石 礼包 坐骑 碎片 手机 电脑 耳机 外套 衬衫 裙子 运动 儿童 男士 女士 新款 夏季 "
    "冬季 家用 厨房 收纳 零食 牛奶 咖啡 茶叶 北京 上海 广州 成都 天气 地图 新闻 电影 音乐 攻略"
).split()


@dataclass(frozen=True)
class Shape:
    rows: int = 12_000_000
    encoded: float = 0.6
    repetitive: bool = False
    urls: bool = False
    columns: int = 5
    files: int = 12


def text_column(rows, shape, random):
    """Three words and a number; a share is percent-encoded, half in each charset, and 1 in 2,000 of those is cut."""
    pool = 500 if shape.repetitive else rows
    spellings = pa.array(WORDS + [quote(word, encoding=charset) for charset in ("utf-8", "gbk") for word in WORDS])
    spelling = np.where(random.random(pool) < shape.encoded, random.integers(1, 3, pool), 0)
    parts = [spellings.take(spelling * len(WORDS) + random.integers(0, len(WORDS), pool)) for _ in range(3)]
    number = pa.array(random.integers(0, 1000, pool)).cast(pa.string())
    values = pc.binary_join_element_wise(*parts, number, "")
    if shape.urls:
        session = pa.array(random.integers(0, 2**62, pool)).cast(pa.string())
        address = "https://shop.example.com/search/results?source=home_page&utm_campaign=winter_sale&session="
        values = pc.binary_join_element_wise(address, session, "&q=", values, "&page=1&sort=price_ascending", "")
    cut = pa.array((spelling == 1) & (random.random(pool) < 0.001))
    values = pc.if_else(cut, pc.binary_join_element_wise(values, "%E4%B8", ""), values)
    return values.take(random.integers(0, pool, rows)) if shape.repetitive else values


def chunk(first_row, rows, shape, random):
    columns = {
        "id": np.arange(first_row, first_row + rows),
        "at": pa.array(1_798_761_600_000_000 + random.integers(0, 86_400_000_000, rows), pa.timestamp("us", "UTC")),
        "item": text_column(rows, shape, random),
        "query": text_column(rows, shape, random),
        "amount": random.integers(0, 100_000, rows) / 100,
    }
    for extra in range(shape.columns - len(columns)):
        numbers = pa.array(random.integers(0, 1000, rows))
        columns[f"field_{extra}"] = numbers.cast(pa.string()) if extra % 3 == 0 else numbers
    return pa.table(columns)


def write_table(folder: Path, shape: Shape, seed=0):
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    file_rows = shape.rows // shape.files
    schema = chunk(0, 1, shape, random).schema
    for number in range(shape.files):
        with pq.ParquetWriter(folder / f"part-{number:05}.parquet", schema) as writer:
            for start in range(0, file_rows, CHUNK_ROWS):
                rows = min(CHUNK_ROWS, file_rows - start)
                writer.write_table(chunk(number * file_rows + start, rows, shape, random))


def write_corrections(path: Path, folder: Path, count):
    """For this many of the table's encoded values, as in a review that a person has filled in."""
    items = pq.read_table(folder, columns=["item"])["item"]
    values = items.filter(pc.starts_with(items, "%")).slice(0, 2 * count).unique()[:count].to_pylist()
    lines = (
        f"1,item,{value},ambiguous,,,,修正{number},x{value.encode().hex()}\n" for number, value in enumerate(values)
    )
    path.write_text("count,column,value,reason,decoded,utf-8,gbk,correction,key\n" + "".join(lines), "utf-8-sig")
