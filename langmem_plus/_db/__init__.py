"""Connections, dialects, migrations and all SQL."""
