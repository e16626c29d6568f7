"""From messages to episodes."""
