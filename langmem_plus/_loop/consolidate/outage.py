"""The note that the chat model's provider is down or refuses the key, which every thread and process reads.

While it stands, the jobs that need the model wait. One of them at a time is tried as a probe, and the first that gets
an answer takes the note away.
"""

from dataclasses import asdict, dataclass

from ..._db import jobs, settings
from ..._db.base import Tx
from .leases import is_free

_SETTING = "model_outage"


@dataclass(frozen=True, kw_only=True)
class Outage:
    error: str
    wrong_key: bool
    asked_to_wait: bool  # Whether the provider sent a Retry-After.
    failures: int  # The failure that began it, and each probe's.
    tried_at: int  # When the latest call that failed was begun.
    probe_at: int  # When the worker may try again.
    probe_job: int | None = None

    def is_being_probed(self, tx: Tx) -> bool:
        """The probe's lease is that of its job, so it too ends with a process that dies."""
        job = None if self.probe_job is None else jobs.get(tx, self.probe_job)
        return job is not None and not is_free(job)


def current(tx: Tx) -> Outage | None:
    stored = settings.get(tx, _SETTING)
    return Outage(**stored) if stored else None


def lock(tx: Tx) -> Outage | None:
    """As `current`, for a transaction that may change it."""
    stored = settings.lock(tx, _SETTING)
    return Outage(**stored) if stored else None


def save(tx: Tx, outage: Outage) -> None:
    settings.put(tx, _SETTING, asdict(outage))


def end(tx: Tx) -> None:
    settings.remove(tx, _SETTING)
