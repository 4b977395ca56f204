"""The two ways from a source to staging."""
