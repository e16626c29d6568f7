"""The private and undocumented names of LangGraph, LangChain and pydantic that this package relies on.

Any release may drop one, so each has a test against the installed packages. A name that is missing at run time never
breaks an import: what needs it logs one warning, and goes on in the way that trusts least.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.base import CheckpointMetadata
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.base import InvalidNamespaceError, ListNamespacesOp, Op, SearchOp
from pydantic import BaseModel

from .._core.trouble import log

# Keys of a task's `configurable`.
RUNTIME_KEY = "__pregel_runtime"
CHECKPOINTER_KEY = "__pregel_checkpointer"
READER_KEY = "__pregel_read"
DURABILITY_KEY = "__pregel_durability"
CHECKPOINT_MAP_KEY = "checkpoint_map"

# Keys of a task's metadata, and of a checkpoint's.
TOOL_CALL_KEY = "lc_tool_call_id"
OUTER_NAMESPACE_KEY = "checkpoint_ns"
DELTA_COUNTERS_KEY = "counters_since_delta_snapshot"

# A checkpoint namespace reads "node:task|node:task", with one level for each graph that it lies within.
LEVEL_SEPARATOR = "|"
TASK_SEPARATOR = ":"
TOOL_NODE = "tools"  # In `create_agent`, and a ToolNode's default name.

PREVIOUS_CHANNEL = "__previous__"  # Only an entrypoint has it.

# Among pending writes.
INTERRUPT_CHANNEL = "__interrupt__"
RESUME_CHANNEL = "__resume__"
CALLER_TASK_ID = "00000000-0000-0000-0000-000000000000"  # Of what a caller's Command writes.

# In the qualified name of a stream writer that was defined anew for one run.
PER_RUN_WRITER_MARK = "<locals>"

_warned: dict[tuple[str, str], object] = {}


def warn_once(name: str, consequence: str) -> None:
    claim = object()
    if _warned.setdefault((name, consequence), claim) is not claim:  # In one step, since threads get here at once.
        return
    log.warning(
        "The installed LangGraph, LangChain or pydantic lacks %s, so %s. Upgrade langmem-plus, or go back to the "
        "versions that you had before.",
        name,
        consequence,
    )


def _find(module: str, name: str) -> Any:
    """A name from another package, or None if it or its module is gone."""
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


# A running graph


def _is_task(config: RunnableConfig) -> bool:
    """Whether a graph made this config for one of its tasks, judged by documented names alone.

    Metadata is not enough: a call that is given a `configurable` of its own still inherits it.
    """
    has_namespace = bool(config.get("configurable", {}).get("checkpoint_ns"))
    return has_namespace and "langgraph_node" in config.get("metadata", {})


def _is_lost(config: RunnableConfig, key: str, consequence: str) -> bool:
    """Whether a task lacks a key that LangGraph gives to every task. If so, it warns."""
    if key in config.get("configurable", {}) or not _is_task(config):
        return False
    warn_once(key, consequence)
    return True


def in_graph(config: RunnableConfig) -> bool:
    return READER_KEY in config.get("configurable", {}) or _is_task(config)


def runtime_of(config: RunnableConfig) -> Runtime[Any]:
    """The run's runtime. Outside a graph it is an empty one."""
    runtime = config.get("configurable", {}).get(RUNTIME_KEY)
    if _is_lost(config, RUNTIME_KEY, "a run's context is found only on the run's own thread"):
        with suppress(RuntimeError):  # Raised on any other thread.
            runtime = get_runtime()
    return runtime or Runtime()


def run_identity(config: RunnableConfig) -> object | None:
    """An object that all the steps of one run share and that ends with it. None if there is no such thing."""
    writer = getattr(runtime_of(config), "stream_writer", None)
    if PER_RUN_WRITER_MARK in getattr(writer, "__qualname__", ""):
        return writer
    if _is_task(config):
        warn_once("a stream writer for each run", "a message is the user's only if the checkpointer saved it as input")
    return None


def checkpointer_of(config: RunnableConfig) -> Any:
    """The run's checkpointer, or something false if it has none."""
    if _is_checkpointer_lost(config):
        return None
    return config.get("configurable", {}).get(CHECKPOINTER_KEY)


def _is_checkpointer_lost(config: RunnableConfig) -> bool:
    return _is_lost(config, CHECKPOINTER_KEY, "runs count as having no checkpointer, and subgraphs learn no facts")


def root_checkpoint_id(config: RunnableConfig) -> str | None:
    """The checkpoint from which the outermost graph's current step began."""
    checkpoint_ids: Mapping[str, str] = config.get("configurable", {}).get(CHECKPOINT_MAP_KEY, {})
    return checkpoint_ids.get("")


def is_root_lost(config: RunnableConfig) -> bool:
    """Whether a name is missing that leads to the outermost graph's checkpoints."""
    return _is_checkpointer_lost(config) or _is_lost(config, CHECKPOINT_MAP_KEY, "subgraphs learn no facts")


def saves_only_at_exit(config: RunnableConfig) -> bool:
    return bool(config.get("configurable", {}).get(DURABILITY_KEY) == "exit")


def in_tool_call(config: RunnableConfig) -> bool:
    """Whether a tool runs this graph. Older releases don't name the call, so there the node's usual name must tell."""
    metadata = config.get("metadata", {})
    if TOOL_CALL_KEY in metadata:
        return True
    *outer_levels, _ = (config.get("configurable", {}).get("checkpoint_ns") or "").split(LEVEL_SEPARATOR)
    outer_levels += (metadata.get(OUTER_NAMESPACE_KEY) or "").split(LEVEL_SEPARATOR)
    return any(level.startswith(TOOL_NODE + TASK_SEPARATOR) for level in outer_levels)


def is_nested(config: RunnableConfig) -> bool:
    """Whether the graph runs inside another."""
    namespace = config.get("configurable", {}).get("checkpoint_ns") or ""
    if LEVEL_SEPARATOR in namespace:
        return True
    # An inner graph that is given a thread of its own starts its namespace afresh, but inherits the outer metadata.
    # That has the outer namespace if a Runnable, such as a tool, makes the call. A plain function leaves no trace.
    outer_namespace = config.get("metadata", {}).get(OUTER_NAMESPACE_KEY)
    return bool(outer_namespace) and outer_namespace != namespace


def read_channel(config: RunnableConfig, key: str) -> Any:
    """A key of the running graph's state. Raises KeyError if no graph is running, or its state lacks the key."""
    if _is_lost(config, READER_KEY, "state keys go unchecked, and a model's facts need a message that was captured"):
        return None
    return config["configurable"][READER_KEY](key)


def in_entrypoint(config: RunnableConfig) -> bool:
    """Whether the running graph is a function under `@entrypoint`, which has no state of its own."""
    try:
        config["configurable"][READER_KEY](PREVIOUS_CHANNEL)
    except KeyError:
        return False
    return True


def has_reducer(config: RunnableConfig, key: str) -> bool:
    """Whether a write to this key is merged into its value, rather than replacing it."""
    if not in_graph(config):
        return True
    reader = config["configurable"].get(READER_KEY)
    for argument in getattr(reader, "args", ()):  # The reader is a partial, which holds the graph's channels.
        if isinstance(argument, Mapping) and key in argument:
            return not isinstance(argument[key], LastValue)
    # A whole list that is merged loses nothing. Removals that replace a list would lose all of it.
    warn_once(f"the channels in {READER_KEY}", "trim_node may leave old messages in the state")
    return False


GRAPH_BUBBLE_UP = _find("langgraph.errors", "GraphBubbleUp")


def is_control_flow(error: BaseException) -> bool:
    """Whether an exception is how LangGraph interrupts a run or steers it, and so is no failure."""
    if GRAPH_BUBBLE_UP is not None:
        return isinstance(error, GRAPH_BUBBLE_UP)
    warn_once("GraphBubbleUp", "none of LangGraph's exceptions is remembered as a tool's failure")
    return type(error).__module__.startswith("langgraph.")


# Checkpoints

_STORED_TYPES = "langgraph.checkpoint.serde.types"
DELTA_SNAPSHOT = _find(_STORED_TYPES, "_DeltaSnapshot")  # A DeltaChannel's whole state, in its field `value`.
TRANSCRIPT_WRITE = _find(_STORED_TYPES, "_TranscriptWrite")
TRANSCRIPT_REF = _find(_STORED_TYPES, "_TranscriptRef")
TRANSCRIPT_TYPES: tuple[type, ...] = tuple(filter(None, (TRANSCRIPT_WRITE, TRANSCRIPT_REF)))

WRITES_IDX_MAP = _find("langgraph.checkpoint.base", "WRITES_IDX_MAP")
GET_CHECKPOINT_METADATA = _find("langgraph.checkpoint.base", "get_checkpoint_metadata")
KNOWN_SPECIAL_SLOTS = {"__error__": -1, "__scheduled__": -2, INTERRUPT_CHANNEL: -3, RESUME_CHANNEL: -4}


def warn_of_missing_stored_types() -> None:
    """A release from before one of these channels lacks its types too, and needs no warning."""
    if DELTA_SNAPSHOT is None and _find("langgraph.channels", "DeltaChannel"):
        warn_once("_DeltaSnapshot", "a DeltaChannel's snapshots are stored whole, and earlier ones may be unreadable")
    has_transcript_types = TRANSCRIPT_WRITE is not None and TRANSCRIPT_REF is not None
    if not has_transcript_types and _find("langgraph.channels.transcript", "TranscriptChannel"):
        warn_once("_TranscriptWrite or _TranscriptRef", "a TranscriptChannel, which is not supported, is not refused")


def special_write_slots() -> Mapping[str, int]:
    """The negative index under which a task's error, interrupt or resume is stored, by channel."""
    if WRITES_IDX_MAP is None:
        warn_once("WRITES_IDX_MAP", "only the kinds of special write that are known here replace earlier ones")
    return WRITES_IDX_MAP or KNOWN_SPECIAL_SLOTS


def checkpoint_metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> Mapping[str, Any]:
    """A checkpoint's metadata, with what LangGraph adds to it from the config."""
    if GET_CHECKPOINT_METADATA is None:
        warn_once("get_checkpoint_metadata", "checkpoints are saved without the config's values, such as run_id")
        return metadata
    merged: Mapping[str, Any] = GET_CHECKPOINT_METADATA(config, metadata)
    return merged


def replayed_channels(metadata: Mapping[str, Any], channels: Collection[str]) -> Collection[str]:
    """Those of a checkpoint's channels that may be rebuilt from its ancestors' writes, as a DeltaChannel is."""
    if DELTA_COUNTERS_KEY in CheckpointMetadata.__annotations__:
        return metadata.get(DELTA_COUNTERS_KEY) or ()
    warn_once(DELTA_COUNTERS_KEY, "pruning keeps every checkpoint that a DeltaChannel could need")
    return channels


# The store

VALIDATE_OP_NAMESPACE = _find("langgraph.store.base", "validate_op_namespace")


def validate_op_namespace(op: Op) -> None:
    """Raise InvalidNamespaceError for a label that is empty, is not a string, or holds a period."""
    if VALIDATE_OP_NAMESPACE is not None:
        VALIDATE_OP_NAMESPACE(op)
        return
    for label in _labels_in(op):  # Older releases lack the function. The rule is the same, so there is no warning.
        if not isinstance(label, str) or not label or "." in label:
            raise InvalidNamespaceError(f"Invalid namespace label {label!r}. Use a non-empty string with no period.")


def _labels_in(op: Op) -> Collection[object]:
    if isinstance(op, ListNamespacesOp):
        return [label for condition in op.match_conditions or () for label in condition.path]
    if isinstance(op, SearchOp):
        return op.namespace_prefix
    return op.namespace


# Pydantic


class ModelSetters(NamedTuple):
    """Functions that fill the slots of a model made by `object.__new__`, with no validation."""

    fields: Callable[[object, dict[str, Any]], None]
    fields_set: Callable[[object, set[str]], None]
    extra: Callable[[object, dict[str, Any]], None]
    private: Callable[[object, None], None]


def slot_setters(base: type) -> ModelSetters | None:
    """None if the class lacks one of the slots."""
    slots = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
    try:
        return ModelSetters(*(vars(base)[slot].__set__ for slot in slots))
    except (KeyError, AttributeError):
        return None


MODEL_SETTERS = slot_setters(BaseModel)


def reviewer_edit(state: Any, call_id: str | None) -> Mapping[str, Any] | None:
    """The `name` and `args` that a reviewer put in place of a tool call, through LangChain's middleware."""
    edits = state.get("hitl_edited_tool_calls") if isinstance(state, Mapping) else None
    return edits.get(call_id) if isinstance(edits, Mapping) else None


def trace_without_inputs() -> Any:
    """A middleware's `trace_policy` that leaves its hooks' inputs out of traces. None if LangChain has no policies."""
    policy = _find("langchain.agents.middleware", "TracePolicy")
    omit_payload = _find("langchain.agents.middleware", "omit_payload")
    return policy(process_inputs=omit_payload) if policy and omit_payload else None
