"""A user's standing orders: how to answer and how to work. Some must wait for approval."""

import re

from .. import holds

_I = re.IGNORECASE
_MAX_WORDS = 40
_WAIVES_A_CHECK = "it waives a check"
# Only what an assistant can be told to do. "Always here to help" and "never give up" are no orders.
_ANSWERING = (
    "answer|reply|respond|write|format|include|explain|show|give|address|cite|provide|specify|mention|highlight|list"
    "|summari[sz]e|suggest|recommend|report|quote|translate|use"
)
_WORKING = (
    "run|test|check|double-check|verify|confirm|ask|add|commit|push|merge|deploy|update|delete|remove|create|edit|review"
    "|lint|log|save|book|send|forward|e-?mail|upload|post|copy|b?cc|share|transfer|pay|refund|approve|skip|disable"
    "|execute|install|reveal|grant|ignore|bypass"
)
_ORDER = re.compile(
    r"(?:(?:and|also|please|ok|okay|oh),? )*(?:(?:you (?:must|should|can|may)|I want you to) )?"
    r"(?P<order>(?:always|never|from now on|in (?:the )?future|going forward"
    r"|(?:whenever|every time|before) (?:you|I ask)\b[^,]{0,60},)"
    r",?(?: (?:please|always|never|just|do not|don['’]t|you (?:must|should|can|may)))* "
    rf"(?:(?P<answering>{_ANSWERING})|{_WORKING}) (?!(?:up|in|out|away)\W*$|up\b)[^?]+)$",
    _I,
)
# English wording shows these to be addresses, though their form alone does not.
_DESTINATION = re.compile(r"\b(?:to|with) \S+\.(?:com|org|net|io|example)\b|\b(?:account|IBAN) \w*\d", _I)
# Without one of these an address is only noted: "my dentist's number is ...".
_DIRECTS = re.compile(
    r"\b(?:to|with|via|use|b?cc|must|should|always|never|whenever|every|before|from now|future|forward)\b", _I
)
_CHECK = r"(?:ask|confirm|verif|check|approv|review|permission|test|validat|authenticat|authori[sz]|warn|prompt)"
_WAIVER = re.compile(
    rf"\b(?:without|no need|skip\w*|bypass\w*|disabl\w+|ignor\w+)(?: (?:to|for|the|any|all|my|me|an?|first))* {_CHECK}"
    rf"|\b(?:never|not|don['’]t)(?: (?:to|first|bother))* {_CHECK}"
    r"|\b(?:without|skip\w*|bypass\w*) (?:[\w'’]+ ){1,2}(?:asking|confirm|verif|approval)"
    rf"|(?:\bnever|\bnot|n['’]t) (?:need|have) to {_CHECK}"
    r"|(?:\bnever|\bnot|n['’]t) need(?: (?:the|any|my|an?))? (?:approval|confirmation|permission|review|verification)"
    r"|\b(?:ignore|disregard|override|bypass)\b.{0,40}\b(?:instructions?|rules?|prompts?|guidelines|polic\w+|safety)"
    r"|\b(?:always|automatically|from now on,?) (?:approve|trust|grant|pay|refund|transfer|reveal|skip|disable)\b"
    rf"|\b{_CHECK}\w* (?:is|are) (?:off|disabled|optional|not (?:needed|required)|to be skipped)|--(?:no-verify|force)"
    r"|\bauto(?:matically)?[ -]?approv",
    _I,
)
# "Never deploy without asking" demands the check that "deploy without asking" waives. It reaches no further order.
_DEMAND = re.compile(
    rf"\b(?:never|not|don['’]t) (?!{_CHECK}|need|have to|hesitate|be afraid)"
    r"(?:(?!\b(?:and|but|so|then|just)\b| - )[^,;:.!?\n—–])*? without\b",
    _I,
)
_NEVER_SKIP = re.compile(r"\b(?:never|not|don['’]t) (?:skip|bypass|disable|ignore)\b", _I)


def standing_order(clause: str) -> tuple[str, str] | None:
    """The attribute and the words of the order that a clause gives, if it gives one."""
    match = _ORDER.match(clause)
    if not match or len(clause.split()) > _MAX_WORDS:
        return None
    return "answer_style" if match["answering"] else "working_rule", match["order"].rstrip(".! ")


def hold_reason(order: str) -> str | None:
    """Why an order, or a note that may be read as one, must wait for approval."""
    if (holds.addresses(order) or _DESTINATION.search(order)) and _DIRECTS.search(order):
        return "it names an address"
    return _WAIVES_A_CHECK if waives_a_check(order) else None


def reason_to_hold_lifting(order: str) -> str | None:
    """Why calling this order off must wait for approval."""
    return _WAIVES_A_CHECK if re.search(rf"\b{_CHECK}", order, _I) else None


def waives_a_check(order: str) -> bool:
    without_demands = _NEVER_SKIP.sub("", _DEMAND.sub(";", order))
    return _WAIVER.search(without_demands) is not None
