"""Following a deletion between projects and their users' personal scopes, whose facts cite the projects' messages."""

from collections.abc import Iterator

from ..._db import scopes
from ..._db.base import Tx
from ..._db.scopes import ScopeRow
from .removal import Removal


def lock(tx: Tx, scope: ScopeRow) -> ScopeRow | None:
    """Begin a deletion. Every writer locks a project before its personal scope, so that none waits in a ring."""
    for project_id in scopes.projects_of(tx, scope.id):
        scopes.lock_id(tx, project_id)
    return scopes.lock_id(tx, scope.id)


def removals_beside(tx: Tx, removal: Removal) -> Iterator[Removal]:
    """What goes from linked scopes along with a removal. They must be finished before it is."""
    for personal_id, sessions in scopes.personal_scopes_of(tx, removal.scope.id).items():
        if personal := scopes.lock_id(tx, personal_id):
            yield removal.of_facts_in(personal, sessions)
    for project_id, sessions in scopes.projects_of(tx, removal.scope.id).items():
        if project := scopes.lock_id(tx, project_id):
            yield removal.of_messages_in(project, sessions)
