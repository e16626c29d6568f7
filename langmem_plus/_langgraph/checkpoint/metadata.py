"""A checkpoint's metadata without secrets, and with what an erasure needs to tell whose thread it is.

LangGraph copies the strings and numbers of `configurable` in, API keys included, but no UUID and nothing of the runtime
context.
"""

import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata

from ..._core.redact import is_secret_name, redact_secrets
from .. import private
from ..scope_keys import SCOPE_KEYS, in_context

_LANGGRAPH_KEYS = ("source", "step", "parents", "run_id", private.DELTA_COUNTERS_KEY)
_OF_CONTEXT = "langmem_plus_context"  # The values that name the run's scope, and that LangGraph leaves out.
_OF_SUBAGENT = "langmem_plus_subagent"  # True if a graph that runs inside another has this thread as its own.
_SECRET_WORD = re.compile(r"secret|password", re.IGNORECASE)
_MIN_KEY_CHARS = 8  # Anything shorter under a name that ends in "key" is a label, like a project_key.


def safe_metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> dict[str, Any]:
    configurable = config.get("configurable", {})
    kept = {
        key: value
        for key, value in private.checkpoint_metadata(config, metadata).items()
        if key in _LANGGRAPH_KEYS or not _is_secret(key, value, is_configurable=key in configurable)
    }
    if not configurable.get("checkpoint_ns"):
        kept |= _ownership(config)
    return kept


def _ownership(config: RunnableConfig) -> dict[str, Any]:
    found: dict[str, Any] = {}
    named = _labels_left_out(config)
    if safe := {key: value for key, value in named.items() if not _is_secret(key, value, is_configurable=False)}:
        found[_OF_CONTEXT] = safe
    if private.is_nested(config):
        found[_OF_SUBAGENT] = True
    return found


def _labels_left_out(config: RunnableConfig) -> dict[str, str]:
    keys = tuple(SCOPE_KEYS)
    configurable, context = config.get("configurable", {}), private.runtime_of(config).context
    uuids = {key: str(configurable[key]) for key in keys if isinstance(configurable.get(key), UUID)}
    if not context:
        return uuids
    return uuids | _labels_in({key: in_context(context, key) for key in keys})


def run_labels(metadata: Mapping[str, Any]) -> dict[str, str]:
    """What the run was given that could be a scope's label. The context comes first, as when a scope is resolved."""
    return _labels_in({**metadata, **metadata.get(_OF_CONTEXT, {})})


def is_subagents(metadata: Mapping[str, Any]) -> bool:
    return bool(metadata.get(_OF_SUBAGENT))


def is_applications(key: str) -> bool:
    """Whether a key holds what the application attached to the run, and not how the run works or whose it is."""
    return key not in (*_LANGGRAPH_KEYS, *SCOPE_KEYS, _OF_CONTEXT, _OF_SUBAGENT)


def _labels_in(values: Mapping[str, Any]) -> dict[str, str]:
    labels = {key: value for key, value in values.items() if isinstance(value, str | int | UUID)}
    return {key: str.__str__(value) if isinstance(value, str) else str(value) for key, value in labels.items()}


def _is_secret(key: str, value: object, *, is_configurable: bool) -> bool:
    if not isinstance(value, str):
        return False
    if is_secret_name(key):
        return True
    # Credentials are passed in `configurable`, so there a hint in the name is enough.
    if is_configurable and _hints_at_secret(key, value):
        return True
    return redact_secrets(value) != value


def _hints_at_secret(key: str, value: str) -> bool:
    is_long_key = key.lower().endswith("key") and len(value) >= _MIN_KEY_CHARS
    return is_long_key or _SECRET_WORD.search(key) is not None
