"""Files, folders and tables, as Hadoop, pyarrow and the catalog give them."""
