"""Checking the namespace of an operation, and listing namespaces."""

from collections.abc import Sequence

from langgraph.store.base import (
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    SearchOp,
)

from ..._core import checks
from ..._core.errors import InputError
from ..._core.namespaces import ROOT, namespace_of, scope_of
from ..._db import items
from ..._db.base import Tx
from ..private import validate_op_namespace

Namespace = tuple[str, ...]
_WILDCARD = "*"


class NamespaceError(InputError, InvalidNamespaceError):
    """In both trees, so that code written for other stores still catches it."""


def check_namespace(op: Op) -> None:
    given = _given_namespace(op)
    if isinstance(given, str):
        raise NamespaceError(f"A namespace is a tuple of labels, not a string. Pass ({given!r},).")
    try:
        validate_op_namespace(op)
    except InvalidNamespaceError as error:
        raise NamespaceError(f"{error} For a scope's memories, use Scope.namespace.") from None

    namespace = tuple(given)
    labels = scope_of(namespace)
    if labels and namespace_of(labels) != namespace:
        raise NamespaceError(f"{given} is not a scope's namespace, because of a '%'. Use Scope.namespace.")
    if isinstance(op, PutOp) and op.value is not None and _is_reserved(namespace):
        raise NamespaceError(f"Items can't be put in the namespace {namespace}. Give it a label of your own.")


def list_namespaces(tx: Tx, op: ListNamespacesOp, now: int) -> list[Namespace]:
    conditions = op.match_conditions or ()
    for condition in conditions:
        checks.choice(condition.match_type, "match_type", ("prefix", "suffix"))

    prefix = _literal_prefix(conditions)
    found = set()
    for path in items.namespaces(tx, items.path(prefix), now):
        namespace = items.labels(path)
        if namespace[0] == ROOT and not prefix:  # Scopes are listed only for a caller who asks for them by name.
            continue
        if all(_fits(namespace, condition) for condition in conditions):
            found.add(namespace[: op.max_depth])
    return sorted(found)[op.offset : op.offset + op.limit]


def _given_namespace(op: Op) -> Sequence[str]:
    if isinstance(op, ListNamespacesOp):
        return ()
    if isinstance(op, SearchOp):
        return op.namespace_prefix
    return op.namespace


def _is_reserved(namespace: Namespace) -> bool:
    return namespace in ((), (ROOT,)) or namespace[0] == "langgraph"


def _literal_prefix(conditions: Sequence[MatchCondition]) -> Namespace:
    """The labels that every match begins with: those of the first prefix, up to its first wildcard."""
    prefixes = (tuple(condition.path) for condition in conditions if condition.match_type == "prefix")
    prefix = next(prefixes, ())
    if _WILDCARD in prefix:
        return prefix[: prefix.index(_WILDCARD)]
    return prefix


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    if len(namespace) < size:
        return False
    start = 0 if condition.match_type == "prefix" else len(namespace) - size
    pairs = zip(condition.path, namespace[start : start + size], strict=True)
    return all(wanted in (_WILDCARD, label) for wanted, label in pairs)
