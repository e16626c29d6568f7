"""Work that no request waits for: the worker with its lanes, and health checks."""
