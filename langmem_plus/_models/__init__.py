"""Embedders, extractors and summarisers."""
