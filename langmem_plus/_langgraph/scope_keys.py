"""The names under which runs give their scope, as the faces and the checkpointer both need them."""

from collections.abc import Mapping

# Every name in a `scope_from=` of this process. A checkpointer is not told which faces its graph has.
SCOPE_KEYS = {"user_id"}


def in_context(context: object, key: str) -> object:
    return context.get(key) if isinstance(context, Mapping) else getattr(context, key, None)
