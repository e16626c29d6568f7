"""Noting which records were injected. The worker does it from the log, so that no request pays for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._core.policy import Policy
from ..._db import logs, records, scopes
from ..._db.base import Database, Tx
from ..._db.logs import InjectionRow

_BATCH = 200


@dataclass(frozen=True, kw_only=True)
class UseCounter:
    """Sets `used_at` on the records that the injection log shows a model was given."""

    db: Database
    policy: Policy

    def count_uses(self) -> int:
        """Work through a batch of new log entries, keep the logs bounded, and return the batch's size."""
        with self.db.read(snapshot=False) as tx:
            entries = logs.uncounted(tx, _BATCH)
        if not entries:
            return 0
        with self.db.write() as tx:
            # Scopes are locked in one order, so that two workers can't deadlock.
            for scope_id, used_at in sorted(_last_uses(entries).items()):
                self._note_uses(tx, scope_id, used_at)
            logs.mark_counted(tx, [entry.seq for entry in entries])
        return len(entries)

    def _note_uses(self, tx: Tx, scope_id: int, used_at: Mapping[str, int]) -> None:
        scope = scopes.lock_id(tx, scope_id)
        if scope is None:
            return
        for row in records.by_ids(tx, scope_id, used_at):
            records.update(tx, scope, row, used_at=used_at[row.id])
        logs.trim(tx, scope_id, self.policy.max_log_entries)


def _last_uses(entries: Sequence[InjectionRow]) -> dict[int, dict[str, int]]:
    """For each scope that has an entry, when each of its records was last injected."""
    by_scope: dict[int, dict[str, int]] = {}
    for entry in entries:
        used_at = by_scope.setdefault(entry.scope, {})
        for record in entry.records:
            if record.verdict in logs.INJECTED:
                used_at[record.id] = entry.at
    return by_scope
