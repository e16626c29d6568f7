"""Deletion on request, the purge of the files, and lifetimes."""
