"""The methods of `Memory` that make its faces. Each imports LangGraph only when it is called."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast

from ._core import checks
from ._core.errors import InputError
from ._core.flags import flag
from ._core.metadata import checked_filter
from ._core.records import Kind
from ._scope import Scope, labels_of
from ._use_cases import UseCases

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.language_models import BaseChatModel
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool

    from ._langgraph.choices import MetadataFrom, ModeFrom
    from ._langgraph.nodes import Node
    from ._langgraph.run import ScopeFrom
    from ._langgraph.window.budget import Budget
    from ._langgraph.window.tokens import Counter

RecallMode = Literal["message", "session"] | None


class RunOptions(TypedDict, total=False):
    """What the middleware, the nodes and the tools all take, so that one dict can be given to each."""

    personal: "ScopeFrom | None"
    mode: "ModeFrom"
    where: "MetadataFrom"
    metadata: "MetadataFrom"


class Faces:
    _use_cases: UseCases

    def middleware(
        self,
        max_tokens: float | None = None,
        *,
        max_turns: int | None = None,
        token_counter: "Counter | None" = None,
        trim_state: bool = False,
        scope_from: "ScopeFrom" = "user_id",
        scope: object = None,
        shared: Sequence[object] = (),
        capture: bool = True,
        recall: RecallMode = None,
        personal: "ScopeFrom | None" = None,
        mode: "ModeFrom" = "on",
        where: "MetadataFrom" = None,
        metadata: "MetadataFrom" = None,
    ) -> "AgentMiddleware[Any, Any, Any]":
        """The whole loop, for `create_agent(..., middleware=[memory.middleware()])`.

        Args:
            max_tokens: Bounds the whole request. A float up to 1 is a share of the model's context window.
            max_turns: Bounds the number of the user's turns in the request.
            token_counter: Counts a list of messages, in place of the built-in estimate.
            trim_state: Also remove from the thread's state what has left the window.
            scope_from: A name, names, or a function of the runtime, that gives each run's scope.
            scope: Fixed labels instead.
            shared: A list of further scopes to recall from, never written.
            capture: False gives recall alone, as a subagent may want.
            recall: Look up once per user "message" or once per "session". The default is the policy's.
            personal: Like `scope_from`, the scope that takes the facts about the user, and gives its brief.
            mode: "on"; "read", which recalls and keeps none of the words; "off"; or a function of the runtime.
            where: A filter on the metadata of all that is recalled, or a function of the runtime that gives one.
            metadata: Labels for what is captured, as JSON values, or a function of the runtime that gives them.
        """
        from ._langgraph.middleware import LangMemPlusMiddleware
        from ._langgraph.turns import GraphMemory

        memory = GraphMemory(
            self._use_cases,
            scope_from=scope_from,
            scope=scope,
            shared=shared,
            capture=capture,
            recall=recall,
            personal=personal,
            mode=mode,
            where=where,
            metadata=metadata,
        )
        return LangMemPlusMiddleware(
            memory, _budget(max_tokens, max_turns, token_counter), flag(trim_state, "trim_state")
        )

    def wrap(
        self,
        runnable: "Runnable[Any, Any]",
        max_tokens: float | None = None,
        *,
        messages_key: str = "messages",
        **options: Any,
    ) -> "Runnable[Any, Any]":
        """The whole loop around a chat model, or a chain that takes messages. The caller sends the history.

        Args:
            runnable: It takes text, a list of messages, or a dict that holds either.
            max_tokens: Bounds the messages that it is given.
            messages_key: The key of the messages or the text, if the input is a dict.
            options: Any further keyword of `middleware`.
        """
        from ._langgraph.middleware import LangMemPlusMiddleware
        from ._langgraph.wrap import WithMemory

        middleware = cast(LangMemPlusMiddleware, self.middleware(max_tokens, **options))
        return WithMemory(runnable, middleware, messages_key)

    def recall_node(
        self,
        *,
        scope_from: "ScopeFrom" = "user_id",
        scope: object = None,
        shared: Sequence[object] = (),
        capture: bool = True,
        recall: RecallMode = None,
        messages_key: str = "messages",
        recalled_key: str = "recalled",
        **options: Unpack[RunOptions],
    ) -> "Node":
        """A node for before the model. It captures the user's message and writes what is recalled to the state.

        Args:
            scope_from: A name, names, or a function of the runtime, that gives each run's scope.
            scope: Fixed labels instead.
            shared: A list of further scopes to recall from, never written.
            capture: False gives recall alone, as a subagent may want.
            recall: Look up once per user "message" or once per "session". The default is the policy's.
            messages_key: The state's key for the messages.
            recalled_key: The state's key for what is recalled.
            options: `personal`, `mode`, `where` and `metadata`, as for `middleware`.
        """
        from ._langgraph.nodes import recall_node
        from ._langgraph.turns import GraphMemory

        memory = GraphMemory(
            self._use_cases,
            scope_from=scope_from,
            scope=scope,
            shared=shared,
            capture=capture,
            recall=recall,
            **_checked(options),
        )
        return recall_node(memory, messages_key=messages_key, recalled_key=recalled_key)

    def trim_node(
        self,
        max_tokens: float | None = None,
        *,
        max_turns: int | None = None,
        reserve: int = 0,
        token_counter: "Counter | None" = None,
        model: "BaseChatModel | None" = None,
        scope_from: "ScopeFrom" = "user_id",
        scope: object = None,
        capture: bool = True,
        messages_key: str = "messages",
        recalled_key: str = "recalled",
        summary_key: str = "summary",
        **options: Unpack[RunOptions],
    ) -> "Node":
        """A node for between recall and the model. It moves old messages from the state into a running summary.

        Args:
            max_tokens: Bounds the whole request. A float up to 1 is a share of the model's context window.
            max_turns: Bounds the number of the user's turns in the request.
            reserve: The tokens that the node can't see: the system prompt and the tools.
            token_counter: Counts a list of messages, in place of the built-in estimate.
            model: Needed only for a `max_tokens` that is a share of its context window.
            scope_from: A name, names, or a function of the runtime, that gives each run's scope.
            scope: Fixed labels instead.
            capture: False moves messages out without capturing them.
            messages_key: The state's key for the messages.
            recalled_key: The state's key for what is recalled.
            summary_key: The state's key for the running summary.
            options: `personal`, `mode`, `where` and `metadata`, as for `middleware`.
        """
        from ._langgraph.nodes import trim_node
        from ._langgraph.turns import GraphMemory

        budget = _budget(max_tokens, max_turns, token_counter)
        if not budget.is_set:
            raise InputError("trim_node needs a budget. Pass max_tokens= or max_turns=.")
        memory = GraphMemory(self._use_cases, scope_from=scope_from, scope=scope, capture=capture, **_checked(options))
        return trim_node(
            memory,
            budget,
            model=model,
            reserve=checks.count(reserve, "reserve"),
            messages_key=messages_key,
            recalled_key=recalled_key,
            summary_key=summary_key,
        )

    def consolidate_node(
        self,
        *,
        scope_from: "ScopeFrom" = "user_id",
        scope: object = None,
        session_over: bool | Callable[[Any], bool] = False,
        wait: bool = False,
        messages_key: str = "messages",
        **options: Unpack[RunOptions],
    ) -> "Node":
        """A node for the end of the graph. It captures the run and queues the session for when it goes idle.

        Args:
            scope_from: A name, names, or a function of the runtime, that gives each run's scope.
            scope: Fixed labels instead.
            session_over: True, or a function of the state that returns it, starts consolidation at once.
            wait: Also wait for that consolidation.
            messages_key: The state's key for the messages.
            options: `personal`, `mode`, `where` and `metadata`, as for `middleware`.
        """
        from ._langgraph.nodes import consolidate_node
        from ._langgraph.turns import GraphMemory

        memory = GraphMemory(self._use_cases, scope_from=scope_from, scope=scope, **_checked(options))
        if not callable(session_over):
            session_over = flag(session_over, "session_over")
        return consolidate_node(memory, messages_key=messages_key, session_over=session_over, wait=flag(wait, "wait"))

    def tools(
        self,
        *,
        scope_from: "ScopeFrom" = "user_id",
        scope: object = None,
        shared: Sequence[object] = (),
        permanent: bool = False,
        **options: Unpack[RunOptions],
    ) -> "list[BaseTool]":
        """The tools `search_memory`, `remember` and `forget_memory`.

        Args:
            scope_from: A name, names, or a function of the runtime, that gives each run's scope.
            scope: Fixed labels instead.
            shared: A list of further scopes to search, never written.
            permanent: Let `forget_memory` delete. A model can be talked into anything, so by default it only retracts,
                which `rollback` undoes.
            options: `personal`, `mode`, `where` and `metadata`, as for `middleware`.
        """
        from ._langgraph.choices import Choices
        from ._langgraph.run import Resolver, personal_resolver, resolvers
        from ._langgraph.tools import make_tools

        options = _checked(options)
        choices = Choices(
            self._use_cases,
            self._use_cases.policy,
            mode=options.get("mode", "on"),
            where=options.get("where"),
            metadata=options.get("metadata"),
            passes_on=False,
        )
        return make_tools(
            self._use_cases,
            Resolver(scope_from, scope),
            resolvers(shared),
            personal=personal_resolver(options.get("personal")),
            permanent=flag(permanent, "permanent"),
            choices=choices,
        )

    def retriever(
        self,
        scope: object = None,
        k: int = 4,
        *,
        kinds: Sequence[Kind] | None = None,
        scope_from: "ScopeFrom" = "user_id",
        min_score: float = 0,
        where: "MetadataFrom" = None,
    ) -> "BaseRetriever":
        """`Scope.recall` as a LangChain retriever.

        Args:
            scope: A label, a tuple of labels, or a `Scope`.
            k: The most documents to return.
            kinds: Any of "fact", "episode", "summary" and "lesson". The default is all but lessons.
            scope_from: With no `scope`, a name, names, or a function of the runtime, that gives each run's.
            min_score: Leave out hits that score less. Scores run from 0 to about 1.
            where: A filter on the metadata of all that is recalled, or a function of the runtime that gives one.
        """
        from ._langgraph.retriever import MemoryRetriever
        from ._langgraph.run import Resolver

        if not callable(where):
            checked_filter(where, self._use_cases.policy)
        resolver = Resolver(scope_from, scope)
        return MemoryRetriever(
            scope=None if scope is None else Scope(self._use_cases, labels_of(scope)),
            scope_of_run=lambda config: Scope(self._use_cases, resolver.labels(config)),
            k=checks.count(k, "k"),
            kinds=list(checks.kinds(kinds)),
            min_score=checks.share(min_score, "min_score"),
            where=where,
        )


def _checked(options: RunOptions) -> RunOptions:
    for name in options:
        if name not in RunOptions.__annotations__:
            raise TypeError(f"Unexpected keyword argument {name!r}. The method's docstring lists those that it takes.")
    return options


def _budget(max_tokens: float | None, max_turns: int | None, token_counter: "Counter | None") -> "Budget":
    from ._langgraph.window.budget import Budget

    if token_counter is not None and not callable(token_counter):
        raise InputError(
            "token_counter takes a function that counts a list of messages, such as "
            f"model.get_num_tokens_from_messages, not a {type(token_counter).__name__}."
        )
    return Budget(max_tokens, max_turns, token_counter)
