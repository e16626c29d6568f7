"""The English phrasings that the built-in extractor knows, and what each says of the speaker."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_I = re.IGNORECASE


class Statement(NamedTuple):
    attribute: str
    value: str
    predicate: str
    ended: bool = False


_CONTRACTIONS = [
    (re.compile(pattern, _I), full)
    for pattern, full in [
        ("’", "'"),
        (r"\bI'?m\b", "I am"),
        (r"\bI've\b", "I have"),
        (r"\bI'd\b", "I would"),
        (r"\bwe're\b", "we are"),
        (r"\bwe've\b", "we have"),
        (r"\bcan'?t\b|\bcan not\b", "cannot"),
        (r"\b(do|does|is)n'?t\b", r"\1 not"),
        (r"\bname's\b", "name is"),
    ]
]
_ADVERBS = re.compile(
    r"\b(I|we|am|are|have|be|been|drawn|not|to|myself|is|a)(?: (?:really|actually|just|also|absolutely|truly|still|now|currently"
    r"|always|definitely|totally|honestly|generally|usually|mostly|mainly|recently|finally|strongly|quite|very|much"
    r"|more|so|super|severely|deathly|highly|particularly|especially|personally|simply|kind of|strictly))+\b",
    _I,
)
_ELIDED = re.compile(
    r"(?:,? and|,| but) (?:also |now )?(?=(?P<be>allergic to|based in|lactose|vegan|vegetarian|an? \w+(?: \w+)? at )"
    r"|(?:live|work|love|hate|prefer|enjoy|dislike|use|speak|cannot|do not|have an?|am) )",
    _I,
)
_TAIL = re.compile(
    r"(?:[,;:!?(…]|\.(?:\s|$)| (?:because|since|but|so|which|though|although|when|whenever|while|as an?|as it|as they"
    r"|right now|now|lately|these days|nowadays|any ?more|a lot|very much|so much|too$|as well|at all|either|instead|by the way"
    r"|btw|recently|yesterday|today|again|please|last (?:week|month|year|\w+day|summer|winter)|this (?:week|month|year)"
    r"|(?:\w+ ){1,3}ago|for (?:\w+ ){0,2}(?:years|months)|and (?:it|they|that|would|want|need|was))\b).*",
    _I,
)
_VAGUE = re.compile(
    r"(?:it|its|that|this|these|those|them|they|him|her|his|their|how|what|where|when|why|both|either|one|all|some"
    r"|not|no|so|such|there|here|if|I|to (?:think|know|see|hear|say|ask|believe|be|have)|something|anything|everything|nothing"
    r"|on|in|at|for|with|every|right$|late$|early$|(?-i:much|now|today|yet|enough|until|before|after)|(?:option|version|plan|choice) \w|our (?:conversation|chat|discussion|talk)"
    r"|the (?:way|idea$|sound|thought|fact|look|point|\w+ (?:one|option|idea|approach|answer|version|suggestion))"
    r"|the (?:first|second|third|last|latter|former|analogy|explanation|example|concept|distinction|emphasis))\b"
    r"|.*\b(?:(?:you|your|about (?:this|that|it))\b|(?:this|that|these|those|them)$)",
    _I,
)
_PROPER = re.compile(
    r"(?:the )?[^\W\d_a-z][\w&'.-]*(?:(?: (?:of|de|da|del|van|von|am|upon|the|&))? [^\W\d_a-z][\w&'.-]*)*"
)
_NOT_A_NAME = re.compile(
    r"(?:an?|the|my|our|this|that|it|home|night|work|fear|hope|peace|denial|least|most|all|next|another|step|free"
    r"|tomorrow|later|back|when|if|at|on|not|what|too|\w+ing|\w+day)\b",
    _I,
)
_TECH = re.compile(
    r"(?:python|rust|go|java\w*|typescript|linux|mac\w*|windows|postgres\w*|aws|azure|android|gmail|outlook|slack|notion|git\w+|firefox|chrome|i(?:phone|os)|\w*vim"
    r"|kubernetes|docker|react|vue|\w*sql\w*|\w+db|ubuntu|debian|emacs|jira|figma|gcp|terraform|kotlin|spotify|zoom)$",
    _I,
)
_PEOPLES = re.compile(
    r"\w+(?:ish|ese|ican|lian|dian|sian|nian|tian|gian|vian)$|(?:french|german|dutch|greek|swiss|thai|korean|muslim"
    r"|gen [a-z]|(?:mon|tues|wednes|thurs|fri|satur|sun)day|catholic|hindu|ok|okay|sorry|fine|good|back|done|here|ready|sure|not|vegan|vegetarian|european|czech)$",
    _I,
)
_ASIDE = re.compile(
    r"(?:thanks?|thx|cheers|sorry|fyi|lol|haha\w*|ok(?:ay)?|alas|ugh|remember|right|by|just|\w+(?:ate|ous|ad|ent|al|est)ly)\b",
    _I,
)
_SET_PHRASE = re.compile(r"(?:rock|fish|mac|salt|black|arts|rhythm|drum|track|\w+er) and ")
_JOBS = (
    "engineer|developer|programmer|designer|manager|teacher|professor|lecturer|student|researcher|nurse|doctor|surgeon"
    "|lawyer|accountant|analyst|architect|consultant|writer|editor|chef|pilot|founder|ceo|cto|director|photographer"
    "|farmer|plumber|carpenter|mechanic|paramedic|firefighter|librarian|translator|recruiter|marketer|vet|baker|driver"
    r"|\w+ologist|\w+ician|scientist|dentist|journalist|pharmacist|\w*therapist|artist|economist|chemist|physicist"
)
_DIETS = "vegetarian|vegan|pescatarian|pescetarian|flexitarian|keto|paleo"
KIN = "wife|husband|partner|son|daughter|mother|mom|father|dad|sister|brother|dog|cat|boss|manager"
_FIELDS = (
    r"favou?rite (?:\w+ )?\w+|birthday|e-?mail(?: address)?|phone(?: number)?|time ?zone|address|job(?: title)?|role"
    rf"|employer|pronouns|budget|(?:shoe|shirt|dress) size|blood type|home airport|native language|(?:{KIN})'s name"
)
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|explanations?)"
_LENGTHS = "short|brief|concise|terse|long|detailed|thorough"
_LASTINGLY = r"(?:always|from now on,?|in future,?|going forward,?)(?: please)?(?: always)?"


def _thing(value: str) -> list[str]:
    value = re.sub(r"^((?:more |less )?\w+er|(?:more|less) \w+), ", r"\1 and ", value)  # "cooler, drier climates"
    value = _TAIL.sub("", value.removeprefix("the idea of ")).strip(" .*\"'“”").replace("*", "")
    if value.count('"') % 2:
        value = value.replace('"', "")
    return [value] if value and not _VAGUE.match(value) and len(value.split()) <= 14 else []


def _things(value: str) -> list[str]:
    """Each item of a short list, so that one of them can be retracted alone."""
    items = re.split(
        r",? (?:and|or) |, ", _TAIL.sub("", re.sub(r", (?:and |or )?", " and ", value)).removesuffix(" and")
    )
    listed = [items[0], *(item for item in items[1:] if len(item.split()) <= 2 and not _ASIDE.match(item))]
    return [thing for item in listed for thing in _thing(item) if len(thing.split()) <= 5]


def _tastes(value: str) -> list[str]:
    """Each of "sushi and ramen", so that going off one leaves the other. Titles and set phrases stay whole."""
    found = [re.sub(r"\bmy\b", "their", thing) for thing in _thing(value)]
    items = found[0].split(" and ") if found else []
    simple = all(item.islower() and len(item.split()) == 1 for item in items)
    return items if simple and found and not _SET_PHRASE.match(found[0]) else found


def _name(value: str) -> list[str]:
    """A proper name. Lower case will do only where the name is all that is left of the clause."""
    if proper := _PROPER.match(value):
        return [re.sub(r" I$", "", proper[0]).rstrip(".")]
    return [word for word in _thing(value) if len(word.split()) <= 2 and not _NOT_A_NAME.match(word)]


def _place(value: str) -> list[str]:
    return [place for place in _name(value) if not _TECH.match(place)]


def _proper(value: str) -> list[str]:
    return _name(value) if _PROPER.match(value) else []


def _person(value: str) -> list[str]:
    return [name for name in _proper(value) if _thing(value) == [name] and not _PEOPLES.match(name)]


def _title(value: str) -> list[str]:
    return _thing(value) if re.match(r"(?:\w+ing )?[A-Z*\"'“]", value) else []


def _tools(value: str) -> list[str]:
    tools = _things(re.split(r" (?:for|at|in|on|to|as|with|every|daily)\b", value)[0])
    named = (tool for tool in tools if not tool.islower() or _TECH.match(tool))
    return [tool for tool in named if not re.match(r"(?:the|my|our)\b", tool)]


def _field(value: str) -> list[str]:
    value = re.sub(r"(?:[;!?]|\.(?:\s|$)|, not | now\b| these days).*", "", value).strip()
    wordy = re.match(
        r"(?:not|no|so|too|very|a bit|really|that|it|what|coming|broken|wrong|today|tomorrow|next|this|last|soon|\w+ing|\w+ed)\b",
        value,
    )
    return [value] if value and not wordy and len(value.split()) <= 8 else []


_Values = Callable[[str], list[str]]
# The first phrasing that matches decides, for each attribute. {} is the value, and {verb} the word that was matched.
_PHRASES: list[tuple[re.Pattern[str], str, str, _Values]] = [
    (re.compile(rf"\b{pattern}", _I), attribute, predicate, values)
    for pattern, attribute, predicate, values in [
        (r"my (?:first |full )?name is (?P<v>.+)", "name", "'s name is {}", _name),
        (r"(?<!not )(?<!never )(?:call me|I go by|I prefer to be called) (?P<v>.+)", "nickname", "goes by {}", _person),
        (r"I am (?P<v>.+)", "name", "'s name is {}", _person),
        (r"I am (?P<v>\d\d?) years old", "age", "is {} years old", _field),
        (
            r"(?:I|we) (?:live|reside|(?:am|are|have been) (?:living|based)) in (?P<v>.+)",
            "location",
            "lives in {}",
            _place,
        ),
        (
            r"(?:I|we) (?:have )?(?:moved|relocated)(?: back)?(?: from [\w .]{1,30}?)? to (?P<v>.+)",
            "location",
            "lives in {}",
            _place,
        ),
        (
            r"(?:^|(?<=my )|(?<=our ))home is (?:in |(?=.* now\b))(?P<v>(?-i:[A-Z]).+)",
            "location",
            "lives in {}",
            _place,
        ),
        (r"I am an? [\w -]{1,40}? (?:based|living) in (?P<v>.+)", "location", "lives in {}", _proper),
        (r"I (?:am (?:originally )?from|come from|grew up in) (?P<v>.+)", "origin", "is from {}", _proper),
        (
            r"I (?:work|(?:am|have been|started|have started) working|am employed)(?: as [\w -]{1,40}?)? (?:at|for|by) "
            r"(?P<v>.+)",
            "employer",
            "works at {}",
            _name,
        ),
        (
            rf"I (?:(?:have )?(?:started|got|took) an? (?:new )?job (?:at|with)|started at(?!.*\d)|am (?:an?|the) (?:[\w-]+ ){{0,3}}"
            rf"(?:{_JOBS}) at|(?:have )?joined(?=.* as (?:an?|the|their) (?:[\w-]+ ){{0,3}}(?:{_JOBS})\b)(?!.*(?:\d|years ago|student))) (?P<v>.+)",
            "employer",
            "works at {}",
            _proper,
        ),
        (
            r"I (?:work|am working)(?: (?:at|for) [\w &.-]{1,40}?)? as an? (?P<v>[\w -]+?)(?= at | for | in | and |\W*$|,)",
            "occupation",
            "works as {a} {}",
            _thing,
        ),
        (
            rf"I am (?:an?|the) (?P<v>(?:(?!bad|terrible|good|great|slow|fast|big|fan|of)[\w-]+ ){{0,3}}(?:{_JOBS}))\b(?!')",
            "occupation",
            "is {a} {}",
            _thing,
        ),
        (
            rf"I (?:am|eat|keep|went|became|have (?:been|gone|become)|follow|am on)(?: an?)?(?: strict)? (?P<v>{_DIETS})\b"
            r"(?!-| (?:food|restaurant|meal|option))",
            "diet",
            "is {}",
            _thing,
        ),
        (r"I (?:am|eat|keep)(?: only)? (?P<v>kosher|halal)\b(?! (?:restaurant|option))", "avoids", "keeps {}", _thing),
        (r"I (?:am allergic|have an? (?:\w+ )?allergy) to (?P<v>.+)", "allergy", "is allergic to {}", _things),
        (
            r"I have (?:developed )?an? (?:(?:severe|mild|serious|bad) )?(?!severe|mild|serious|bad)(?P<v>[\w ]{1,20}?) allergy",
            "allergy",
            "is allergic to {}",
            _things,
        ),
        (r"I am (?P<v>lactose|gluten|dairy)[ -](?P<verb>intolerant|free)", "avoids", "is {}-{verb}", _thing),
        (
            r"I (?:cannot|do not|never) (?P<verb>eat|drink|tolerate|digest) (?P<v>.+)",
            "avoids",
            "does not {verb} {}",
            _things,
        ),
        (r"I cannot have (?P<v>(?!an? |the ).+)", "avoids", "can't have {}", _things),
        (r"I avoid (?P<v>.+)", "avoids", "avoids {}", _thing),
        (
            r"I (?P<verb>have|am) (?P<v>(?:type [12] )?diabet(?:es|ic)|asthma(?:tic)?|c(?:o)?eliac(?: disease)?|epilepsy"
            r"|colou?r[ -]?blind|dyslexi[ac]|pregnant|high blood pressure|arthritis|ADHD)\b",
            "condition",
            "{verbs} {}",
            _thing,
        ),
        (
            r"I (?:have )?(?P<verb>tore|torn|sprained|fractured|dislocated|injured|ruptured) my (?P<v>.+)",
            "injury",
            "has injured their {}",
            _thing,
        ),
        (r"I speak (?:fluent )?(?P<v>(?-i:[A-Z]).+)", "speaks", "speaks {}", _things),
        (
            r"(?:I|we) have (?P<v>(?:one|two|three|four|five|\d) (?:kids?|child(?:ren)?))\b",
            "children",
            "has {}",
            _field,
        ),
        (
            r"(?:I|we) have (?P<v>(?:an?|one|two|three|four|\d) (?:\w+ )?(?:dog|cat|puppy|kitten|son"
            r"|daughter)s?(?: (?:named|called) \w+)?)\b(?! [a-z]+(?<!and)(?<!who)(?<!at)\b)",
            "has",
            "has {}",
            _field,
        ),
        (rf"my (?:new |current )?(?P<verb>{_FIELDS}) (?:is|are) (?P<v>.+)", "{verb}", "'s {verb} is {}", _field),
        (rf"my (?P<verb>{KIN}) is (?:called|named) (?P<v>.+)", "{verb} name", "'s {verb} is called {}", _proper),
        (
            r"(?:I|we) (?:use|(?:am|are) using|(?:have )?switched(?: from [\w .+#]{1,30}?)? to|(?:code|program) in) (?P<v>.+)",
            "uses",
            "uses {}",
            _tools,
        ),
        (
            rf"(?:{_LASTINGLY} (?:answer|reply|respond|write|speak|talk)(?: to)?(?: me)?|I (?:prefer|want) {_ANSWERS}) in "
            r"(?P<v>(?-i:[A-Z][a-z]+))",
            "answer_language",
            "wants answers in {}",
            _thing,
        ),
        (
            rf"(?:I (?:prefer|like|want) (?=(?:{_LENGTHS})\b[\w ,]{{0,20}} {_ANSWERS})|(?:keep|I (?:prefer|like)) "
            rf"(?:your|my|all)? ?(?:answers|replies|responses) |{_LASTINGLY} be )(?P<v>{_LENGTHS})",
            "answer_length",
            "prefers {} answers",
            _thing,
        ),
        (
            rf"(?<!I )(?<!you )(?<!we )(?<!they )(?P<v>(?:^|(?<=please ))(?:{_LASTINGLY}|never) (?:answer|reply|respond|use"
            r"|write|format|include|explain|show|give|address|cite) .+)",
            "answer_style",
            "asks: {}",
            _field,
        ),
        (
            rf"I prefer (?P<v>bullet points.*|(?:[\w-]+ ){{1,3}}{_ANSWERS}.*|metric.*|imperial.*|{_ANSWERS} .+)",
            "answer_style",
            "prefers {}",
            _thing,
        ),
        (r"I (?P<verb>hate|dislike|detest|loathe|despise) (?P<v>.+)", "dislikes", "{verbs} {}", _tastes),
        (
            r"I (?:do not (?:like|enjoy|care for)|cannot (?:stand|bear)|have never (?:liked|enjoyed)|have an? (?:\w+ )?"
            r"aversion to|am not (?:an? (?:big |huge )?fan of|into|keen on|fond of)|have (?:gone off|grown tired of))"
            r" (?P<v>.+)",
            "dislikes",
            "dislikes {}",
            _tastes,
        ),
        (r"I (?:hated|disliked) (?P<v>.+)", "dislikes", "disliked {}", _title),
        (r"I (?P<verb>like|love|enjoy|adore|prefer) (?P<v>.+)", "likes", "{verbs} {}", _tastes),
        (r"I (?P<verb>liked|loved|enjoyed) (?P<v>.+)", "likes", "{verb} {}", _title),
        (
            r"I (?:(?:am|have been|have become|have gotten|have got|got|(?:have )?(?:found|find) myself)(?: getting)? "
            r"(?:an? (?:big |huge |massive )?fan of|into|fond of|keen on|drawn to|passionate about|obsessed with|loving"
            r"|enjoying|liking|all about)|have (?:liked|loved|enjoyed|(?:come|grown|started) to (?:like|love|enjoy|prefer"
            r"|appreciate)|developed an? (?:\w+ )?(?:taste|love|liking|appreciation) for)|gravitate towards?) (?P<v>.+)",
            "likes",
            "likes {}",
            _tastes,
        ),
    ]
]
# Each turns a statement that something has ended into the statement that held before.
_ENDINGS = [
    (re.compile(pattern, _I), present)
    for pattern, present in [
        (r"\bI used to be\b", "I am"),
        (r"\b(I|we) (?:used to|no longer)\b", r"\1"),
        (r"\b(I am|we are) no longer\b", r"\1"),
        (r"\b(I am|we are) not\b(?=.*\bany ?(?:more|longer)\b)", r"\1"),
        (r"\b(I|we) do not\b(?=.*\bany ?(?:more|longer)\b)(?! (?:eat|drink))", r"\1"),
        (
            r"\bI am not(?= (?:an? )?(?:allergic|vegetarian|vegan|pesc|pregnant|lactose))(?!.* (?:for|because|by(?! the way)) )",
            "I am",
        ),
        (
            r"\bI do not(?= (?:live in|work (?:at|for)|use) (?!.* (?:(?:on|in) th(?:is|at)|for (?!good)|on \w+days|at (?:weekends|night))))",
            "I",
        ),
        (r"\b(I|we) (?:have )?(?:stopped|quit) using\b", r"\1 use"),
        (r"\bI (?:have )?(?:stopped|quit) being\b", "I am"),
        (
            r"\bI (?:have )?(?:quit|left|resigned from|(?:got|was|been) (?:laid off|fired) (?:from|by|at))(?: my job at)?(?= (?-i:[A-Z]))",
            "I work at",
        ),
        (r"\bI (?:have )?left(?= (?-i:[A-Z]))", "I live in"),
        (r"\bI (?:have started eating|started eating|eat) meat(?= (?:now|again)).*", "I am vegetarian"),
        (r"\bI (?:have started eating|started eating|eat) meat(?= (?:now|again)).*", "I am vegan"),
        (r"\b(I|we) (?:have )?moved (?:out of|away from)\b", r"\1 live in"),
        (r"\b(I|we) (?:have )?switched from (.+?) to .+", r"\1 use \2"),
        (r"\bI (?:can )?(eat|drink)(?= .*\b(?:again|now)\b)", r"I cannot \1"),
    ]
]
_VERDICT = re.compile(
    r"\b(?:(?P<bad>disliked?|hated?)|liked?|loved?|adored?|enjoy\w*|appreciat\w+) (?:it|them|their|h[ie][smr]|that \w+)\b",
    _I,
)
_PASSING = re.compile(
    r"\b(?:and (?:then )?left|for a (?:while|bit|week|weekend)|(?:developer|writer|artist) in my (?:spare|free) time)\b"
    r"|\b(?:moved|relocated|left)\b.*\b(?:when (?:I|we) w(?:as|ere) (?:\d|an? |young|little|small|born|in (?:school|college))|as a (?:child|kid|teen\w*|student)|at \d\d?(?:[:.]\d\d)? ?[ap]m|at \d\d?:\d\d"
    r"|for (?:a|the) (?:day|trip|holiday|conference|night))|\bam working (?:at|from) .* (?:today|this (?:morning|afternoon))\b",
    _I,
)
_LAST_MOVE = re.compile(r"\b(moved|relocated) to .* then (?:back |on )?to", _I)
_SAMPLED = re.compile(
    r"\bI (?:have )?(?:finished(?: reading)?|read|(?:re)?watched|saw|listened to|tried|visited) (.+)", _I
)


def statements(clause: str, later: str = "") -> Iterator[Statement]:
    """What one asserted clause says. `later` is the rest of its sentence."""
    for pattern, full in _CONTRACTIONS:
        clause = pattern.sub(full, clause)
    parts = _ELIDED.split(clause)
    subjects = ("I am " if be else "I " for be in parts[1::2])
    for part in [parts[0], *(subject + rest for subject, rest in zip(subjects, parts[2::2], strict=True))]:
        if part is parts[0] or re.search(r"\bI\b", parts[0], _I):
            yield from _part(_ADVERBS.sub(r"\1", part), later)


def _part(clause: str, later: str) -> Iterator[Statement]:
    if _PASSING.search(clause) and not re.search(r"\bused to\b|\bany ?more\b", clause, _I):
        return
    clause = _LAST_MOVE.sub(r"\1 to", clause)
    verdict = _VERDICT.search(f"{clause} {later}")
    if verdict and (sampled := _SAMPLED.search(clause)) and not re.search(r"\bnot\b|n't", f"{clause} {later}"):
        clause = f"I {'disliked' if verdict['bad'] else 'liked'} {sampled[1].split(' and ')[0]}"
    before = [pattern.sub(present, clause, count=1) for pattern, present in _ENDINGS if pattern.search(clause)]
    for was in dict.fromkeys(was for each in before for was in _matches(each)):
        if was.attribute == "dislikes" and verdict and not verdict["bad"]:
            yield Statement("likes", was.value, f"likes {was.value}")
        else:
            yield was._replace(predicate=f"no longer {was.predicate}", ended=True)
    if not before or "switched" in clause:
        yield from _matches(clause)


def _matches(clause: str) -> Iterator[Statement]:
    taken: set[str] = set()
    for pattern, attribute, predicate, values in _PHRASES:
        if attribute in taken or not (match := pattern.search(clause)):
            continue
        verb = match.groupdict().get("verb") or ""
        verbs = {"have": "has", "am": "is"}.get(verb.lower(), verb.lower() + "s")
        for value in values(match["v"]):
            taken.add(attribute)
            if attribute.startswith(("answer", "nickname", "dislikes")):
                taken |= {"likes", "answer_style"}
            article = "an" if value[0].lower() in "aeiou" else "a"
            wording = predicate.format(value, verb=verb.lower(), verbs=verbs, a=article)
            yield Statement(attribute.format(verb=verb), value, wording)
