"""What the wording of an English request shows of its purpose. In other languages none of these fires."""

import re

from ..._core.terms import STOP_WORDS, terms


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


OWN = _words(r"I(?!\.\w)|my|mine|myself|our|ours|(?:did|were|have|had|can|do|should) we|we (?:had|were|\w+ed)")
# These say nothing of the user, though they have an "I".
FRAMING = _words(
    r"I(?:['’]m| am| was|['’]d| would)?(?: just| also)? (?:wonder\w*|curious|hoping|suppose|guess|think|see|mean"
    r"|appreciate|agree|(?:like|love|want) to (?:know|hear|learn))"
)
ADVICE = _words(
    r"recommend\w*|suggest\w*|advi[cs]e|tips?|ideas?|should|best|good|help|options?|(?:for|give|find|get|make|book) me"
    r"|how do (?:I|we)|(?:can|could) (?:I|we)|I (?:can|could)"
)
TASK = re.compile(r"\W*(?:please )?(?:plan|book|order|find|pick|choose|buy|cook|make|fetch|get)\b", re.IGNORECASE)
PAST = _words(
    r"did|was|were|had|(?:have|has) (?:I|we|my)|ago|so far|earlier|previous\w*|last (?:time|week|month|year)"
    r"|remind|remember|recall|mention\w*|told|said|discussed|talked"
)
ASKS = re.compile(r"[?？؟]|^\W*(?:what|where|when|who|which|why|how|tell|list|remind|summari[sz]e|recap)\b", re.I)
LAST_SESSION = re.compile(
    r"\b(?:(?:last|previous|earlier) (?:session|conversation|chat|time we|time\W*$)|where (?:did we|were we|we)"
    r"(?: (?:leave|left) off| stop\w*|\W*$))",
    re.IGNORECASE,
)
LEFT_OFF = _words(
    r"(?:leave|left) off|where (?:were|are) we|where did we (?:stop|get to)|still (?:open|to do|outstanding)"
    r"|what(?:['’]s| is) (?:left|next|open|outstanding)|left to do|open (?:items|tasks|questions)|next steps"
)
WHAT_YOU_SAID = _words(r"did you|you(?: had|'ve| have)?(?: \w+ly)? (?:\w+[^e]ed|said|told|gave|made|wrote|sent)")
ABOUT_ME = re.compile(r"\b(?:about (?:me|myself)|who am I)\W*$", re.IGNORECASE)
WHEN = _words(r"when|how long|what (?:date|day|month|year)|which (?:day|month|year)")
NOW = _words(r"now|current\w*|latest|most recent\w*|so far|these days|still")
NOT_NOW = _words(r"did|when|first")
EARLIER = _words(
    r"before|previous(?:ly)?|original(?:ly)?|initial(?:ly)?|former(?:ly)?|used? to|old|in the past|at first"
)
OVERVIEW = _words(r"summar\w+|recap|overview|timeline|in (?:what |which |the )?order|over time")
REFERS_BACK = re.compile(
    r"^\W*(?:and|but|also|(?:what|how) about)\b"
    r"|\b(?:he|she|him|her|his|they|them|their|it|its|that one|those|there\W*$)\b",
    re.IGNORECASE,
)

# Words about the talk itself, and not about its subject.
ABOUT_TALK = frozenset(
    terms(
        "discuss talk say tell speak chat conversation session happen leave time last previous earlier stop remind "
        "remember recall recap summarise summarize summary mention ask please many much ever"
    )
)
# A query that has only these besides its time is answered by time alone.
ABOUT_A_TIME = (
    STOP_WORDS
    | ABOUT_TALK
    | frozenset(terms("cover work go continue pick let us back anything everything thing topic"))
)
PLEASANTRIES = frozenset(
    terms(
        "hi hello hey thanks thank ok okay yes yeah yep sure great good nice cool fine well morning bye goodbye lol "
        "really sounds sense"
    )
)
# With pleasantries, these make up a sentence that is only polite: "How is it going today?", "That was helpful".
POLITE = frozenset(
    terms(
        "go day night today help helpful noted done got understood something interesting point make chat hear glad "
        "rest lot much"
    )
)
