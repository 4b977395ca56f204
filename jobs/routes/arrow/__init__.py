"""The Arrow route: tasks read and write Parquet with pyarrow, so no row enters the JVM."""
