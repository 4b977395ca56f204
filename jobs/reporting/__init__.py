"""What a run tells people: the JSON summary, the terminal and the HTML report."""
