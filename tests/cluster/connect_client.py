"""Usage: connect_client.py URL FOLDER. Cleans FOLDER/raw over Spark Connect, in a process that has no JVM."""

import sys

from pyspark.sql import SparkSession

from decant import decode_udf, register, split

if __name__ == "__main__":
    url, folder = sys.argv[1:]
    spark = SparkSession.builder.remote(url).getOrCreate()
    raw = spark.read.parquet(f"{folder}/raw")
    clean, quarantine = split(raw, columns=["item"])
    clean.write.parquet(f"{folder}/clean")
    quarantine.write.parquet(f"{folder}/bad")
    decoded = raw.select("id", decode_udf(charsets=["utf-8", "gbk", "big5"])("item").alias("decoded"))
    decoded.where("decoded.reason IS NULL").selectExpr("id", "decoded.text AS item").write.parquet(f"{folder}/decoded")
    register(spark, charsets=["utf-8", "gbk", "big5"])
    raw.createTempView("raw")
    query = "SELECT id, decant_text(item) AS item FROM raw WHERE decant_decode(item).reason IS NULL"
    spark.sql(query).write.parquet(f"{folder}/by_sql")
    gbk = "X'C2D6BBD8CAAF'"
    row = spark.sql(f"SELECT decant_decode({gbk}), decant_text(string({gbk})), decant_text(NULL)").first()
    assert row == (("轮回石", "gbk", None), "轮回石", None), row
    spark.stop()
