"""The English phrasings that the built-in extractor knows, and what each says of the speaker.

A phrasing counts only at the start of a clause. Further in, it may be part of anything: "the things I love".
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._core.attributes import KNOWN, canonical
from . import values

_I = re.IGNORECASE


class Statement(NamedTuple):
    attribute: str
    value: str
    predicate: str
    ended: bool = False


class Phrase(NamedTuple):
    pattern: str  # Its group "v" begins with the value.
    attribute: str
    predicate: str  # {} is the value, and {verb} the pattern's group of that name.
    read: Callable[[str], list[str]] = values.exact
    is_event: bool = False


_CONTRACTIONS = {
    "’": "'",
    r"\bI'?m\b": "I am",
    r"\b(I|we)'ve\b": r"\1 have",
    r"\bwe're\b": "we are",
    r"\bcan'?t\b|\bcan not\b": "cannot",
    r"\b(do|does|is|was)n'?t\b": r"\1 not",
    r"\bname's\b": "name is",
}
_ADVERB = (
    r"really|actually|just|also|absolutely|truly|still|now|currently|always|definitely|totally|honestly|generally"
    r"|usually|mostly|mainly|recently|finally|strongly|quite|very|much|more|so|super|severely|deathly|highly"
    r"|particularly|especially|personally|simply|strictly"
)
_ADVERBS = re.compile(rf"\b(I|we|am|are|have|be|been|not|to|is|a)(?: (?:{_ADVERB}))+\b", _I)
# What may stand before a statement and leave it asserted: a filler, or a frame that takes it for granted.
_OPENING = re.compile(
    rf"(?:\W*(?:{_ADVERB}|and|but|because|since|given that|though|although|oh|hi|hello|hey|well|yes|yeah|no|ok|okay|sorry"
    r"|btw|fyi|lately|these days|nowadays|by the way|(?:as )?you know|please|(?:it )?turns out|forget|note"
    r"|I (?:have )?(?:think|guess|know|reali[sz]ed?|noticed|(?:have to|must|should) (?:say|admit|mention)))\b(?: that\b)?"
    r"|.*\b(?:how much|(?:is|'s|me|of) why)(?= I (?:\w+ )?(?:like|love|enjoy)))*\W*",
    _I,
)
_ELIDED = re.compile(
    r"(?:,? and|,| but) (?=(?:also |now )?(?:(?P<be>allergic to|based in|lactose|vegan|vegetarian|an? \w+(?: \w+)? at )"
    r"|(?:live|work|love|hate|prefer|enjoy|dislike|use|speak|cannot|do not|have an?|am) ))",
    _I,
)
# A limit, which is often an afterthought: "I live in Rome, but only until June."
# Before a verb, "and only" begins a further statement: "I'm vegan and only drink water."
_EXCEPTION = re.compile(
    r"(?:,|\(| but) ?(?:but )?(?:only|except)\b"
    r"| and (?:except|only (?:at|in|on|for|during|until|till|when|while|if|an?|this|sometimes|\w+[^p\W]ly))\b",
    _I,
)
_LIMIT = re.compile(
    rf"{_EXCEPTION.pattern}|\b(?:I|we|am|are|m) (?:usually|mostly|mainly)\b"
    r"|(?:,|\(| and| but) ?(?:but )?(?:just for|at (?:least|home|work)|during|until|till|temporarily|then|left"
    r"|part[ -]time|(?:kind|sort) of|for (?:now|a|the|\w+ (?:days|weeks|months))|(?:this|next) (?:week|month)"
    r"|on (?:\w+days|weekends))\b",
    _I,
)
_HEALTH_RISKS = ("allergy", "condition", "injury")  # Better one of these without its detail than none.
_PLAIN_CLAUSE_WORDS = 8
_NAMED = ("location", "employer", "origin")
_ADDITIONAL = re.compile(r"\b(?:also|too|as well)\b", _I)
_SO_FAR = re.compile(r"(\bhave (?:been|lived|worked)\b.*?) for (?:[\w-]+ ){0,3}(?:years?|months?)\b", _I)
_JOB = (
    r"(?:(?!bad|terrible|good|great|slow|fast|big|fan|of|former|aspiring|future|retired)[\w-]+ ){0,3}"
    "(?:engineer|developer|programmer|designer|manager|teacher|professor|lecturer|student|researcher|nurse|doctor"
    "|surgeon|lawyer|accountant|analyst|architect|consultant|writer|editor|chef|pilot|founder|ceo|cto|director|farmer"
    "|photographer|plumber|carpenter|mechanic|paramedic|firefighter|librarian|translator|recruiter|marketer|vet|baker"
    r"|driver|\w+ologist|\w+ician|scientist|dentist|journalist|pharmacist|\w*therapist|artist|economist|chemist"
    r"|physicist)\b"
)
KIN = "wife|husband|partner|son|daughter|mother|mom|father|dad|sister|brother|dog|cat|boss|manager"
_FIELDS = (
    r"favou?rite (?!one|part|thing|memory|moment)(?:\w+ )?\w+|job title|pronouns|(?:shoe|shirt|dress) size|blood type"
    rf"|native language|(?:{KIN})'s name"
)
# As often described as given: "my email is down", "my job is hard".
_PARTICULARS = (
    r"birthday|e-?mail(?: address)?|phone(?: number)?|time ?zone|address|job|role|employer|budget|home airport"
)
_CONDITIONS = (
    r"(?:type [12] )?diabet(?:es|ic)|asthma(?:tic)?|c(?:o)?eliac(?: disease)?|epilepsy|colou?r[ -]?blind|dyslexi[ac]"
    r"|pregnant|high blood pressure|arthritis|ADHD"
)
_DIETS = "vegetarian|vegan|pescatarian|pescetarian|flexitarian|keto|paleo"
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|explanations?)"
_LENGTHS = "short|brief|concise|terse|long|detailed|thorough"
_LASTINGLY = r"(?:always|from now on,?|in future,?|going forward,?)(?: please)?(?: always)?"
_WE = "(?:I|we)"
_AT_WORK = r"(?:work|have worked|(?:am|have been) working|am employed)"
_V = "(?P<v>.+)"
# A sentiment, not a taste: "I love making a difference", "I love seeing them grow".
_NO_SENTIMENT = r"(?!(?:making|getting|having|seeing|hearing|helping|feeling|knowing|finding)\b)"

# An answer to a suggestion, not a taste.
_REACTION = re.compile(r"I (?:like|love) the (?:(?:idea|sound|look) of|[^,]{1,60} (?:idea|suggestion|option))\b", _I)

# fmt: off
# The first phrasing that matches decides, for each attribute.
_PHRASES = [
    Phrase(rf"my (?:first |full )?name is {_V}", "name", "'s name is {}", values.name),
    Phrase(rf"(?:(?:you can )?call me|I (?:(?:like|prefer) to )?(?:go by|be called)) {_V}", "nickname", "goes by {}", values.person),
    Phrase(rf"I am {_V}", "name", "'s name is {}", values.person),
    Phrase(r"I am (?P<v>\d\d?)(?P<unit> years old)", "age", "is {} years old"),
    Phrase(rf"{_WE} (?:live|have lived|(?:am|are|have been) (?:living|based)) in {_V}",
           "location", "lives in {}", values.place),
    Phrase(rf"{_WE} (?:have )?(?:moved|relocated)(?: back)?(?: from [\w .]{{1,30}}?)? to {_V}",
           "location", "lives in {}", values.place, is_event=True),
    Phrase(rf"I am an? [\w -]{{1,40}}? (?:based|living) in {_V}", "location", "lives in {}", values.place),
    Phrase(rf"I (?:am (?:originally )?from|come from|grew up in) {_V}", "origin", "is from {}", values.place),
    Phrase(rf"I (?:{_AT_WORK}(?: as [\w -]{{1,40}}?)?|am (?:an?|the) {_JOB}) (?:at|for|by) {_V}",
           "employer", "works at {}", values.name),
    Phrase(rf"I (?:have )?(?:started working (?:at|for)|(?:started|got|took) an? (?:new )?job (?:at|with)"
           rf"|joined(?=.* as an? {_JOB})(?!.*(?:\d|years ago|student))) {_V}",
           "employer", "works at {}", values.name, is_event=True),
    Phrase(rf"I {_AT_WORK}(?: (?:at|for) [\w &.-]{{1,40}}?)? as an? (?P<v>{_JOB}|[\w-]+(?: [\w-]+)??(?= at |\W*$|,))"
           r"(?P<unit> (?:at|for) (?-i:[A-Z]\S*(?: [A-Z]\S*)*))?", "occupation", "works as {a} {}"),
    Phrase(rf"I am (?:an?|the) (?P<v>{_JOB})(?P<unit> (?:at|for|based in|living in) (?:an? .+|(?-i:[A-Z]\S*(?: [A-Z]\S*)*)))?",
           "occupation", "is {a} {}"),
    Phrase(rf"I (?:am|eat|follow|am on|have been)(?: an?)?(?: strict)? (?P<v>{_DIETS})(?P<unit> diet)?", "diet", "is {}"),
    Phrase(rf"I (?:went|became|have (?:gone|become))(?: an?)? (?P<v>{_DIETS})", "diet", "is {}", is_event=True),
    Phrase(r"I (?:am|eat|keep)(?: only)? (?P<v>kosher|halal)\b(?! (?:restaurant|option))", "avoids", "keeps {}"),
    Phrase(rf"I (?:am allergic|have an? (?:\w+ )?allergy) to {_V}", "allergy", "is allergic to {}", values.things),
    Phrase(r"I have (?:developed )?an? (?:(?:severe|mild|serious|bad) )?(?!severe|mild|serious|bad)"
           r"(?P<v>[\w ]{1,20}?) allergy", "allergy", "is allergic to {}", values.things),
    Phrase(r"I am (?P<v>lactose|gluten|dairy)(?P<unit>[ -](?P<verb>intolerant|free))", "avoids", "is {}-{verb}"),
    Phrase(rf"I (?:cannot|do not|never) (?P<verb>eat|drink|tolerate|digest) {_V}",
           "avoids", "does not {verb} {}", values.things),
    Phrase(r"I cannot have (?P<v>(?!an? |the ).+)", "avoids", "can't have {}", values.things),
    Phrase(rf"I avoid {_V}", "avoids", "avoids {}", values.thing),
    Phrase(rf"I (?P<verb>have|am) (?P<v>{_CONDITIONS})\b", "condition", "{verbs} {}"),
    Phrase(r"I (?:have )?(?:tore|torn|sprained|fractured|dislocated|injured|ruptured) my (?P<v>(?:left |right )?\w+)",
           "injury", "has injured their {}", is_event=True),
    Phrase(r"I speak (?:fluent )?(?P<v>(?-i:[A-Z]).+)", "speaks", "speaks {}", values.things),
    Phrase(rf"{_WE} have (?P<v>(?:one|two|three|four|five|\d) (?:kids?|child(?:ren)?))\b", "children", "has {}"),
    Phrase(rf"{_WE} have (?P<v>(?:an?|one|two|three|four|\d) (?:\w+ )?(?:dog|cat|puppy|kitten|son|daughter)s?"
           r"(?: (?:named|called) \w+)?)\b", "has", "has {}"),
    Phrase(rf"my (?:new |current )?(?P<verb>{_FIELDS}) (?:is|are) {_V}", "{verb}", "'s {verb} is {}", values.field),
    Phrase(rf"my (?:new |current )?(?P<verb>{_PARTICULARS}) is {_V}", "{verb}", "'s {verb} is {}", values.particular),
    Phrase(rf"my (?P<verb>{KIN}) is (?:called|named) {_V}", "{verb} name", "'s {verb} is called {}", values.name),
    Phrase(rf"{_WE} (?:use|(?:am|are) using|(?:have )?switched(?: from [\w .+#]{{1,30}}?)? to|(?:code|program) in) {_V}",
           "uses", "uses {}", values.tools),
    Phrase(rf"(?:{_LASTINGLY} (?:answer|reply|respond|write|speak|talk)(?: to)?(?: me)?|I (?:prefer|want) {_ANSWERS}) in "
           r"(?P<v>(?-i:[A-Z][a-z]+))", "answer_language", "wants answers in {}"),
    Phrase(rf"(?:I (?:prefer|like|want) (?=(?:{_LENGTHS})\b[\w ,]{{0,20}} {_ANSWERS})|(?:(?:{_LASTINGLY} )?keep"
           rf"|I (?:prefer|like)) (?:your|my|all)? ?(?:answers|replies|responses) |{_LASTINGLY} be )(?P<v>{_LENGTHS})"
           rf"(?P<unit>[\w ,]{{0,20}} {_ANSWERS})?", "answer_length", "prefers {} answers"),
    Phrase(rf"I prefer (?P<v>bullet points.*|(?:[\w-]+ ){{1,3}}{_ANSWERS}.*|metric.*|imperial.*|{_ANSWERS} .+)",
           "answer_style", "prefers {}", values.thing),
    Phrase(rf"I (?P<verb>hate|dislike|detest|loathe|despise) {_V}", "dislikes", "{verbs} {}", values.tastes),
    Phrase(r"I (?:do not (?:like|enjoy)|cannot (?:stand|bear)|have never (?:liked|enjoyed)|have an? (?:\w+ )?aversion to"
           rf"|am not (?:an? (?:big |huge )?fan of|into|keen on|fond of)) {_V}",
           "dislikes", "dislikes {}", values.tastes),
    Phrase(rf"I (?:hated|disliked) {_V}", "dislikes", "disliked {}", values.title),
    Phrase(rf"I prefer {_V}", "likes", "prefers {}", values.tastes),
    Phrase(rf"I (?P<verb>like|love|enjoy|adore) {_NO_SENTIMENT}{_V}", "likes", "{verbs} {}", values.tastes),
    Phrase(rf"I (?P<verb>liked|loved|enjoyed) {_V}", "likes", "{verb} {}", values.title),
    Phrase(r"I (?:(?:am|have been|have got(?:ten)?) (?:an? (?:big |huge )?fan of|into|fond of|keen on|passionate about)"
           rf"|have (?:liked|loved|enjoyed|been enjoying|(?:come|grown) to (?:like|love|enjoy))) {_NO_SENTIMENT}{_V}",
           "likes", "likes {}", values.tastes),
]
# fmt: on
_PATTERNS = [re.compile(phrase.pattern, _I) for phrase in _PHRASES]
# These readers stop where the value does, so what follows it must be checked. The others take in what qualifies it.
_SHORT_READERS = (values.exact, values.name, values.place, values.person)

# Each turns a statement that something has ended into the statement that held before.
_ENDINGS = [
    (r"I used to be\b", "I am"),
    (r"(I|we) used to\b", r"\1"),
    (r"(I|we)( am| are)? no longer\b", r"\1\2"),
    (r"(I|we)(?: do|( am| are)) not\b(?! eat| drink)(?=.*\bany ?(?:more|longer)\b)", r"\1\2"),
    (r"(I|we) (?:have )?(?:stopped|quit) using\b", r"\1 use"),
    (r"I (?:have )?(?:stopped|quit) being\b", "I am"),
    (r"I (?:have )?(?:quit|left|resigned from|(?:got|was|been) (?:laid off|fired) \w+)(?: my job at)?", "I work at"),
    (r"(I|we) (?:have )?(?:left|moved (?:out of|away from))\b", r"\1 live in"),
    (r"(I|we) (?:have )?switched from (.+?) to .+", r"\1 use \2"),
    (r"I (?:can )?(eat|drink)(?= .*\b(?:again|now)\b)", r"I cannot \1"),
]
# Each turns a denial into the statement that it denies.
_DENIALS = [
    (r"I (?:am not?|was never|have never been|never was)\b", "I am"),
    (r"(I|we) (?:do not|(?:have )?never) (live|work|use|speak|have)(?:e?d)?\b", r"\1 \2"),
    (r"(I|we) (?:have )?never had\b", r"\1 have"),
    (r"(my .{1,30}?) (?:is not|is no longer|was never|has never been)\b", r"\1 is"),
]
# "I don't use Python for this" and "I don't speak French at home" deny only a part.
_IN_PART = re.compile(r" (?:for(?! good)|at|in|on|with|when|during|because)\b", _I)


def statements(clause: str, later: str = "") -> Iterator[Statement]:
    """What one asserted clause says. `later` is the rest of its sentence."""
    # From someone who uses capitals, "I live in sweatpants" names no place. "Based in" has no such second sense.
    needs_capital = not clause.islower() and "based in" not in clause
    is_limited = _LIMIT.search(clause) or _LIMIT.match(f", {later}")
    has_exception = _EXCEPTION.search(clause) or _EXCEPTION.match(f", {later}")
    for pattern, full in _CONTRACTIONS.items():
        clause = re.sub(pattern, full, clause, flags=_I)
    for part in _parts(_ADVERBS.sub(r"\1", _SO_FAR.sub(r"\1", clause))):
        for statement in _stated_or_ended(part):
            if needs_capital and statement.attribute in _NAMED and statement.value.islower():
                continue
            if displaces(statement) and (is_limited or (_ADDITIONAL.search(clause) and _is_one_of_two(statement))):
                continue
            if not has_exception or statement.attribute in _HEALTH_RISKS:
                yield statement


def displaces(statement: Statement) -> bool:
    """Whether the statement would end a fact that is known."""
    known = KNOWN.get(canonical(statement.attribute))
    return statement.ended or known is None or known.single


def _is_one_of_two(statement: Statement) -> bool:
    """Whether "also" makes it a second home or job. In "I'm also vegan" it only adds a new topic."""
    return statement.attribute in ("location", "employer", "occupation", "nickname")


def _parts(clause: str) -> Iterator[str]:
    """The clause from its subject on, and each further verb of that subject as a clause of its own."""
    opening = _OPENING.match(clause)
    is_order = re.search(rf"^\W*(?:please )?({_LASTINGLY} .*)", clause, _I)
    clause = is_order[1] if is_order else clause[opening.end() if opening else 0 :]
    first, *rest = _ELIDED.split(clause)
    yield first
    if _leaves_its_subject_in_place(first):
        for be, words in zip(rest[::2], rest[1::2], strict=True):
            yield _ADVERBS.sub(r"\1", f"I am {words}" if be else f"I {words}")


def _leaves_its_subject_in_place(clause: str) -> bool:
    """Whether a verb after "and" is the speaker's too, and in the present. A long clause may have brought in others."""
    is_plain = len(clause.split()) <= _PLAIN_CLAUSE_WORDS or any(_matches(clause))
    # In "I love the peace and love theme" the second verb is none.
    return is_plain and bool(
        re.match(r"I (?!(?:\w+ )?(?:love|like|enjoy) the\b|(?:used|want|plan|need) to\b|will|would)", clause, _I)
    )


def _stated_or_ended(clause: str) -> list[Statement]:
    ended = [_as_ended(was) for was in _undone(clause, _ENDINGS)]
    if ended and "switched" not in clause:
        return ended
    stated = [] if _REACTION.match(clause) else list(_matches(clause))
    return ended + stated or [_as_denied(was) for was in _undone(clause, _DENIALS) if not _is_partial(was, clause)]


def _undone(clause: str, rewrites: list[tuple[str, str]]) -> Iterator[Statement]:
    for pattern, present in rewrites:
        if match := re.match(pattern, clause, _I):
            yield from _matches(match.expand(present) + clause[match.end() :], is_event=rewrites is _ENDINGS)


def _is_partial(denied: Statement, clause: str) -> bool:
    return _IN_PART.search(clause.partition(denied.value)[2]) is not None


def _as_ended(was: Statement) -> Statement:
    return was._replace(predicate=f"no longer {was.predicate}", ended=True)


def _as_denied(was: Statement) -> Statement:
    verb, _, rest = was.predicate.partition(" ")
    if verb in ("is", "'s"):
        predicate = re.sub(r"\bis ", "is not ", was.predicate, count=1)
    else:
        predicate = f"does not {'have' if verb == 'has' else verb.removesuffix('s')} {rest}"
    return was._replace(predicate=predicate, ended=True)


def _matches(clause: str, *, is_event: bool = False) -> Iterator[Statement]:
    taken: set[str] = set()
    for phrase, pattern in zip(_PHRASES, _PATTERNS, strict=True):
        if phrase.attribute in taken or not (match := pattern.match(clause)):
            continue
        for value in phrase.read(match["v"]):
            if _drops_a_qualifier(phrase, match, value, is_event=is_event or phrase.is_event):
                continue
            taken.add(phrase.attribute)
            if phrase.attribute.startswith(("answer", "nickname", "dislikes")):
                taken |= {"likes", "answer_style"}
            yield _statement(phrase, value, verb=match.groupdict().get("verb") or "")


def _drops_a_qualifier(phrase: Phrase, match: re.Match[str], value: str, *, is_event: bool) -> bool:
    if phrase.read not in _SHORT_READERS or phrase.attribute in _HEALTH_RISKS:
        return False
    value_end = match.start("v") + len(value) + len(match.groupdict().get("unit") or "")
    return not values.stands_whole(match.string[value_end:], is_event=is_event)


def _statement(phrase: Phrase, value: str, *, verb: str) -> Statement:
    verbs = {"have": "has", "am": "is"}.get(verb.lower(), verb.lower() + "s")
    article = "an" if value[0].lower() in "aeiou" else "a"
    predicate = phrase.predicate.format(value, verb=verb.lower(), verbs=verbs, a=article)
    return Statement(phrase.attribute.format(verb=verb), value, predicate)
