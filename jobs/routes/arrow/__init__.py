"""The Arrow route: tasks read and write the files with pyarrow, so no row enters the JVM."""
