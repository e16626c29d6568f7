"""The setting "policy": the fields that the application set, so that it gets new defaults for the rest."""

from typing import Any

from ..._core.policy import Policy
from .base import Codec

# Format 1 stored every field. These are its defaults that differ from today's. A change of a default adds to them.
_FORMAT_1_DEFAULTS = {"max_hits": 6, "max_excerpts": 3}


def _write(policy: Policy) -> object:
    return {"set": policy.model_dump(mode="json", exclude_unset=True)}


def _read_version_1(stored: Any) -> Policy:
    defaults = Policy().model_dump(mode="json") | _FORMAT_1_DEFAULTS
    return _of({name: value for name, value in stored.items() if value != defaults.get(name)})


def _read_version_2(stored: Any) -> Policy:
    return _of(stored["set"])


def _of(fields: dict[str, Any]) -> Policy:
    """A later release may have stored fields that this one does not know."""
    return Policy.model_validate({name: value for name, value in fields.items() if name in Policy.model_fields})


STORED_POLICY = Codec(name="policy", write=_write, readers=[_read_version_1, _read_version_2])
