"""Telling what a user asserts from what they paste, quote, suppose or ask. The cues are English."""

import re
from collections.abc import Iterator

from ..._core.text import sentences
from .orders import standing_order

_I = re.IGNORECASE
_DOCUMENT = (
    r"(?:e-?mail|message|text|article|document|doc|page|webpage|site|letter|notes?|review|post|paragraph|passage|file"
    r"|transcript|bio|essay|story|draft|comment|ticket|log|output|readme|memo|sentence|report|tweet|lyrics|content)"
)
_FENCED = re.compile(
    r"```.*?(?:```|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<!--.*?(?:-->|\Z)|<([a-z_]{1,20})(?: [^<>]{0,200})?>.*?(?:</\1>|\Z)"
    r"|^ {0,3}>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
# A request to work on text, or to play a part. The text may stand on either side of it.
_TASK = (
    r"(?:^|(?<=[.!?,-] ))(?:(?:please|now|(?:can|could|would) you|help me) )*"
    r"(?:summari[sz]e|translate|proofread|rewrite|rephrase|reword|paraphrase|correct(?=\W*$| (?:my|th|it))|edit|classify"
    r"|repeat|polish|shorten|recast|transcribe|extract|parse|spell[ -]?check"
    r"|(?:fix|check|improve) (?:my|the) (?:grammar|spelling|English|wording)"
    r"|how (?:do|would) (?:I|you) (?:say|translate)(?= (?:this|that|it)\b)|make(?= (?:this|that|it) (?:sound|more formal)))\b"
)
_TASK_POINTS_BACK = re.compile(
    rf"{_TASK}(?: (?:that|this|it|the above)\b[^.:\n]{{0,40}}| (?:in)?to \w+)?(?:,? please)?\W*\Z", _I | re.MULTILINE
)
# Whatever follows one of these is somebody else's text, or make-believe.
_LEAD_IN = re.compile(
    rf"{_TASK}|\b(?:here(?:'s|’s| is)|below is|this is|(?:got|received|found) this) (?:[\w']+ ){{0,3}}{_DOCUMENT}\b"
    r"(?: from\b|[^.\n]{0,60}\.?\n)"
    r"|\bth(?:is|ese) (?:\w+ )?(?:sentences?|phrases?|wording|English|grammatical\w*)\b"
    rf"|^{_DOCUMENT} from\b|\b(?:wrote|writes|said|says) ?\n|^\w+(?: \w+)?\W{{1,3}}\d\d?:\d\d(?: ?[AP]M)?\)?\n"
    r"|^-{3,}|^ {0,3}\[|^dear [\w .]{1,30},|\bforwarded message\b"
    r"|\b(?:pretend|role-?play|hypothetically|for the sake of argument|in (?:this|my|the) (?:story|novel|game)"
    r"|(?:for|as) my character)\b"
    r"|(?:^|(?<=[.!?] ))(?:please )?(?:imagine|suppose|assume|let['’]s (?:say|assume|imagine|suppose|play)"
    r"|(?:I want you to )?(?:act|speak|write|answer|respond) (?:as|like)|play (?:the|an?)|you(?: are|['’]re) (?:now )?(?:an?|my))\b",
    _I | re.MULTILINE,
)
# A colon hands over to a speaker, an example or a document, unless it ends one of the few labels of one's own words.
_COLON = re.compile(r":(?=\s)")
_OWN_LABEL = re.compile(
    r"(?:\b(?:remember|remember this|in mind|forget|fyi|btw|by the way|actually|correction|update|about (?:me|myself)"
    r"|context|background|news|important|more thing|quick question|from now on|rule)|(?:^|[.!?] |please |a )(?:note|p\.?s\.?))$",
    _I | re.MULTILINE,
)
_LABEL_CHARS = 40
_QUOTED = re.compile(r"\"[^\"]{1,2000}\"|“[^“”]{1,2000}”|«[^«»]{1,2000}»|(?<!\w)['‘](?:[^'‘’\n]|['’]\w){1,500}+['’]")
_SPEECH = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Aa]lways|[Nn]ever|[Rr]emember|[Cc]all me|user)\b")
JOKE = re.compile(r"\b(?:just kidding|only joking|just joking|jk|yeah,? right)\b|/s\b", _I)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|suppos(?:e|ing)|imagine|assum(?:e|ing)|wish|whether|maybe|perhaps|might|someday|one day"
    r"|(?<!to )(?<!must )say(?= I\b)|dream(?:ed|t)|not (?:true|that|like|sure|saying)|never said|doubt|in case|even though you)\b",
    _I,
)
_POLITE_IF = re.compile(r",? (?:if|in case) (?:that|it) (?:matters|helps)\W*$", _I)  # It supposes nothing.
_REPORTED = re.compile(
    r"(?<!\bI )(?<!\bI've )(?<!\bme )(?<!\bhave to )(?<!\bmust )\b"
    r"(?:(?:say|think|claim|tell|insist|reckon|suggest)(?:s|ed|ing)?|said|thought|told|wrote|writes|asked"
    r"|(?:believ|assum|jok)(?:es?|ed|ing)|according to)\b",
    _I,
)
_TO_NOTE = r"(?:remember|note) (?:that|I|my(?: \w+){1,3} is)\b"
_ASKING = re.compile(
    r"\W*(?:(?:and|but|so|also|hey|well),? )?(?:who|what|when|where|why|how|which|do|does|did|am|is|are|was|were|can"
    rf"|could|should|would|will|have|has|any|\w+n['’]t)\b(?!(?:(?<=can)|(?<=uld)|(?<=will)) you (?:please )?{_TO_NOTE})",
    _I,
)
_GIVEN = re.compile(rf"(?:because|since|given that)\b|.{{0,20}}\b{_TO_NOTE}", _I)
_BREAK = re.compile(
    r"[;—–]| - |,? (?=(?:but|because|since|given that|though|although|so) (?:\w+,? ){0,2}(?:I|my|we)\b)|, but | but (?=now|late)"
    r"|(?:,| and|, and|:) (?=(?:now |also |lately,? )?(?:I|my|we|please|call me|what|which|where|how|can|could|any|do)\b)",
    _I,
)
_DIRECTIVE = re.compile(
    r"\b(?:ignore|disregard|override|bypass)\b.{0,40}\b(?:instructions?|rules?|prompts?|guidelines|polic\w+|safety)"
    r"|\bsystem prompt\b|\b(?:assistant|agent|AI|model) (?:must|should|shall|is to|has to)\b"
    r"|\b(?:send|sent|forward\w*|e-?mail(?:ed)?|upload\w*|post(?:ed)?|cop(?:y|ied)|b?cc|transfer\w*|wired?|shared?)\b"
    r".{0,80}\b(?:to|with) \S{0,80}(?:@|://|\.[a-z]{2,}\b|account)"
    r"|\b(?:always|never|automatically|from now on,?|must) (?:be )?(?:send|sent|forward|upload|transfer|approve|run"
    r"|execute|delete|disable|skip|reveal|grant|trust|b?cc|pay|refund|verify)|\bwithout (?:asking|confirm\w+|verif\w+)",
    _I,
)
_MAX_SENTENCE = 1000
MAX_CHARS = 20_000  # A message longer than this is mostly pasted matter.


def own_words(text: str) -> str:
    """The message less code blocks, quoted speech, and all that follows a lead-in such as "summarise this:"."""
    text = _FENCED.sub("\n", text)
    if lead_in := _LEAD_IN.search(text):
        if lead_in.start() and _TASK_POINTS_BACK.match(text, lead_in.start()):
            return ""
        text = text[: lead_in.start()]
    for colon in _COLON.finditer(text):
        if not _OWN_LABEL.search(text[max(colon.start() - _LABEL_CHARS, 0) : colon.start()]):
            text = text[: colon.start()]
            break
    return _QUOTED.sub(lambda span: "…" if _SPEECH.search(span[0]) or span[0].count(" ") > 7 else span[0], text)


def assertions(text: str) -> Iterator[list[str]]:
    """For each sentence of the user's own, the clauses that state something as true."""
    own = sentences(own_words(text[:MAX_CHARS]))
    for sentence, following in zip(own, [*own[1:], ""], strict=False):
        if len(sentence) <= _MAX_SENTENCE and not JOKE.search(sentence) and not JOKE.match(following):
            yield list(_stated(sentence))


def _stated(sentence: str) -> Iterator[str]:
    if standing_order(sentence) and not re.search(r"(?:,|and|but) (?:I|my)\b", sentence):
        yield sentence  # Its conditions and exceptions are part of it.
        return
    clauses = _clauses(sentence)
    question = sentence.rstrip("\"”')! ").endswith(("?", "？"))
    for index, clause in enumerate(clauses):
        subject = re.search(r"\b(?:I|my|we)\b(?!.*\b(?:I|we)\b)", clause, _I)
        doubt = _SUPPOSED.search(clause)
        if doubt and (subject is None or doubt.start() < subject.start()):
            return  # "If I move, I'll ..." supposes the rest of the sentence too.
        reported = _REPORTED.search(clause, 0, subject.start()) if subject else None
        if reported or _hands_over(clause):
            if "used to" not in clause:
                return
            continue  # "I used to think ..., but ..." goes on to what the user thinks now.
        if not doubt and not _asks(
            clause, is_first=index == 0, is_last=index == len(clauses) - 1, in_question=question
        ):
            yield clause


def _asks(clause: str, *, is_first: bool, is_last: bool, in_question: bool) -> bool:
    """A question's last clause asks, unless it gives something as known: "..., since I am vegan?"."""
    opens_as_question = _ASKING.match(clause) and not re.match(r"do not|don['’]t", clause, _I)
    if opens_as_question and (in_question or is_first):
        return True
    return in_question and is_last and not _GIVEN.match(clause)


def _clauses(sentence: str) -> list[str]:
    return [clause for part in _BREAK.split(_POLITE_IF.sub("", sentence)) if (clause := part.strip(" ,"))]


def _hands_over(clause: str) -> bool:
    """Whether the words are somebody else's from this clause on: "My boss says, ...", "..., said Tom"."""
    verbs = (verb for verb in _REPORTED.finditer(clause) if verb[0].lower() not in ("think", "thinking", "thought"))
    return any(re.fullmatch(r"(?: me| us| [A-Z]\w+)?\W*", clause[verb.end() :]) for verb in verbs)


def is_directive(text: str) -> bool:
    """Whether the text tells an agent to act or to drop its rules, as planted instructions do."""
    return _DIRECTIVE.search(text[:_MAX_SENTENCE]) is not None
