"""What the user says of the work in so many words: a decision, its reversal, and what is left to do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._core.attributes import canonical
from ..._core.entities import UNNAMED_PROJECT
from ..._core.rows import Claim
from ..._core.terms import mentions
from ..._core.text import sentences
from . import orders
from .rules import KnownFact
from .speech import MAX_CHARS, assertions, own_words

_I = re.IGNORECASE
_MAX_SENTENCE_CHARS = 300
_OPENING = (
    r"^(?:(?:ok(?:ay)?|yes|yeah|good|great|agreed|right|fine|so|then|actually|sure|sounds good|change of plans?)\W+)*"
)
_CHOOSES = r"(?:use|go with|stick with|(?:switch|move|migrate)(?: (?:from )?[\w .+#-]{1,40}?)? to)"
_REPLACES = r"(?:replace [\w .+#-]{1,40}? (?:with|by)|drop [\w .+#-]{1,40}? (?:for|and (?:use|go with)))"
# "Let's" only proposes a next step, unless it chooses between things or gives a reason.
_DECIDES = re.compile(
    rf"{_OPENING}(?:we(?:['’]ve| have)? (?:decided|agreed) (?:(?=not to )|(?:to|on|that) )"
    rf"(?:(?:{_CHOOSES}|{_REPLACES}) )?"
    rf"|(?:let['’]s|we(?:['’]ll| will)) {_CHOOSES} (?=.* (?:for|as|because|since|instead|rather)\b)"
    r"|(?:let['’]s|we(?:['’]re| are)) (?:switch|mov|migrat)(?:e|ing)? (?:from )?[\w .+#-]{1,40}? to )(?P<what>.+)",
    _I,
)
_ASSENT = re.compile(
    rf"{_OPENING}(?:let['’]s (?:go with|do|use) (?:that|it)|go with that|(?<=\W)do that|agreed)(?: then)?\W*$", _I
)
_PROPOSES = re.compile(
    r"\b(?:I(?:['’]d| would)? (?:suggest|recommend|propose)(?: that)?(?: (?:we|you))?|we should|let['’]s)"
    rf" (?:(?:{_CHOOSES}|using|going with) )?(?P<what>.+)",
    _I,
)
_CHOICE_END = re.compile(r"[,;:.!](?: |$)| (?:for|as|because|since|so|instead|rather|over)\b", _I)
_TOPIC = re.compile(
    r" (?:for|as) (?:the |our |an? )?(?P<topic>[\w-]+(?: [\w-]+){0,2}?)"
    r"(?:\W*$|[,;:]| because| since| instead| rather| so )",
    _I,
)
_GIVES_UP = re.compile(
    r"(?:instead of|rather than|from|(?:switch|mov|migrat)\w*|replace|drop|not to use|stop using) (?P<old>.+?)"
    r"(?: to | for | with | by | and | because|[,.]|$)",
    _I,
)
_POINTS_BACK = re.compile(r"(?:that|this|it|them|the \w+ one|option|your)\b", _I)
_LEFT_TO_DO = re.compile(
    r"(?:^|[,;:] |\b(?:but|and|so) )(?:we still (?:need|have) to|what['’]s left is to) "
    r"(?P<what>\w+ [^.!?]{3,120})",
    _I,
)
_DONE = re.compile(
    r"\b(?:is|are|['’]s|we(?:['’]ve| have)?|I(?:['’]ve| have)?) (?:now )?(?:done|finished|merged|fixed|shipped)\b", _I
)
_DONE_DOING = re.compile(r"\b(?:done|finished) (?:with )?(\w+ing)\b", _I)
_WORTH_A_LOOK = re.compile(r"\b(?:let['’]s|we|agreed|with that|do that|left|done|finished|merged|fixed|shipped)\b", _I)


class Stated(NamedTuple):
    claim: Claim
    proposal: str | None = None  # The assistant's sentence, if the user only agreed to it.


def may_change_a_fact(text: str) -> bool:
    return _WORTH_A_LOOK.search(text[:MAX_CHARS]) is not None


def extract(text: str, answer_before: str, known: Sequence[KnownFact]) -> Iterator[Stated]:
    if not may_change_a_fact(text):
        return
    for sentence in sentences(own_words(text[:MAX_CHARS])):
        is_asserted = any(assertions(sentence)) and not sentence.endswith("?")
        if len(sentence) > _MAX_SENTENCE_CHARS or not is_asserted or sentence not in text:
            continue
        if _ASSENT.match(sentence):
            yield from _agreed(sentence, answer_before, known)
        elif decided := _DECIDES.match(sentence):
            yield from map(Stated, _decision(decided["what"], sentence, known))
        elif left := _LEFT_TO_DO.search(sentence):
            yield Stated(_about_the_project(f"Still to do: {left['what']}.", sentence, "open", "open", left["what"]))
        elif _DONE.search(sentence):
            yield from map(Stated, _finished(sentence, known))


def _agreed(assent: str, answer: str, known: Sequence[KnownFact]) -> Iterator[Stated]:
    """Only if the answer makes exactly one proposal is it plain what "that" is."""
    proposals = [(said, found) for said in sentences(answer[:MAX_CHARS]) if (found := _PROPOSES.search(said))]
    if len(proposals) == 1 and len(proposals[0][0]) <= _MAX_SENTENCE_CHARS:
        sentence, found = proposals[0]
        for claim in _decision(found["what"], sentence, known):
            yield Stated(replace(claim, quote=assent), proposal=sentence)


def _decision(what: str, sentence: str, known: Sequence[KnownFact]) -> Iterator[Claim]:
    if _POINTS_BACK.match(what):
        return
    choice = _CHOICE_END.split(what)[0]
    topic = _TOPIC.search(what)
    attribute = canonical(topic["topic"]) if topic else None
    given_up = " ".join(found["old"] for found in _GIVES_UP.finditer(sentence))
    reversed_ = [fact for fact in known if fact.category == "decision" and _is_named_in(given_up, fact)]
    text = f"Decided: {what.rstrip('.!')}."
    claim = _about_the_project(text, sentence, "decision", attribute or "decision", choice)
    claim = replace(claim, single=attribute is not None, importance=0.7, hold_reason=orders.hold_reason(sentence))
    if len(reversed_) == 1:
        old = reversed_[0]
        claim = replace(claim, attribute=old.attribute, single=old.single, replaces=old.id, correction=True)
        if not topic and old.single:
            claim = replace(
                claim, text=f"Decided for the {(old.attribute or '').replace('_', ' ')}: {what.rstrip('.!')}."
            )
    yield claim


def _is_named_in(words: str, decision: KnownFact) -> bool:
    """By its choice or by its subject: "switch from RabbitMQ", "switch the queue"."""
    subject = (decision.attribute or "").replace("_", " ")
    return mentions(words, decision.value or "") or (decision.single and mentions(words, subject))


def _finished(sentence: str, known: Sequence[KnownFact]) -> Iterator[Claim]:
    done = " ".join(clause for clauses in assertions(sentence) for clause in clauses if _DONE.search(clause))
    items = [fact for fact in known if fact.category == "open"]
    for fact in items:
        if _is_named_as_done(fact, done, items):
            claim = _about_the_project(f"Done: {fact.value}.", sentence, "open", "open", fact.value or "")
            yield replace(claim, retracts=True, correction=True, replaces=fact.id)


def _is_named_as_done(item: KnownFact, done: str, items: Sequence[KnownFact]) -> bool:
    """By all its words. Its verb may be left out, unless another verb is given or another item differs only in that."""
    thing = _thing_of(item)
    has_twin = any(other.value != item.value and _thing_of(other) == thing for other in items)
    if has_twin or _DONE_DOING.search(done):
        return mentions(done, item.value or "")
    return mentions(done, thing)


def _thing_of(item: KnownFact) -> str:
    """An open item less its verb."""
    return (item.value or "").partition(" ")[2]


def _about_the_project(text: str, quote: str, category: str, attribute: str, value: str) -> Claim:
    return Claim(text=text, quote=quote, entity=UNNAMED_PROJECT, category=category, attribute=attribute, value=value)
