"""Tools with which a model searches, adds to and withdraws from memory. The scope never comes from the model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Annotated, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from .._core.errors import InputError, LangMemError, NotFoundError, ScopeError
from .._core.labels import Labels
from .._core.modes import Mode
from .._core.process import memory_pool
from .._core.trouble import Trouble
from .._extraction.guards import Refusal
from .._use_cases import UseCases
from .checkpoint.held_messages import blank_when_saved
from .checkpoint.saver import Checkpointer
from .choices import Choices
from .on_trust import conversation_of, thread_messages
from .run import Resolver, checkpointer_of, personal_labels


def make_tools(
    use_cases: UseCases,
    resolver: Resolver,
    shared: Sequence[Resolver],
    *,
    personal: Resolver | None,
    permanent: bool,
    choices: Choices,
) -> list[BaseTool]:
    """The three tools. The model reads the name, the docstring and the annotations of each function below."""

    personal_of = partial(_personal_of, personal, resolver)

    def search_memory(
        query: Annotated[str, "What to look for, in plain words. It may name a time, as in 'last week'."],
        config: RunnableConfig,
    ) -> str:
        """Search what is remembered of this user: facts, and what was said in past sessions, with dates."""
        chosen = choices.of(config)
        if chosen.mode is Mode.OFF:
            return "Memory is off in this chat."
        all_labels = [readable.labels(config) for readable in (resolver, *shared)]
        recalled = use_cases.tool_calls.search(
            all_labels, query, session=_thread_id(config), personal=personal_of(config), where=chosen.where
        )
        return recalled or "Nothing was found."

    def remember(
        fact: Annotated[str, "One short sentence, as close to the user's own words as you can."], config: RunnableConfig
    ) -> str:
        """Save a lasting fact that the user has stated in this conversation. It is refused if they have not."""
        chosen = choices.of(config)
        if chosen.mode.is_incognito:
            return "Not saved: this chat is incognito, and nothing from it is remembered."
        conversation = conversation_of(config, resolver.labels(config), use_cases.policy)
        conversation = replace(conversation, personal=personal_of(config), metadata=chosen.metadata)
        saved = use_cases.tool_calls.remember(conversation, fact, thread_id=_thread_id(config))
        if saved.state == "pending":
            return "Not in effect: it is held until a person approves it."
        if saved.state in ("superseded", "disputed"):
            return f"Noted as {saved.id}, but it contradicts a fact that stands. Ask the user which is right."
        return f"Saved as {saved.id}."

    def forget_memory(id: Annotated[str, "The fact's id, as search_memory shows it."], config: RunnableConfig) -> str:
        """Withdraw one remembered fact, when the user asks for that or says that it is wrong."""
        if choices.mode(config).is_incognito:
            return "Not withdrawn: an incognito chat can't change memory. The user can ask in an ordinary chat."
        labels = use_cases.tool_calls.withdraw(resolver.labels(config), id, personal_of(config))
        if not permanent:
            return f"Withdrew fact {id}."
        _blank_search_results(config, id)
        use_cases.deletion.forget(labels, id)
        return f"Deleted fact {id}."

    return [_as_tool(function, choices, use_cases.trouble) for function in (search_memory, remember, forget_memory)]


def _personal_of(personal: Resolver | None, own: Resolver, config: RunnableConfig) -> Labels | None:
    return personal_labels(personal, config, own.labels(config))


def _as_tool(function: Callable[..., str], choices: Choices, trouble: Trouble) -> BaseTool:
    """A tool for sync and async graphs, whose errors are told to the model rather than ending the run."""

    @wraps(function)
    def run(*args: Any, **options: Any) -> str:
        choices.of(options["config"])  # A wrong option is the application's mistake, and so it raises.
        try:
            return function(*args, **options)
        except ScopeError:  # The application's mistake, which the model can't put right.
            raise
        except Refusal as refusal:
            raise ToolException(f"Error: not saved ({refusal}). Only what the user has stated can be saved.") from None
        except NotFoundError:
            raise ToolException("Error: there is no current fact with that id. Find it with search_memory.") from None
        except InputError as error:
            raise ToolException(f"Error: {error}") from None
        except LangMemError as error:
            trouble.degrade(f"The tool {function.__name__} failed", error)
            raise ToolException("Error: memory is unavailable just now, and nothing was changed.") from None

    @wraps(function)
    async def arun(*args: Any, **options: Any) -> str:
        return await memory_pool.run(run, *args, **options)

    return StructuredTool.from_function(run, arun, handle_tool_error=True)


def _thread_id(config: RunnableConfig) -> str | None:
    thread_id = config.get("configurable", {}).get("thread_id")
    return None if thread_id is None else str(thread_id)


def _blank_search_results(config: RunnableConfig, fact_id: str) -> None:
    """This run still holds the search that found the fact, and would save it again after the deletion."""
    checkpointer = checkpointer_of(config)
    if not isinstance(checkpointer, Checkpointer):
        return
    results = [message for message in thread_messages(config) if message.type == "tool"]
    message_ids = [result.id for result in results if result.id and fact_id in result.text]
    if message_ids:
        blank_when_saved(checkpointer, str(config["configurable"]["thread_id"]), message_ids)
