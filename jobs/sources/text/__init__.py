"""Raw logs: delimited text and JSON Lines."""
