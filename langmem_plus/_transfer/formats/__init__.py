"""Other programs' files, one module a format.

A chat format gives messages as OpenAI-style dicts, and a fact format gives `FactRow`s. Each counts what it leaves out.
"""
