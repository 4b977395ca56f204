"""Usage: connect_client.py URL FOLDER. Cleans FOLDER/raw over Spark Connect, in a process that has no JVM."""

import sys

from pyspark.sql import SparkSession

from decant import decode_udf, split

if __name__ == "__main__":
    url, folder = sys.argv[1:]
    spark = SparkSession.builder.remote(url).getOrCreate()
    raw = spark.read.parquet(f"{folder}/raw")
    clean, quarantine = split(raw, columns=["item"])
    clean.write.parquet(f"{folder}/clean")
    quarantine.write.parquet(f"{folder}/bad")
    decoded = raw.select("id", decode_udf(charsets=["utf-8", "gbk", "big5"])("item").alias("decoded"))
    decoded.where("decoded.reason IS NULL").selectExpr("id", "decoded.text AS item").write.parquet(f"{folder}/decoded")
    spark.stop()
