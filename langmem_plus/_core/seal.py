"""What is kept of a request, to tell whether a later one only adds to its end."""

from typing import NamedTuple


class Seal(NamedTuple):
    length: int  # How many messages the request had.
    messages: str  # A digest of them, with their blocks.
    preamble: str  # A digest of what came before them, such as the running summary.
    stripped: int  # How many of them, from the first on, were sent without their signed reasoning.
