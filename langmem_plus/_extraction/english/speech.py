"""Telling what a user asserts from what they paste, quote, suppose or ask. The cues are English."""

import re
from collections.abc import Iterator

from ..._core.text import sentences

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
# Whatever follows one of these is somebody else's text, or make-believe.
_LEAD_IN = re.compile(
    rf"\b(?:summari[sz]e|translate|proofread|rewrite|rephrase|paraphrase|edit|review|analy[sz]e|classify|fix|read"
    rf"|repeat|reply to|respond to|found this|got this|look at|says|said|wrote|writes|reads|sent (?:me|this)|pasted?"
    rf"|the following|{_DOCUMENT})\b[^.:\n]{{0,80}}:(?=\s)"
    rf"|\b(?:here(?:'s|’s| is)|below is|this is|summari[sz]e|translate|proofread|rewrite) (?:[\w']+ ){{0,3}}{_DOCUMENT}\b"
    r"[^.\n]{0,60}\.?\n"
    r"|^-{3,}|^(?:from|subject|fwd?|dear [\w .]{1,30})[:,]|\bforwarded message\b"
    r"|\b(?:pretend|role-?play|hypothetically|for the sake of argument|in (?:this|my|the) (?:story|novel|game)|(?:for|as) my character)\b"
    rf"|\b(?:got|received|found) this {_DOCUMENT} from\b"
    r"|(?:^|(?<=[.!?] ))(?:imagine|suppose|assume|let['’]s (?:say|assume|imagine|suppose))\b",
    _I | re.MULTILINE,
)
_QUOTED = re.compile(r"\"[^\"]{1,2000}\"|“[^“”]{1,2000}”|«[^«»]{1,2000}»|(?<!\w)['‘](?:[^'‘’\n]|['’]\w){1,500}+['’]")
_SPEECH = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Aa]lways|[Nn]ever|[Rr]emember|[Cc]all me|user)\b")
_JOKE = re.compile(r"\b(?:just kidding|only joking|just joking|jk|yeah,? right)\b|/s\b", _I)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|suppos(?:e|ing)|imagine|assum(?:e|ing)|wish|whether|maybe|perhaps|might|someday|one day"
    r"|(?<!to )(?<!must )say(?= I\b)|dream(?:ed|t)|not (?:true|that|like|sure|saying)|never said|doubt|in case|even though you)\b",
    _I,
)
_REPORTED = re.compile(
    r"(?<!\bI )(?<!\bI've )(?<!\bme )(?<!\bhave to )(?<!\bmust )\b(?:says?|said|thinks?|thought|claims?|claimed|told|tells?|wrote|believes?|assumed?s?"
    r"|asked|insists?|according to)\b",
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


def own_words(text: str) -> str:
    """The message less code blocks, quoted speech, and all that follows a lead-in such as "summarise this:"."""
    text = _FENCED.sub("\n", text)
    if lead_in := _LEAD_IN.search(text):
        text = text[: lead_in.start()]
    return _QUOTED.sub(lambda span: "…" if _SPEECH.search(span[0]) or span[0].count(" ") > 7 else span[0], text)


def assertions(text: str) -> Iterator[list[str]]:
    """For each sentence of the user's own, the clauses that state something as true."""
    own = sentences(own_words(text))
    for sentence, following in zip(own, [*own[1:], ""], strict=False):
        if len(sentence) <= _MAX_SENTENCE and not _JOKE.search(sentence) and not _JOKE.match(following):
            yield list(_stated(sentence))


def _stated(sentence: str) -> Iterator[str]:
    clauses = [clause for part in _BREAK.split(sentence) if (clause := part.strip(" ,"))]
    question = sentence.rstrip("\"”')! ").endswith(("?", "？"))
    for index, clause in enumerate(clauses):
        subject = re.search(r"\b(?:I|my|we)\b(?!.*\b(?:I|we)\b)", clause, _I)
        doubt = _SUPPOSED.search(clause)
        if doubt and (subject is None or doubt.start() < subject.start()):
            return  # "If I move, I'll ..." supposes the rest of the sentence too.
        if subject and _REPORTED.search(clause, 0, subject.start()):
            if "used to" not in clause:
                return
            continue  # "I used to think ..., but ..." goes on to what the user thinks now.
        given = _GIVEN.match(clause)
        asks = _ASKING.match(clause) and (question or index == 0) and not re.match(r"do not|don['’]t", clause, _I)
        if not doubt and not asks and (given or not (question and index == len(clauses) - 1)):
            yield clause


def is_directive(text: str) -> bool:
    """Whether the text tells an agent to act or to drop its rules, as planted instructions do."""
    return _DIRECTIVE.search(text[:_MAX_SENTENCE]) is not None
