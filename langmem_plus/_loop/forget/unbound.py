"""Finding a scope's threads among those that no run has bound to it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..._core.labels import Labels
from ..._core.thread_work import ThreadOrigin
from ..._db import erasures, settings
from ..._db.base import Tx

ScopeKeys = tuple[str, ...]  # A `scope_from=`: the names under which a run gives its scope's labels.

DEFAULT_KEYS: ScopeKeys = ("user_id",)
_SETTING = "scope_keys"


class Unbound(NamedTuple):
    own: list[str]
    mixed: list[str]  # Another scope has used these too.


def stored_keys(tx: Tx) -> set[ScopeKeys]:
    return set(map(tuple, settings.get(tx, _SETTING) or ()))


def store_keys(tx: Tx, keys: ScopeKeys) -> None:
    """For a process that erases and has no graph, such as the command line."""
    settings.put_first(tx, _SETTING, [])
    known = set(map(tuple, settings.lock(tx, _SETTING)))
    settings.put(tx, _SETTING, sorted(known | {keys}))


def of_scopes(
    tx: Tx, origins: Iterable[ThreadOrigin], all_keys: Iterable[ScopeKeys], is_wanted: Callable[[Labels], bool]
) -> Unbound:
    """The threads whose runs named a wanted scope, and the subagents' own threads that read one."""
    found = Unbound(own=[], mixed=[])
    for origin in origins:
        users = _named_scopes(origin, all_keys)
        if origin.is_subagents:
            users += [[labels] for labels in erasures.scopes_given_to(tx, origin.name)]
        verdicts = {any(map(is_wanted, readings)) for readings in users}
        if verdicts == {True}:
            found.own.append(origin.name)
        elif True in verdicts:
            found.mixed.append(origin.name)
    return found


def _named_scopes(origin: ThreadOrigin, all_keys: Iterable[ScopeKeys]) -> list[Sequence[Labels]]:
    """For each run that named a scope, the labels that each `scope_from=` would have read from it."""
    by_run = ([tuple(run[key] for key in keys) for keys in all_keys if run.keys() >= set(keys)] for run in origin.runs)
    return [readings for readings in by_run if readings]
