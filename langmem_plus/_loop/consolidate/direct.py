"""Facts that the application writes, or that the model writes on the user's word."""

from dataclasses import replace

from ..._core.attributes import KNOWN, canonical
from ..._core.labels import Labels
from ..._core.rows import Claim, Link, Row
from ..._db import scopes
from ..._db.base import Tx
from ..._db.scopes import Head
from ..._models import rules
from ..engine import Engine
from .ledger import Ledger
from .queue import settled


def describe(text: str, attribute: str | None, value: str | None, multiple: bool | None) -> Claim:
    """A claim for a fact's text. What the caller leaves open is taken from the text, where the rules can read it."""
    attribute = canonical(attribute) if attribute else None
    read = rules.classify(text)
    claim = Claim(text, text, attribute, single=attribute is not None, importance=0.6)
    if read and not read.retracts and attribute in (None, read.attribute):
        claim = replace(read, text=text, quote=text, correction=False)
    elif attribute in KNOWN:
        claim.category, claim.single, claim.importance = KNOWN[attribute][:3]
    claim.value = value or claim.value
    claim.single = claim.single if multiple is None else not multiple
    return claim


def write(engine: Engine, tx: Tx, head: Head, claim: Claim, link: Link) -> Row:
    fact = Ledger(engine, tx, head).merge(claim, link).fact
    scopes.renew_brief(tx, head)
    return fact


def remember(engine: Engine, labels: Labels, claim: Claim, link: Link) -> Row:
    settled(engine, labels)
    engine.vectors.verify()
    with engine.db.write() as tx:
        fact = write(engine, tx, scopes.lock(tx, labels), claim, link)
    engine.wake()
    return fact
