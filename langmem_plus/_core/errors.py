"""The library's error tree."""


class LangMemError(Exception):
    """Root of every error that this library raises."""


class InputError(LangMemError, ValueError):
    """An argument, message or file can't be used as given. Nothing was changed."""


class ScopeError(InputError):
    """The scope is missing or malformed, or the thread belongs to another scope."""


class BudgetError(InputError):
    """The smallest valid request is larger than the token budget.

    Args:
        message: What to do about it.
        needed: The least budget that would do, in tokens.
    """

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class EmbedderMismatchError(InputError):
    """The stored vectors were made by another embedder."""


class NotFoundError(LangMemError, LookupError):
    """The scope holds nothing with that id."""


class StorageError(LangMemError):
    """The database or the vector index can't be opened, read or written."""


class UnreadableError(StorageError):
    """A checkpoint can't be read with this process's serde."""


class ModelError(LangMemError):
    """An embedder or a chat model failed, timed out or gave an unusable reply."""


class JobError(LangMemError):
    """Background work failed. What was captured is safe, and the next `flush()` tries again."""
