"""A small purchase log of the kind Decant is for. `python -m tests.sample FILE.parquet` writes it."""

import random
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import quote, quote_plus

import pyarrow as pa
import pyarrow.parquet as pq

ITEMS = ["轮回石", "屠龙刀+7", "高级强化卷轴", "金币礼包", "攻击力+10%", "回城卷轴", "图片边框", "VIP月卡", "复活药水"]
QUERIES = ["双十一 活动", "学习 技能", "C++ 入门", "怎么 升级", "100%棉", "Müller", "新手 攻略", "boss 掉落"]
TAIWANESE_QUERIES = ["臺灣大學", "遊戲 攻略", "裝備強化", "儲值優惠活動"]


def purchases(rows=1000, seed=0):
    """Clients write text plain, in UTF-8 or in GBK. A few write Big5, and a proxy cuts some values short."""
    chance = random.Random(seed)
    items, queries = [], []
    for _ in range(rows):
        item, query = chance.choice(ITEMS), chance.choice(QUERIES)
        charset = chance.choice([None, "utf-8", "gbk"])
        if charset:
            item, query = quote(item, encoding=charset), quote_plus(query, encoding=charset)
        if chance.random() < 0.02:
            query = quote_plus(chance.choice(TAIWANESE_QUERIES), encoding="big5")
        elif chance.random() < 0.01:
            item = quote(chance.choice(ITEMS[2:4]))[:-3]
        items.append(item)
        queries.append(query)
    start = datetime(2027, 1, 1, tzinfo=timezone.utc)
    return pa.table(
        {
            "order_id": range(1, rows + 1),
            "paid_at": [start + timedelta(seconds=61 * number) for number in range(rows)],
            "item": items,
            "query": queries,
            "price": [chance.choice([6, 30, 68, 128]) for _ in range(rows)],
        }
    )


def wide_purchases(rows=1000):
    """The same log with 30 columns, of which nobody has said which are affected."""
    table, chance = purchases(rows), random.Random(1)
    choices = {
        "channel": ["app", "web", "mini"],
        "city": ["北京", "成都", "Köln"],
        "discount": ["10%", "50%", None],
        "device": ["iPhone 17", "Mate 80", "PC"],
        "referrer": [
            "https://a.example/",
            "https://a.example/s?q=%D3%CE%CF%B7",
            "https://b.example/%E5%95%86%E5%9F%8E",
        ],
    }
    for name, values in choices.items():
        table = table.append_column(name, pa.array(chance.choices(values, k=rows)))
    for number in range(30 - table.num_columns):
        values = [chance.randrange(1000) for _ in range(rows)]
        table = table.append_column(f"extra_{number}", pa.array(values if number % 2 else [f"{v:03}" for v in values]))
    return table


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(wide_purchases(), path)
