"""The built-in extractor: English statements about oneself, with precision put before recall."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

from ..._core.attributes import KNOWN, canonical, gist, is_mere_taste
from ..._core.redact import MARK
from ..._core.rows import Claim, RecordRow
from . import lifting, orders, phrases
from .speech import MAX_CHARS, assertions

NAME = "rules"
_I = re.IGNORECASE
_MAX_NOTE_CHARS = 300
_CORRECTION = re.compile(
    r"\b(?:actually|correction|I meant|mistake|wrong|no longer|any ?more|instead|moved|relocated|switched|changed"
    r"|these days|now|new job|joined|used to)\b|^no\b",
    _I,
)
_PLEASE_REMEMBER = (
    r"(?:(?:and|also|oh|ok|okay|hey|hi|btw|fyi|actually),? )*(?:(?:can|could|will|would) you |I (?:want|need) you to )?"
    r"(?:please )?(?:remember|keep in mind|bear in mind|(?:do not|don['’]t) forget|make a note)"
)
# "Remember that trip we took" reminisces, and "remember, every step counts" encourages. Neither is a request.
_REMEMBER = re.compile(
    rf"{_PLEASE_REMEMBER}(?: that (?!time|day|night|one"
    r"|(?!(?:I|my|we|our|the|when|if|on|in|at)\b)(?:\w+ ){{1,2}}(?:I|we|you)\b)"
    r"|(?: this)?: |,? (?=(?:I|my|our)\b)| to (?=always|never))(.{3,})",
    _I,
)
_BARE_REQUEST = re.compile(rf"{_PLEASE_REMEMBER}(?: this)?", _I)
# A setting for the clause that follows, in which alone it holds: "On weekends, ...", "In my dream, ...".
_SETTING = re.compile(
    r"(?!in (?:fact|any case|short)|for (?:context|reference|the record|your info|what)|on (?:that|another|a \w+) note)"
    r"(?:in|on|at|for|during|until|this|next|every|when|while|as a (?:child|kid)|back|today|tomorrow|sometimes)\b",
    _I,
)
_UNSAY = re.compile(r"(?<!n.t )(?<!not )(?<!never )\bforget (?:that )?I\b", _I)
_MEANT = re.compile(r"I meant? ([A-Z][\w -]{1,30})[.!]?$")
_SWAP = re.compile(r"(?:it['’]s|it is|I meant?|make that) ([\w .'-]{1,40}?),? not ([\w .'-]{1,40}?)[.!]?$", _I)
_JOBLESS = re.compile(
    r"(?:^|(?<=[.!?,] ))I(?:['’]ve| have)?(?: just| recently| finally)? "
    r"(?:(?:quit|left|lost) my job|(?:got|was|been) (?:laid off|fired))"
    r"(?: today| yesterday| recently| (?:this|last) (?:week|month))?(?:[.!,]|$)",
    _I,
)
_WE = re.compile(r"\bwe\b", _I)
_I_OR_MY = re.compile(r"\b(?:I|me|my|mine)\b", _I)
# What is said to the listener, or of life in general: "you're not alone", "I'm here for you", "staying calm is key".
_ENCOURAGES = re.compile(
    r"^(?i:you|it)\b(?! must| should)|\b(?:for|with|of|in) you\W*$|^\w+ing(?: [a-z]+){0,3} is [a-z ]+\W*$"
)
_MAY_LIFT = re.compile(r"\b(?:stop|any ?more|longer|always|never|now on|future|forward)\b", _I)
_LONG_AGO = re.compile(r"\b(?:(?:19|20)\d\d|years? ago)\b", _I)
_FIGURE = re.compile(
    r"(?:^|(?<=, ))(?:(?:actually|no|now),? )?((?:my|our|the) ((?:[a-z]+ ){0,2}[a-z]+) is(?: now)? "
    r"(?:(at|on|in|number) )?"
    r"((?:[\w#$€£-]+ )?[#$€£]?[\w-]*\d[\w:./-]*?(?: \w+)??))(?: now)?[.!]?$",
    _I,
)
_WORTH_A_LOOK = re.compile(
    r"\b(?:I|my|we|our|me|home|now|actually|remember|mind|forget|note|not|always|never|on|please|keep|you|future|forward"
    r"|stop|any ?more|longer)\b",
    _I,
)
_URGENT = re.compile(r"(?<!\bI )(?<!n.t )(?<!not )\bremember(?: (?:that|this|I|my)\b|:)|^\W*correction\b", _I)
_AMENDS = re.compile(
    r"\b(?:correction|no longer|any ?more|I meant|that['’]s (?:wrong|not right))\b"
    r"|^\W*(?:no,? )?actually\b|^no\b.*, not |^\W*(?:please )?stop \w+ing\b",
    _I,
)
_OBJECTS = re.compile(
    r"^\W*(?:no(?:pe)?[,.!]|(?:please )?(?:don['’]t|do not|never|stop)\b)|\b(?:instead|rather than)\b|, not ", _I
)
_OF_ONESELF = re.compile(
    r"\b(?:(?:I|we)(?:['’](?:m|re|ve)| (?!mean|said|think|want|need|asked|guess|see|get|can"
    r"|do(?:n.t| not) (?:see|get|want|need|think)))"
    r"|(?:my|our) (?:[\w']+ ){0,2}\w+(?:['’]s| is| are| has)\b|from now on)",
    _I,
)
_THIRD_PERSON = re.compile(r"(?:(?:the )?user |she |he )?(is|has|(?:live|work|like|love|prefer|hate|use|enjoy)s)\b", _I)


class KnownFact(NamedTuple):
    """What a message may correct: a stored fact, or a claim from earlier in its batch, which has no id yet."""

    id: str | None
    text: str
    attribute: str | None
    value: str | None
    category: str
    single: bool
    importance: float

    @classmethod
    def of(cls, fact: RecordRow | Claim) -> "KnownFact":
        return cls(
            id=fact.id if isinstance(fact, RecordRow) else None,
            text=fact.text,
            attribute=fact.attribute,
            value=fact.value,
            category=fact.category or "other",
            single=bool(fact.single),
            importance=fact.importance,
        )


def extract(text: str, known: Sequence[KnownFact] = (), subject: str = "User") -> list[Claim]:
    """The claims in one user message. `known` lets "it's Rome, not Paris" find the fact that it corrects."""
    if not _WORTH_A_LOOK.search(text := text[:MAX_CHARS].replace("\xa0", " ")):
        return []
    claims: list[Claim] = []
    for clauses in assertions(text):
        corrects = any(_CORRECTION.search(clause) for clause in clauses)
        claims += (replace(claim, correction=corrects) for claim in _sentence(clauses, known, subject, text))
    return [claim for claim in claims if MARK not in claim.text]


def is_urgent(text: str, claims: Sequence[Claim]) -> bool:
    """Whether a message asks to remember or corrects something, and so should count from the next turn on."""
    changes = any(claim.explicit or claim.retracts or (claim.correction and claim.single) for claim in claims)
    text = text[:MAX_CHARS]
    return changes or bool(
        _URGENT.search(text) or _JOBLESS.search(text) or (may_correct(text) and _OF_ONESELF.search(text))
    )


def objects(text: str) -> bool:
    return bool(_OBJECTS.search(text) or _AMENDS.search(text))


def may_correct(text: str) -> bool:
    """Whether a message amends something, which may as well be the task at hand as a fact."""
    return _AMENDS.search(text[:MAX_CHARS]) is not None


def needs_known(text: str) -> bool:
    """Whether a message may change a fact without saying which."""
    return "not " in text or any(pattern.search(text[:MAX_CHARS]) for pattern in (_JOBLESS, _FIGURE, _MAY_LIFT))


def classify(text: str) -> Claim | None:
    """The one thing that a directly written fact states, if these rules can tell."""
    if third := _THIRD_PERSON.match(text):
        verb = {"is": "am", "has": "have"}.get(third[1].lower(), third[1].lower()[:-1])
        text = f"I {verb}{text[third.end() :]}"
    claims = extract(re.sub(r"^(?:the )?user['’]s\b", "My", text, flags=_I))
    return claims[0] if len(claims) == 1 and not claims[0].hold_reason else None


def _sentence(clauses: list[str], known: Sequence[KnownFact], subject: str, message: str) -> Iterator[Claim]:
    explicit = False
    for index, clause in enumerate(clauses):
        asked = _asked_to_remember(clause)
        said = clause if asked is None else asked
        explicit = explicit or asked is not None or _BARE_REQUEST.fullmatch(clause) is not None
        later = " ".join(clauses[index + 1 :])
        statements = _statements_in(said, before=clauses[:index], later=later)
        found = [claim_of(statement, clause, subject) for statement in statements]
        found = _as_an_order(said, clause, subject, found)
        found = found or [*_swapped(clause, known), *_job_ended(clause, known, subject, message)]
        found = found or list(_figure(said, clause, known, explicit=explicit))
        found = _amended(found, clause, later)
        if explicit and not found and (asked is not None or index):
            found = _as_a_note(said, clause)
        yield from _quotable([*_order_lifted(said, clause, known, subject), *found], message, explicit=explicit)


def _asked_to_remember(clause: str) -> str | None:
    reminisces = clause.endswith("?") and clause.lower().startswith("remember")
    asked = None if reminisces else _REMEMBER.match(clause)
    return asked[1].rstrip("?") if asked else None


def _statements_in(words: str, *, before: Sequence[str], later: str) -> list[phrases.Statement]:
    statements = list(phrases.statements(normalize("NFC", words), later))
    if before and _SETTING.match(before[-1]):
        return [statement for statement in statements if not phrases.displaces(statement)]
    return statements


def _amended(claims: list[Claim], clause: str, later: str) -> list[Claim]:
    if _UNSAY.search(clause):  # "Forget that I live in Paris" withdraws what it would otherwise state.
        return [replace(claim, retracts=True) for claim in claims if not claim.retracts]
    if len(claims) == 1 and claims[0].value and (meant := _MEANT.match(later)):  # "..., sorry, I mean Milan."
        text = claims[0].text.replace(claims[0].value, meant[1])
        return [replace(claims[0], text=text, value=meant[1], quote=later)]
    return claims


def _as_an_order(words: str, clause: str, subject: str, found: list[Claim]) -> list[Claim]:
    """A standing order is kept whole, unless it has been read already and is harmless: "always answer in German"."""
    order = orders.standing_order(words)
    if order is None:
        return found
    attribute, value = order
    hold_reason = orders.hold_reason(value)
    if found and not hold_reason:
        return found
    text = f"{subject} asks: {value}."
    return [Claim(text, clause, attribute, value, category="style", importance=0.8, hold_reason=hold_reason)]


def _order_lifted(words: str, clause: str, known: Sequence[KnownFact], subject: str) -> Iterator[Claim]:
    standing = {fact.value: fact for fact in known if fact.category == "style"}.values()
    lifted = [fact for fact in standing if lifting.lifts(words, _order_in(fact))]
    if len(lifted) != 1:
        return
    [fact] = lifted
    order = _order_in(fact)
    yield Claim(
        text=f"{subject} calls this off: {order.rstrip('.')}.",
        quote=clause,
        attribute=fact.attribute,
        value=fact.value,
        category=fact.category,
        retracts=True,
        replaces=fact.id,
        hold_reason=orders.reason_to_hold_lifting(order),
    )


def _order_in(fact: KnownFact) -> str:
    return fact.value if fact.value and orders.standing_order(fact.value) else fact.text


def _as_a_note(words: str, clause: str) -> list[Claim]:
    """What the user asks to have remembered is kept in their words, if no rule can read it."""
    if len(words) > _MAX_NOTE_CHARS:
        return []
    hold_reason = orders.hold_reason(words)
    if _ENCOURAGES.search(words) and not hold_reason:
        return []
    note = Claim(text=words[0].upper() + words[1:], quote=clause, importance=0.7, hold_reason=hold_reason)
    return [replace(note, is_collective=not _I_OR_MY.search(words))]


def _quotable(claims: list[Claim], message: str, *, explicit: bool) -> Iterator[Claim]:
    for claim in claims:
        if claim.quote in message:  # Cutting quoted speech out of a clause leaves words that nobody said.
            yield replace(claim, explicit=True, confidence=0.95) if explicit else claim


def claim_of(statement: phrases.Statement, quote: str, subject: str) -> Claim:
    attribute = canonical(statement.attribute)
    category = "preference" if attribute.startswith("favorite") else "other"
    category, single, importance = KNOWN[attribute][:3] if attribute in KNOWN else (category, True, 0.6)
    if is_mere_taste(attribute, statement.value):
        category, importance = KNOWN["dislikes"].category, KNOWN["dislikes"].importance
    return Claim(
        text=f"{subject}{'' if statement.predicate.startswith(chr(39)) else ' '}{statement.predicate}.",
        quote=quote,
        attribute=attribute,
        value=statement.value,
        category=category,
        single=single,
        confidence=0.8,
        importance=importance,
        retracts=statement.ended,
        is_collective=attribute == "uses" and _WE.search(quote) is not None,
    )


def _figure(said: str, clause: str, known: Sequence[KnownFact], *, explicit: bool) -> Iterator[Claim]:
    """A locker or a meeting has one number at a time. It is a fact on request, or as a change to a known one."""
    if len(said) <= _MAX_NOTE_CHARS and (found := _FIGURE.search(said)):
        text, thing, preposition, value = found.groups()
        attribute = canonical(f"{thing} {preposition if preposition in ('at', 'on', 'in') else ''}")
        is_person = re.fullmatch(phrases.KIN, thing.split()[-1], _I)  # "My son is 5" may be an age or a size.
        if not is_person and (explicit or any(fact.attribute == attribute for fact in known)):
            figure = Claim(f"{text[0].upper()}{text[1:]}.", clause, attribute, value, single=True, importance=0.7)
            yield replace(figure, is_collective=not _I_OR_MY.search(text))


def _job_ended(clause: str, known: Sequence[KnownFact], subject: str, message: str) -> Iterator[Claim]:
    employers = [fact.value for fact in known if fact.attribute == "employer" and fact.value]
    if employers and _JOBLESS.search(clause) and not _LONG_AGO.search(message):
        ending = phrases.Statement("employer", employers[-1], f"no longer works at {employers[-1]}", ended=True)
        yield claim_of(ending, clause, subject)


def _swapped(clause: str, known: Sequence[KnownFact]) -> Iterator[Claim]:
    if swap := _SWAP.search(clause):
        new, old = swap.groups()
        wrong = [fact for fact in known if fact.value and fact.value in fact.text and gist(fact.value) == gist(old)]
        if len(wrong) == 1:
            fact = wrong[0]
            text = fact.text.replace(fact.value or "", new)
            yield Claim(
                text=text,
                quote=clause,
                attribute=fact.attribute,
                value=new,
                category=fact.category,
                single=fact.single,
                importance=fact.importance,
                replaces=fact.id,
            )
