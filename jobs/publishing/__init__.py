"""From staging to the outputs, so that a kill at any step loses nothing."""
