"""One value: the decoder and its interfaces. Imports without Spark."""
