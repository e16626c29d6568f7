"""What the middleware and the nodes share: their options, and turning a graph's run into plain values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from .._core import checks
from .._core.errors import InputError, StorageError
from .._core.modes import Mode
from .._core.text import tokens
from .._loop.bookmark import markers_of
from .._loop.conversation import Conversation, RecallMode
from .._loop.recall.call import ModelCall
from .._loop.recall.injector import Recalled, RecallState, Room
from .._use_cases import UseCases
from .choices import Choices, MetadataFrom, ModeFrom
from .run import Resolver, Run, ScopeFrom, personal_labels, personal_resolver, resolvers
from .window.fit import RequestFitter

_MESSAGE_OVERHEAD = 10  # tokens that a message takes besides its text


class GraphMemory:
    """A memory as one middleware or node is set up to use it."""

    def __init__(
        self,
        use_cases: UseCases,
        *,
        scope_from: ScopeFrom = "user_id",
        scope: object = None,
        shared: Sequence[object] = (),
        capture: bool = True,
        recall: Literal["message", "session"] | None = None,
        personal: ScopeFrom | None = None,
        mode: ModeFrom = "on",
        where: MetadataFrom = None,
        metadata: MetadataFrom = None,
    ) -> None:
        if callable(capture):
            raise InputError(
                "capture= takes True or False, not a function. To choose for each run, pass mode=, such as "
                "mode=lambda runtime: 'read' if runtime.context.incognito else 'on'."
            )
        self.choices = Choices(use_cases, use_cases.policy, mode=mode, where=where, metadata=metadata)
        self.turns = use_cases.turns
        self.running_summaries = use_cases.running_summaries
        self.procedures = use_cases.procedures
        self.captures = capture
        self._policy = use_cases.policy
        self._resolver = Resolver(scope_from, scope)
        self._recall_mode = RecallMode(checks.choice(recall or self._policy.recall, "recall", ("message", "session")))
        self._shared = resolvers(shared)
        self._personal = personal_resolver(personal)
        self._deletion = use_cases.deletion
        self._keys_are_stored = not self._resolver.keys
        if self._resolver.keys:
            self._deletion.scope_keys.add(self._resolver.keys)

    def run(self, config: RunnableConfig, thread: Sequence[BaseMessage]) -> Run:
        run = Run.of(self._resolver, config, thread, needs_scope=self.choices.mode(config) is not Mode.OFF)
        if run.scope and not self._keys_are_stored:
            with suppress(StorageError):  # The turn itself reports the trouble, and the next one tries again.
                self._deletion.store_scope_keys(self._resolver.keys)
                self._keys_are_stored = True
        return run

    def conversation(self, run: Run, messages: Sequence[BaseMessage]) -> Conversation:
        chosen = self.choices.of(run.config)
        personal = None if chosen.mode is Mode.OFF else self._personal
        return Conversation(
            labels=run.scope,
            session=run.session,
            messages=messages,
            recall_mode=self._recall_mode,
            captures=self.captures and not chosen.mode.is_incognito,
            checkpointed=run.checkpointed,
            nested=run.nested,
            is_users=run.is_users,
            personal=personal_labels(personal, run.config, run.scope),
            mode=chosen.mode,
            metadata=chosen.metadata,
        )

    def model_call(
        self, run: Run, thread: Sequence[BaseMessage], window: Sequence[BaseMessage], *, bookmarked: bool = False
    ) -> ModelCall:
        """`thread` is captured, and `window` is what the model will see. Other middleware may have changed it."""
        chosen = self.choices.of(run.config)
        shared = [] if chosen.mode is Mode.OFF else self._shared
        return ModelCall(
            conversation=self.conversation(run, thread),
            window=window,
            markers=markers_of(window, stable_ids=run.checkpointed),
            bookmarked=bookmarked,
            shared=[resolver.labels(run.config) for resolver in shared],
            where=chosen.where,
            run_id=run.id,
            procedures_version=self.procedures.version if self.procedures else None,
        )

    def recall(self, call: ModelCall, state: RecallState | None) -> Recalled:
        """Blocks as large as the policy allows."""
        room = Room(max_tokens=self._policy.max_context_tokens, holds=self._may_carry)
        return self.turns.recall(call, room, state)

    def recall_within(
        self, fitter: RequestFitter, call: ModelCall, summary: str, state: RecallState | None = None
    ) -> Recalled:
        """This turn's blocks take about their share of the request at most. Earlier ones stay until it is full."""

        def holds(blocks: Sequence[str]) -> bool:
            is_bounded = fitter.limits_tokens or self._may_carry(blocks)
            return is_bounded and fitter.fits(summary, fitter.size(*blocks))

        max_tokens = min(self._policy.max_context_tokens, fitter.recall_share, max(fitter.spare - _MESSAGE_OVERHEAD, 0))
        recalled = self.turns.recall(call, Room(max_tokens=max_tokens, holds=holds), state)
        while fitter.size(*recalled.texts) > fitter.spare:  # The request's own counter may count more than recall does.
            max_tokens //= 2
            recalled = self.turns.recall(call, Room(max_tokens=max_tokens, holds=holds), None, anew=True)
        return recalled

    def _may_carry(self, blocks: Sequence[str]) -> bool:
        return sum(map(tokens, blocks)) <= self._policy.max_carried_tokens
