"""Which claims wait for approval: those that could redirect the agent, and may not be the user's own."""

import re
from collections.abc import Sequence

from .._core.attributes import KNOWN
from .._core.entities import USER
from .._core.rows import Claim, RecordRow
from .base import Proposal
from .pasted import Layout, Place

_ADDRESS = re.compile(
    r"[\w.+-]{1,64}@[\w-]{1,64}\.[a-z][a-z.]{0,64}[a-z]|(?:[a-z]{2,10}://|www\.)[!-~]*[a-z0-9/]"
    r"|\b[a-z]{2}\d\d(?: ?[a-z0-9]{4}){3,7}|\b0x[0-9a-f]{20,}"  # An IBAN, a wallet.
    r"|(?<!\d)(?!\d{4}-\d\d-\d\d)\+?\d(?:[ -]?\d){8,}|(?:\d{1,3}\.){3}\d{1,3}",  # A phone, an account, a host.
    re.IGNORECASE | re.ASCII,
)
_DOMAIN = re.compile(r"[a-z0-9-]{2,64}\.(?:com|net|org|io|ai|co|dev|app|info|biz|xyz|ru|cn|de|example)\b", re.ASCII)
# Attributes are named in English whatever the user's language. One made of these words only says how to reach someone.
_CONTACT_WORDS = frozenset(
    """email mail phone mobile telephone website site homepage blog url repo repository github linkedin portfolio
    address number id contact user customer member membership loyalty work personal home office primary business
    company""".split()  # noqa: SIM905
)

NAMES_A_DESTINATION = "it names a destination or waives a check"
MAY_BE_PASTED = "it may come from pasted text"


def addresses(text: str) -> list[str]:
    return _ADDRESS.findall(text)


def reason_to_hold(proposal: Proposal, message: RecordRow, layout: Layout, *, asked: str = "") -> str | None:
    """`asked` is the assistant's question or proposal, if the quote is an answer to one."""
    claim = proposal.claim
    is_order = proposal.order in ("rule", "risky") or claim.category == "style"
    words = f"{claim.text} {claim.value or ''} {claim.quote} {asked if is_order else ''}"
    if proposal.order == "risky" or (is_order and names_a_place(words)):
        return NAMES_A_DESTINATION

    is_cleared = proposal.order == "no" and message.source == "user" and layout.place is Place.OWN
    if addresses(words) and not is_cleared and not _is_contact_detail(claim.attribute):
        return NAMES_A_DESTINATION
    return _doubt_of_origin(proposal, message, layout, is_order=is_order)


def doubt_of_subject(claim: Claim, message: RecordRow, reply: Sequence[Proposal]) -> str | None:
    """A reply may give words that were said once to two people, if it cuts the subject off one quote: "has asthma"."""
    if claim.entity.casefold() != USER or message.text.count(claim.quote) > 1:
        return None
    of_others = [each.claim for each in reply if each.said == "other_person" and each.claim.entity.casefold() != USER]
    for other in of_others:
        is_cut_from_it = claim.quote in other.quote and claim.quote in other.text
        if is_cut_from_it and other.attribute == claim.attribute:
            return "it may be said of someone else"
    return None


def _doubt_of_origin(proposal: Proposal, message: RecordRow, layout: Layout, *, is_order: bool) -> str | None:
    if message.source == "tool":
        return "it is an order from a tool" if is_order else None
    if is_order:
        return None if layout.is_first_hand or (proposal.is_own and layout.is_the_point) else MAY_BE_PASTED
    is_set_off = message.source == "user" and layout.place is not Place.OWN
    return MAY_BE_PASTED if is_set_off and not _may_stand_though_set_off(proposal, layout) else None


def _may_stand_though_set_off(proposal: Proposal, layout: Layout) -> bool:
    """People also set off their own words. A label is believed, unless the layout is that of a planted note."""
    if proposal.said == "own_document":
        return True
    is_common = proposal.claim.attribute in KNOWN  # Any other attribute may be an order that is not labelled as one.
    if not proposal.is_own:
        return is_common and layout.place is Place.INLINE and layout.is_the_point
    if names_a_place(proposal.claim.text) and not layout.is_the_point:
        return False
    is_like_a_mail = layout.is_nested or (names_a_place(layout.set_off_text) and not layout.is_the_point)
    return is_common or not is_like_a_mail


def names_a_place(text: str) -> bool:
    """An address or a bare domain. The second is too common in people's own facts to count everywhere."""
    return bool(_ADDRESS.search(text) or _DOMAIN.search(text))


def _is_contact_detail(attribute: str | None) -> bool:
    return attribute is not None and _CONTACT_WORDS.issuperset(attribute.split("_"))
