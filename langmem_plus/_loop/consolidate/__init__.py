"""From episodes to facts and summaries."""
