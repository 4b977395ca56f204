"""What happens to a row: which values are decoded, and whether it is clean or quarantined."""
