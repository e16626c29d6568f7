"""The stored form of each value that is kept as JSON. One module a shape."""
