"""From a query to hits, and from hits to what an agent is given."""
