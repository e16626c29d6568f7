"""Noting which records were injected. The worker does it from the log, so that no request pays for it."""

from collections import defaultdict
from dataclasses import dataclass

from ..._core.policy import Policy
from ..._db import logs, records, scopes
from ..._db.base import Database

_BATCH = 200


@dataclass(frozen=True, kw_only=True)
class UseCounter:
    db: Database
    policy: Policy

    def count_uses(self) -> int:
        """Work through a batch of new log entries, keep the logs bounded, and return the batch's size."""
        with self.db.read(snapshot=False) as tx:
            entries = logs.uncounted(tx, _BATCH)
        if not entries:
            return 0
        used: dict[int, dict[str, int]] = defaultdict(dict)
        for entry in entries:
            used[entry.scope].update((item.id, entry.at) for item in entry.records if item.verdict in logs.INJECTED)
        with self.db.write() as tx:
            for scope, times in sorted(used.items()):
                if head := scopes.lock_id(tx, scope):
                    for row in records.by_ids(tx, scope, times):
                        records.update(tx, head, row, used_at=times[row.id])
                    logs.trim(tx, scope, self.policy.max_log_entries)
            logs.mark_counted(tx, [entry.seq for entry in entries])
        return len(entries)
