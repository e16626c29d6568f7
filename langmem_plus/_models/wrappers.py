"""Seeing through LangChain's wrappers (bind, with_config, with_retry, with_fallbacks, configurable) to the clients."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable

_NAME_FIELDS = ("model_name", "model", "model_id", "deployment_name")
_TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")
# Ollama's context where none is asked for, on a small GPU. It cuts a longer prompt without saying so.
_OLLAMA_DEFAULT_CONTEXT = 4096


class Client(NamedTuple):
    """A chat model without its wrappers, and the options that they bind to its calls."""

    model: Any
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        names = [self.options.get("model"), *(getattr(self.model, field, None) for field in _NAME_FIELDS)]
        return next((name for name in names if name and isinstance(name, str)), type(self.model).__name__)

    @property
    def context_tokens(self) -> int | None:
        """The size of its context, if that is known."""
        if hasattr(self.model, "num_ctx"):  # What Ollama is asked for counts, not what the model could take.
            bound = self.options.get("options") or {}
            return bound.get("num_ctx") or self.model.num_ctx or _OLLAMA_DEFAULT_CONTEXT
        profile = getattr(self.model, "profile", None)
        return profile.get("max_input_tokens") if isinstance(profile, Mapping) else None


def clients(model: Any, options: Mapping[str, Any] | None = None) -> Iterator[Client]:
    """The clients inside a model: the usual one, and then its fallbacks. Its configuration must have been applied."""
    if isinstance(model, RunnableBindingBase):
        yield from clients(model.bound, {**model.kwargs, **(options or {})})
    elif isinstance(model, RunnableWithFallbacks):
        for runnable in model.runnables:
            yield from clients(runnable, options)
    else:
        yield Client(model, options or {})


def with_configuration_applied(model: Any, config: RunnableConfig | None = None) -> Any:
    """The model, with each configurable part replaced by what it is set to. Our calls never configure it further."""
    if isinstance(model, RunnableBindingBase):
        bound = with_configuration_applied(model.bound, merge_configs(model.config, config))
        return model.model_copy(update={"bound": bound})
    if isinstance(model, RunnableWithFallbacks):
        return _with_runnables(model, [with_configuration_applied(runnable, config) for runnable in model.runnables])
    if isinstance(model, DynamicRunnable):
        return with_configuration_applied(*model.prepare(config))
    if type(model).__name__ == "_ConfigurableModel":  # From `init_chat_model`, which has no public way to the client.
        return with_configuration_applied(model._model(config), config)
    return model


def replace_clients(model: Any, replace: Callable[[Client], Any], options: Mapping[str, Any] | None = None) -> Any:
    """The same wrappers around other runnables. Tools that the application bound are left out."""
    if isinstance(model, RunnableBindingBase):
        kept = {name: value for name, value in model.kwargs.items() if name not in _TOOL_OPTIONS}
        bound = replace_clients(model.bound, replace, {**kept, **(options or {})})
        return model.model_copy(update={"bound": bound, "kwargs": kept})
    if isinstance(model, RunnableWithFallbacks):
        return _with_runnables(model, [replace_clients(runnable, replace, options) for runnable in model.runnables])
    return replace(Client(model, options or {}))


def _with_runnables(model: RunnableWithFallbacks[Any, Any], runnables: list[Any]) -> Any:
    usual, *fallbacks = runnables
    return model.model_copy(update={"runnable": usual, "fallbacks": fallbacks})
