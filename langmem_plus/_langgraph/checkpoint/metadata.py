"""A checkpoint's metadata without secrets. LangGraph copies every scalar of `configurable` in, API keys included."""

import re
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata

from ..._core.redact import is_secret_name, redact_secrets
from .. import private

_LANGGRAPH_KEYS = ("source", "step", "parents", "run_id", private.DELTA_COUNTERS_KEY)
_SECRET_WORD = re.compile(r"secret|password", re.IGNORECASE)
_MIN_KEY_CHARS = 8  # Anything shorter under a name that ends in "key" is a label, like a project_key.


def safe_metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> dict[str, Any]:
    configurable = config.get("configurable", {})
    return {
        key: value
        for key, value in private.checkpoint_metadata(config, metadata).items()
        if key in _LANGGRAPH_KEYS or not _is_secret(key, value, is_configurable=key in configurable)
    }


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
