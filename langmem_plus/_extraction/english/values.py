"""Reading a value from the words that follow a phrasing. Each reader returns nothing when it is in doubt."""

import re

_I = re.IGNORECASE
_MAX_THING_WORDS = 16
_MAX_ITEM_WORDS = 5
_MAX_FIELD_WORDS = 8

# Words after a value that take nothing away from it. Any others may, as in "for two weeks" and "all day".
_NEUTRAL = (
    r"(?:right )?now|these days|nowadays|lately|currently|again|any ?(?:more|longer)|at all|either|instead|though|too"
    r"|as well|after all|by the way|btw|actually|a lot(?: more)?|(?:very|so) much|for good|please|thanks"
)
_DETAIL = (
    r"(?:in|from|near) (?:the )?(?-i:[A-Z])\w+(?: (?-i:[A-Z])\w+)?|with \w+(?: \w+)?|since \w+(?: \d+)?|full[ -]time"
)
_ROLE = r"as (?:an?|the|their) (?!child|kid|teen|student|guest)[\w -]{1,40}"
_WHEN = (
    r"recently|yesterday|today|(?:last|this) \w+|(?:\w+ ){1,3}ago|(?:in|on) (?:(?-i:[A-Z])\w+ )?\d{1,4}|on \w+day"
    r"|for (?:work|a (?:new )?job)"
)
_END = r"\s*(?:$|[^\w\s'-]|(?:and|but|so|because|where|which|who)\b)"
_AFTER_A_STATE = re.compile(rf"(?: (?:{_NEUTRAL}|{_DETAIL}|{_ROLE})\b){{0,4}}{_END}", _I)
_AFTER_AN_EVENT = re.compile(rf"(?: (?:{_NEUTRAL}|{_DETAIL}|{_ROLE}|{_WHEN})\b){{0,4}}{_END}", _I)

_PROPER = re.compile(
    r"(?:the )?[^\W\d_a-z][\w&'.-]*(?:(?: (?:of|de|da|del|van|von|am|upon|the|&))? (?!I\b)[^\W\d_a-z][\w&'.-]*)*"
)
_UNCASED_NAME = re.compile(
    r"(?!(?:an?|the|my|our|this|that|it|home|night|work|fear|hope|least|next|another|free|not|what|too|\w+ing)\b)"
    rf"[a-z]\w+(?: (?!(?:{_NEUTRAL}|last|this|and|but|so|in|on|at|of|for|with|as|since|all)\b)[a-z]\w+)?\b"
)
# People also move to, and live in, their tools and the parts of their company.
_TOOL = re.compile(
    r"(?:python|rust|go|java\w*|typescript|linux|mac(?:os|book)?|windows|postgres\w*|aws|azure|android|gmail|outlook"
    r"|slack|notion|git\w+|firefox|chrome|i(?:phone|os)|\w*vim|kubernetes|docker|react|vue|\w*sql\w*|\w+db|ubuntu"
    r"|debian|emacs|jira|figma|gcp|terraform|kotlin|spotify|zoom|excel|teams|google|microsoft|vs ?code)\b",
    _I,
)
_DEPARTMENT = re.compile(
    r"(?:\w+ )*(?:\w+(?:[et]ering|[en]ting|ising|asing|lling|ment|tions|tics|urity)|sales|finance|legal|support"
    r"|design|product"
    r"|research|success|payroll|compliance|hr|it|qa|ops|team|plan \w|(?:mon|tues|wednes|thurs|fri|satur|sun)day)$",
    _I,
)
_NOT_A_PERSON = re.compile(
    r"\w+(?:ish|ese|ican|lian|dian|sian|nian|tian|gian|vian)$|(?:french|german|dutch|greek|swiss|thai|korean|muslim"
    r"|gen [a-z]|(?:mon|tues|wednes|thurs|fri|satur|sun)day|catholic|hindu|ok|okay|sorry|fine|good|back|done|here"
    r"|ready|sure|not|vegan|vegetarian|european|czech|(?:the|team) .*)$",
    _I,
)
# Where a description stops. A comma stops it only before a new thought: "a sleek, modern look" goes on.
_STOP = re.compile(
    r"(?:[;:!?(…]|\.(?:\s|$)|- |, (?=(?:\w+(?:ing|ly)|it|its|they|he|she|we|I|you|that|the|a|an|and|but|so|as"
    r"|like|from|which|who|not|no|too|thanks|even|just|much|such|though|please|lol)\b|\W)"
    r"| (?:because|since|but|so|which|although|when it comes to|as (?:an?|it|they)"
    r"|and (?:it|they|that|only|would|want|need|was|must|have))\b"
    rf"|,? (?:{_NEUTRAL}|recently)(?={_END})).*",
    _I,
)
# What can't be understood without the conversation: a pointer, a pronoun, a clause, or "the" with no name after it.
_DEPENDS_ON_CONTEXT = re.compile(
    r"(?:that|they|his|her|their|our|how|what|where|when|why|both|either|one|all|some|not|no|so|such|if|I|me|being"
    r"|\w*thing|on|in|at|for|with|every|is|are|was|much|right|(?:option|version|plan|choice) \w"
    r"|to (?:think|know|see|hear|say|ask|believe|be|have))\b|(?:to|late|early|now|yet|more)$"
    r"|(?-i:the (?!.*[A-Z\d\"“]))"
    r"|.*\b(?-i:you|your|it|its|this|these|those|them|him|here|there|ones?)\b"
    r"|.*\b(?:(?:about|of|in|to|for|with|like) that\b|that$)",
    _I,
)
_FOR_A_WHILE = re.compile(
    r"\b(?:today|tonight|tomorrow|until|right now|at the moment|for now"
    r"|for (?:\w+ ){1,3}(?:days?|weeks?|months?|while))\b",
    _I,
)
_CIRCUMSTANCE = re.compile(r" (?:on|during|after|before|when|except) ", _I)
_NO_VALUE = re.compile(
    r"(?:not|no|so|too|very|a bit|really|that|it|what|when|how|broken|wrong|next|this|last|soon|[a-z]+(?:ing|\w\wed))\b"
)
# "I love playing" leaves to the conversation what is played.
_LACKS_ITS_OBJECT = re.compile(
    r"(?:to )?(?:play|help|watch|do|try|mak|us|giv|shar)(?:e|ing)?(?: (?:and|for|out)\b|\W*$)"
)
_SET_PHRASE = re.compile(r"(?:rock|fish|mac|salt|black|arts|rhythm|drum|track|\w+er) and ")
_THIRD_PERSON = {"I am": "they are", "I was": "they were", "I": "they", "my": "their", "myself": "themselves"}


def stands_whole(rest: str, *, is_event: bool) -> bool:
    """Whether the words after a value leave the statement as it is. An event may say when it happened."""
    return (_AFTER_AN_EVENT if is_event else _AFTER_A_STATE).match(rest) is not None


def exact(words: str) -> list[str]:
    """For a phrasing that has picked out its value itself."""
    return [words]


def name(words: str) -> list[str]:
    found = _PROPER.match(words) or _UNCASED_NAME.match(words)
    return [found[0].rstrip(".")] if found else []


def place(words: str) -> list[str]:
    return [found for found in name(words) if not _TOOL.match(found) and not _DEPARTMENT.match(found)]


def person(words: str) -> list[str]:
    """A name that nothing but its capital shows to be one, as after "I'm"."""
    names = [found for found in name(words) if not found.islower() and not found.isupper()]
    return [found for found in names if thing(words) == [found] and not _NOT_A_PERSON.match(found)]


def thing(words: str) -> list[str]:
    """A description with all that qualifies it, if it can be understood by itself."""
    words = re.sub(r"\b(an? \w+), (?=\w+ing \w)", r"\1 ", words)  # "A safe, inviting place" is one thing.
    found = _STOP.sub("", words).strip(" ,.*\"'“”").replace("*", "")
    if found.count('"') % 2 or re.match(r'[^"]*\S" ', found):  # A quotation mark has lost its partner.
        found = found.replace('"', "")
    if not found or len(found.split()) > _MAX_THING_WORDS:
        return []
    if _DEPENDS_ON_CONTEXT.match(found) or _FOR_A_WHILE.search(found):
        return []
    return [re.sub(r"\b(?:I am|I was|I|my|myself)\b", lambda word: _THIRD_PERSON[word[0]], found)]


def things(words: str) -> list[str]:
    """Each item of a short list, so that one of them can be retracted alone."""
    listed = _STOP.sub("", re.sub(r", (?=(?:and|or) )", " ", words))
    if _FOR_A_WHILE.search(listed):
        return []
    if _CIRCUMSTANCE.search(listed):  # It bears on every item: "meat or fish on Fridays".
        return thing(listed)
    first, *others = re.split(r",? (?:and|or) |, ", listed)
    items = [first, *(item for item in others if len(item.split()) <= 2)]
    return [found for item in items for found in thing(item) if len(found.split()) <= _MAX_ITEM_WORDS]


def tastes(words: str) -> list[str]:
    """Each of "sushi and ramen", so that going off one leaves the other. Titles and set phrases stay whole."""
    found = [each for each in thing(words) if not _LACKS_ITS_OBJECT.match(each)]
    if not found or _SET_PHRASE.match(found[0]):
        return found
    items = re.split(r",? and |, ", found[0])
    return items if all(item.islower() and " " not in item for item in items) else found


def title(words: str) -> list[str]:
    """To have liked "the soup" says little. To have liked a named work or place is a taste."""
    return thing(words) if re.match(r"(?:\w+ing )?[A-Z*\"'“]", words) else []


def tools(words: str) -> list[str]:
    if _FOR_A_WHILE.search(words) or re.search(r"\b(?:for|in|on) th(?:is|at)\b", words):
        return []
    listed = things(re.split(r" (?:for|at|in|on|to|as|with|every|daily)\b", words)[0])
    return [tool for tool in listed if tool[0].isupper() or _TOOL.match(tool)]


def field(words: str) -> list[str]:
    """The value in "my birthday is ...". A comma ends it, unless a figure or a name follows, as in a date."""
    found = re.sub(rf"(?:[;!?]|\.(?:\s|$)|, (?=[a-z])| (?:because|since|but|so|{_NEUTRAL})\b).*", "", words).strip()
    if not found or len(found.split()) > _MAX_FIELD_WORDS or _NO_VALUE.match(found) or _FOR_A_WHILE.search(found):
        return []
    return [] if re.search(r"\b(?:this|that|these|those|it|ones?|your?)\b(?![@.]\w)", found) else [found]


def particular(words: str) -> list[str]:
    """A field's value, if a figure, a name or an address shows that it is one."""
    return [found for found in field(words) if re.search(r"[\d@/]", found) or not found.islower()]
