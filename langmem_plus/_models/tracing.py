"""How the library's own work shows in LangChain's callbacks, and so in LangSmith and its like."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig, ensure_config

from .._core.labels import Labels

_TAG = "langmem_plus"


def call_config(task: str, scope: Labels = (), session: str | None = None, *, in_run: bool = False) -> RunnableConfig:
    """For a call to a model. `in_run` traces it under the run that waits for it."""
    config: RunnableConfig = {
        "run_name": _TAG,
        "tags": ["nostream", _TAG],
        "metadata": {"memory_task": task, **_whose(scope, session)},
    }
    if in_run and (callbacks := _running_callbacks()):
        config["callbacks"] = _without_streams(callbacks)
    return config


@contextmanager
def recall_run(query: str, scope: Labels, session: str) -> Iterator[Callable[[Sequence[str]], None]]:
    """A retriever's run under the current one. It yields a function that takes the blocks that were recalled."""
    blocks: list[str] = []
    callbacks = _running_callbacks()
    if callbacks is None:
        yield blocks.extend
        return
    manager = CallbackManager.configure(callbacks, local_tags=[_TAG], local_metadata=_whose(scope, session))
    run = manager.on_retriever_start(None, query, name="memory_recall")
    try:
        yield blocks.extend
    except BaseException as error:
        run.on_retriever_error(error)
        raise
    run.on_retriever_end([Document(block) for block in blocks])


def _whose(scope: Labels, session: str | None) -> dict[str, Any]:
    return {"memory_scope": list(scope), "memory_session": session} if scope else {}


def _running_callbacks() -> BaseCallbackManager | None:
    callbacks = ensure_config().get("callbacks")
    return callbacks if isinstance(callbacks, BaseCallbackManager) and callbacks.handlers else None


def _without_streams(callbacks: BaseCallbackManager) -> BaseCallbackManager:
    """A handler that taps output feeds `astream_events` or `stream`, where a summary would pass for the answer."""
    kept = callbacks.copy()
    for handler in callbacks.handlers:
        if hasattr(handler, "tap_output_aiter"):
            kept.remove_handler(handler)
    return kept
