"""One run: read a source, clean its rows, and publish them."""
