"""Records, policy, errors and text rules. Nothing here does I/O."""
