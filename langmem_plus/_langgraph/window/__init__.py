"""Working memory: keeping a request valid and within its budget."""
