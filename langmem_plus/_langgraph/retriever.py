"""`recall` as a LangChain retriever."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, ensure_config

from .._core import checks
from .._core.process import memory_pool
from .._core.records import Hit, Kind
from .._scope import Scope
from .choices import MetadataFrom, is_off, value_for_run


class MemoryRetriever(BaseRetriever):
    """Keywords given to `invoke`, such as `k` or `since`, go to `Scope.recall`. `min_score` may be given too."""

    scope: Scope | None
    scope_of_run: Callable[[RunnableConfig], Scope] | None = None  # It serves in place of a fixed scope.
    min_score: float = 0
    k: int = 4
    kinds: list[Kind] | None = None
    where: MetadataFrom = None

    def invoke(self, input: str, config: RunnableConfig | None = None, **options: Any) -> list[Document]:
        return super().invoke(input, config, **options | self._scope_for(config))

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **options: Any) -> list[Document]:
        return await super().ainvoke(input, config, **options | self._scope_for(config))

    def _scope_for(self, config: RunnableConfig | None) -> dict[str, Any]:
        """LangChain does not hand a retriever its config, so the scope and the filter go along as keywords."""
        config = ensure_config(config)
        if is_off(config):
            return {"scope": None, "usual_where": None}
        where = value_for_run(self.where, config)
        scope = self.scope_of_run(config) if self.scope_of_run else self.scope
        return {"scope": scope, "usual_where": where}

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self._documents(query, options)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return await memory_pool.run(self._documents, query, options)

    def _documents(self, query: str, options: dict[str, Any]) -> list[Document]:
        options.pop("verbose", None)  # LangChain's own keyword, which it passes on.
        scope: Scope | None = options.pop("scope")
        if scope is None:  # The run has memory off.
            return []
        min_score = checks.share(options.pop("min_score", self.min_score), "min_score")
        where = options.pop("usual_where")
        options = {"k": self.k, "kinds": self.kinds, "where": where, **options}
        return [_document(hit) for hit in scope.recall(query, **options) if hit.score >= min_score]


def _document(hit: Hit) -> Document:
    record = hit.record
    metadata: dict[str, Any] = {
        "id": record.id,
        "kind": record.kind,
        "source": record.source,
        "speaker": record.speaker,
        "session": record.session,
        "scope": list(record.scope),
        "at": record.at.isoformat(),
        "message_ids": list(record.message_ids),
        "score": hit.score,
    }
    if record.metadata:
        metadata["metadata"] = dict(record.metadata)
    return Document(record.text, id=record.id, metadata=metadata)
