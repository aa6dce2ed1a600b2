"""From an aligned pair to probabilities of change, block by block."""
