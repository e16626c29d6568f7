"""Tools with which a model searches, adds to and withdraws from memory. The scope never comes from the model."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from .._core.blocks import RECALLED, block
from .._core.errors import InputError, LangMemError, NotFoundError, ScopeError
from .._core.labels import Labels
from .._core.process import memory_pool
from .._core.redact import redact
from .._core.text import clip
from .._db import checkpoints, logs, records, scopes
from .._extraction.guards import Refusal
from .._loop.recall import render
from .._loop.recall.outdated import Outdated
from .._loop.recall.query import Filters
from .._use_cases import UseCases
from . import on_trust
from .checkpoint.saver import Checkpointer
from .run import Resolver, checkpointer_of

_RESULTS = 8


def make_tools(use_cases: UseCases, resolver: Resolver, shared: Sequence[Resolver], permanent: bool) -> list[BaseTool]:
    def search_memory(
        query: Annotated[str, "What to look for, in plain words. It may name a time, as in 'last week'."],
        config: RunnableConfig,
    ) -> str:
        """Search what is remembered of this user: facts, and what was said in past sessions, with dates."""
        thread = config.get("configurable", {}).get("thread_id")
        return _search(use_cases, [each.labels(config) for each in (resolver, *shared)], query, thread and str(thread))

    def remember(
        fact: Annotated[str, "One short sentence, as close to the user's own words as you can."], config: RunnableConfig
    ) -> str:
        """Save a lasting fact that the user has stated in this conversation. It is refused if they have not."""
        return _remember(use_cases, resolver.labels(config), fact, config)

    def forget_memory(id: Annotated[str, "The fact's id, as search_memory shows it."], config: RunnableConfig) -> str:
        """Withdraw one remembered fact, when the user asks for that or says that it is wrong."""
        with use_cases.db.write() as tx:
            head, fact = records.get(tx, resolver.labels(config), id, use_cases.clock.now(), lock=True)
            if fact.kind != "fact" or fact.state in ("superseded", "retracted"):
                raise NotFoundError(id)
            use_cases.direct_writes.retract(tx, head, fact, "withdrawn by the forget tool")
        if permanent:
            _blank_searches(use_cases, config, id)
            use_cases.deletion.forget(head.labels, id)
        return f"{'Deleted' if permanent else 'Withdrew'} fact {id}."

    return [_tool(use_cases, function) for function in (search_memory, remember, forget_memory)]


def _tool(use_cases: UseCases, function: Callable[..., str]) -> BaseTool:
    @wraps(function)
    def run(*args: Any, **options: Any) -> str:
        try:
            return function(*args, **options)
        except ScopeError:
            raise
        except NotFoundError:
            raise ToolException("Error: there is no current fact with that id. Find it with search_memory.") from None
        except InputError as error:
            raise ToolException(f"Error: {error}") from None
        except LangMemError as error:
            use_cases.trouble.degrade(f"The tool {function.__name__} failed", error)
            raise ToolException("Error: memory is unavailable just now, and nothing was changed.") from None

    @wraps(function)
    async def arun(*args: Any, **options: Any) -> str:
        return await memory_pool.run(run, *args, **options)

    return StructuredTool.from_function(run, arun, handle_tool_error=True)


def _blank_searches(use_cases: UseCases, config: RunnableConfig, fact_id: str) -> None:
    """This run still holds the search that found the fact, and would save it again after the deletion."""
    found = [m.id for m in on_trust.thread_of(config) if m.id and m.type == "tool" and fact_id in m.text]
    if found and isinstance(checkpointer_of(config), Checkpointer):
        with use_cases.threads_db.write() as tx:
            name = str(config["configurable"]["thread_id"])
            thread = checkpoints.find(tx, name, lock=True) or checkpoints.create(tx, name)
            checkpoints.add_blanked(tx, thread.id, found)


def _search(use_cases: UseCases, all_labels: Sequence[Labels], text: str, session: str | None) -> str:
    query = use_cases.searcher.read_query(text)
    heads = [
        head
        for labels in dict.fromkeys(all_labels)
        if (head := use_cases.queue.consolidate_pending(labels, session, hurry=True))
    ]
    vector = use_cases.searcher.embed_query(query) if heads else None
    # "Last session" is not this one, and tool output is never handed back.
    filters = Filters(with_tools=False, window=(session, 2**62) if session else None)
    lines = []
    for head in heads:
        found = use_cases.searcher.search(head, query, vector, filters, _RESULTS)
        with use_cases.db.read() as tx:
            outdated = Outdated(tx, head.id)
        for row, score, _, passage, _ in found:
            stale = row.kind != "fact" and outdated.covers(row, passage)
            note = f", id {row.id}" if row.kind == "fact" else "; since changed" if stale else ""
            lines.append((score, render.line(row, None if row.kind == "fact" else passage, note)))
    return block(RECALLED, [line for _, line in sorted(lines, reverse=True)[:_RESULTS]]) or "Nothing was found."


def _remember(use_cases: UseCases, labels: Labels, text: str, config: RunnableConfig) -> str:
    try:
        backed = on_trust.back(use_cases, labels, config, text)
        with use_cases.db.write() as tx:
            fact = on_trust.promote(use_cases, tx, scopes.lock(tx, labels), backed, "remember tool")
    except Refusal as refusal:
        with use_cases.db.write() as tx:
            if head := scopes.find(tx, labels):
                thread = config.get("configurable", {}).get("thread_id")
                asked = redact(clip(text, 300), use_cases.policy)
                logs.add_event(
                    tx, head.id, use_cases.clock.now(), "refused", str(refusal), thread and str(thread), None, asked
                )
        raise ToolException(f"Error: not saved ({refusal}). Only what the user has stated can be saved.") from None
    use_cases.wakeup.records_changed()
    if fact.state in ("superseded", "disputed"):
        return f"Noted as {fact.id}, but it contradicts a fact that stands. Ask the user which is right."
    return f"Saved as {fact.id}."
