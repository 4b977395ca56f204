"""The UDF route: Spark reads and writes, and a vectorized UDF decodes."""
