"""Whether a later call does an earlier one's job in another way, or is just the next piece of work."""

import re
from enum import IntEnum

from ..._core.calls import Call
from ..._core.outcomes import REJECTED
from ..._core.terms import mentions
from . import error_kinds

_ALIKE = 0.5
_LEAST_PART_CHARS = 3
_MARKS = "\"'`‘’“”()[]{},:;.!?"


class Fit(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # It is a lesson only if a model says so.
    LIKELY = 2
    PLAIN = 3


def after_failure(before: Call, after: Call, *, error: str, said: str, at_once: bool) -> Fit:
    """`said` is what the user has written. `at_once` is whether the agent only looked around between the two."""
    if error.startswith(REJECTED):
        return after_correction(before, after, said=error, objects=True)
    if before.tool != after.tool:
        takes_over = at_once and before.arguments == after.arguments and any(before.arguments.values())
        is_way_round = takes_over and not (before.only_looks or after.only_looks or error_kinds.may_pass(error))
        return Fit.LIKELY if is_way_round else Fit.NONE
    if after.only_looks and not before.only_looks:
        return Fit.NONE
    if before.command:
        return _of_commands(before, after, error) or _if_alike(before, after)
    return _of_values(before, after, error, said, at_once=at_once) or _if_alike(before, after)


def after_correction(before: Call, after: Call, *, said: str, objects: bool) -> Fit:
    """`said` is the user's message between the two, and `objects` is whether its wording finds fault."""
    if before.tool != after.tool or before == after or before.only_looks != after.only_looks:
        return Fit.NONE
    if before.command:
        old, new = _words(before.command), _words(after.command)
        if _is_plain_correction(old, new, named=_words(said), objects=objects):
            return Fit.PLAIN
        keeps_some = bool(old) and old[-1] in new
    else:  # "No, make it Friday" changes the task, and "no, always by post" the way of working.
        keeps_some = len(before.changed_in(after)) < len(after.arguments)
    return Fit.DOUBTFUL if objects or (keeps_some and not before.only_looks) else Fit.NONE


def _is_plain_correction(old: list[str], new: list[str], *, named: list[str], objects: bool) -> bool:
    """In any language, a message that names the program which is then used says how the work should have been done."""
    if not old or not new:
        return False
    names_the_new = new[0] != old[0] and new[0] in named
    names_both = names_the_new and old[0] in named
    is_same_work = old[-1] in new
    if objects:
        return names_both or is_same_work
    names_a_wrapper = names_the_new and len(old) > 1 and new[1:] == old
    return is_same_work and (names_both or names_a_wrapper)


def after_review(before: Call, after: Call) -> Fit:
    """A reviewer who lowers an amount decides one case. One who rewrites a command shows a way of working."""
    return after_correction(before, after, said="", objects=True) or Fit.DOUBTFUL


def _of_commands(before: Call, after: Call, error: str) -> Fit:
    # Failing tests pass once the code is mended, or fewer are run. Only what is put before the command can be a remedy.
    if error_kinds.is_a_finding(error) and not after.command.endswith(before.command):
        return Fit.NONE
    lost = _lost(before.command, after.command)
    if not lost:
        return Fit.PLAIN
    old, new, named = _words(before.command), _words(after.command), _words(error)
    if new and new[0] != old[0] and new[0] in named and old[-1] in new:  # The error says which program to use.
        return Fit.LIKELY
    is_blamed = set(lost) <= set(named)
    return Fit.LIKELY if is_blamed and not before.only_looks and _if_alike(before, after) else Fit.NONE


def _of_values(before: Call, after: Call, error: str, said: str, *, at_once: bool) -> Fit:
    changed = before.changed_in(after)
    old, new = before.values_of(changed), after.values_of(changed)
    if not _lost(old, new):
        return Fit.PLAIN
    keeps_nothing = len(changed) == len(before.arguments)
    were_both_asked_for = keeps_nothing and mentions(said, old) and mentions(said, new)
    may_name_the_item = keeps_nothing or before.only_looks
    is_another_item = may_name_the_item and error_kinds.is_not_found(error) and _shape(old) == _shape(new)
    if were_both_asked_for or is_another_item or error_kinds.may_pass(error):
        return Fit.NONE
    # A value may have to change altogether, as "NYC" does to "New York". Then the new call must come at once.
    return Fit.LIKELY if at_once or _if_alike(before, after) else Fit.NONE


def _if_alike(before: Call, after: Call) -> Fit:
    return Fit.DOUBTFUL if before.likeness(after) >= _ALIKE else Fit.NONE


def _words(text: str) -> list[str]:
    """Less options, since it is the rest that says what the job is."""
    return [word.strip(_MARKS) or word for word in text.casefold().split() if not word.startswith("-")]


def _lost(before: str, after: str) -> list[str]:
    """The words that are gone. One lives on inside another, as "python" does in "python3", or as a path's last part."""
    new = _words(after)

    def lives_on(word: str) -> bool:
        name = word.rstrip("/").rpartition("/")[2]
        return word in new or (len(name) >= _LEAST_PART_CHARS and any(name in other for other in new))

    return [word for word in _words(before) if not lives_on(word)]


def _shape(value: str) -> str:
    """The same for two ids of one form, two names or two paths."""
    if "/" in value:
        return "/"
    return re.sub(r"[^\W_]+", lambda run: "A" if run[0].isupper() or not run[0].isalpha() else "a", value)
