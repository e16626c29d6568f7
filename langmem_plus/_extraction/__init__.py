"""From what was said to claims: the extractors, and the checks on where a claim comes from."""
