"""The loop as a graph runs it. The middleware and the nodes are both thin faces of this."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from .._core import checks
from .._core.blocks import ORIGIN
from .._core.errors import LangMemError, ScopeError
from .._core.text import clean
from .._db import logs, records, scopes
from .._db.logs import InjectionRow
from .._loop.capture import tombstones, write
from .._loop.capture.messages import IncomingMessage, read_leniently, spoken
from .._loop.recall.context import ModelCall
from .._use_cases import UseCases
from .run import Resolver, Run, ScopeFrom, resolvers

_LOOK_BACK = 32
_MESSAGE_OVERHEAD = 10


def is_user_message(message: BaseMessage) -> bool:
    return message.type == "human" and not message.additional_kwargs.get(ORIGIN)


def last_user_index(messages: Sequence[BaseMessage]) -> int | None:
    return next((index for index in reversed(range(len(messages))) if is_user_message(messages[index])), None)


def with_memory(messages: Sequence[BaseMessage], opening: Sequence[str], relevant: str) -> list[BaseMessage]:
    """A request with our blocks in it: the stable ones first, where caches keep them, and the hits by the question."""
    request = list(messages)
    start = next((index for index, message in enumerate(request) if message.type != "system"), len(request))
    question = last_user_index(request)
    for index, texts in ((start if question is None else question, [relevant]), (start, opening)):
        request[index:index] = [HumanMessage(text, additional_kwargs={ORIGIN: "memory"}) for text in texts if text]
    return request


class Loop:
    def __init__(
        self,
        use_cases: UseCases,
        scope_from: ScopeFrom = "user_id",
        scope: object = None,
        shared: Sequence[object] = (),
        capture: bool = True,
        recall: Literal["message", "session"] | None = None,
    ) -> None:
        self.use_cases = use_cases
        self.resolver = Resolver(scope_from, scope)
        self.mode = checks.choice(recall or use_cases.policy.recall, "recall", ("message", "session"))
        self._shared = resolvers(shared)
        self.captures = capture

    def begin(self, run: Run, messages: Sequence[BaseMessage]) -> bool:
        """Bind the thread and capture what is new in it. Returns whether that worked."""
        try:
            self.use_cases.queue.consolidate_pending(run.scope, run.session, hurry=True)
        except LangMemError as error:
            self.use_cases.trouble.degrade("Going on without the latest facts", error)
        try:
            return self.capture(run, messages)
        except ScopeError:
            self._disown(run, messages)
            raise

    def _disown(self, run: Run, messages: Sequence[BaseMessage]) -> None:
        """LangGraph has saved a refused run's input in the thread, where it must never pass for its owner's words."""
        if run.nested or not run.checkpointed:
            return
        given = (
            read_leniently(message, self.use_cases.policy) for message in takewhile(is_user_message, reversed(messages))
        )
        strays = {one.id: one.digest for one in given if one and one.id}
        with self.use_cases.db.write() as tx:
            if owner := scopes.by_id(tx, scopes.thread_owner(tx, run.session) or 0):
                own = {each.message_id for each in records.captured(tx, owner.id, run.session, strays)}
                marks = (tombstones.by_id(owner.labels, run.session, id, strays[id]) for id in strays if id not in own)
                records.bury(tx, marks)

    def capture(self, run: Run, messages: Sequence[BaseMessage], *, after_run: bool = False) -> bool:
        """With `after_run`, also note which injection the new answers saw."""
        try:
            batch, injection, answers = self._new(run, messages, after_run)
            if batch is not None:
                self.use_cases.capture.capture(batch, (injection, answers))
        except LangMemError as error:
            self.use_cases.trouble.degrade(
                f"Thread {run.session!r} was not captured, and will be on its next turn", error
            )
            return False
        return True

    def recall(self, run: Run, window: Sequence[BaseMessage], max_tokens: int) -> InjectionRow | None:
        index = last_user_index(window)
        question = None if index is None else window[index]
        turn = ModelCall(
            run.scope,
            run.session,
            question.id if question else None,
            clean(spoken(question)) if question else "",
            [message.id for message in window[:_LOOK_BACK] if message.id],
            {message.content for message in window if isinstance(message.content, str)},
            [each.labels(run.config) for each in self._shared],
            "session" if self.mode == "session" else "message",
            max_tokens,
            run.id,
            self.use_cases.procedures.version if self.use_cases.procedures else None,
            None if run.checkpointed or not window else window[0].id,
        )
        try:
            return self.use_cases.recall.inject(turn)
        except LangMemError as error:
            self.use_cases.trouble.degrade(f"Thread {run.session!r} goes on without recall", error)
            return None

    def recall_within(
        self, run: Run, window: Sequence[BaseMessage], share: int, spare: int, size: Callable[..., int]
    ) -> tuple[str, str]:
        """Blocks of about `share` tokens at most, and never over `spare` by the request's own counter, `size`."""
        cap = min(self.use_cases.policy.max_context_tokens, share, max(spare - _MESSAGE_OVERHEAD, 0))
        while size(*(blocks := self.blocks(self.recall(run, window, cap)))) > spare:
            cap //= 2
        return blocks

    def blocks(self, entry: InjectionRow | None) -> tuple[str, str]:
        """What goes at the start of the request, and what goes by the question."""
        if entry is None:
            return "", ""
        if self.mode == "session":  # One look-up serves the whole session, so its hits are stable too.
            return "\n".join(filter(None, (entry.brief_text, entry.hits_text))), ""
        return entry.brief_text, entry.hits_text

    def _new(
        self, run: Run, messages: Sequence[BaseMessage], after_run: bool
    ) -> tuple[write.Batch | None, int | None, list[str]]:
        question = last_user_index(messages)
        with self.use_cases.db.read() as tx:
            head = scopes.find(tx, run.scope)
            session = scopes.find_session(tx, head.id, run.session) if head else None
            binds = self.captures or not run.nested
            if binds and not (session and session.thread):
                scopes.refuse_if_bound(tx, run.session)
            ids = [message.id for message in messages[-_LOOK_BACK:] if message.id]
            ids += [] if question is None else [messages[question].id or ""]
            stored = records.captured(tx, head.id, run.session, ids) if head and session else []
            injections = logs.latest_injections(tx, head.id, run.session, 4) if head and after_run else []
        known = {row.message_id: row.source for row in stored}
        # Only the thread's end is read, so a turn costs the same however long the thread is.
        tail = range(max(len(messages) - _LOOK_BACK, 0), len(messages))
        start = max((index + 1 for index in tail if messages[index].id in known), default=0) if run.checkpointed else 0
        fresh = [messages[question]] if question is not None and question < start else []  # It may have been edited.
        said = []
        for message in [*fresh, *messages[start:]] if self.captures else ():
            if one := read_leniently(message, self.use_cases.policy):
                if one.source == "user":
                    is_users = known[one.id] == "user" if one.id in known else run.is_users(message)
                    one.source = "user" if is_users else "assistant"
                said.append(one)
        asked = None if question is None else messages[question].id
        seen = next((each for each in injections if each.message_id == asked or self.mode == "session"), None)
        replies = [m for m in messages[(question or 0) :] if isinstance(m, AIMessage) and m.id not in known]
        answers = [name for m in replies for name in (m.id, *(call["id"] for call in m.tool_calls)) if name]
        ready = session is not None and (session.thread or not binds)
        if after_run and session is None and not self.captures:
            return None, None, []
        if ready and not (seen and answers) and not _differs(said, stored):
            return None, None, []
        batch = run.batch(said, binds=binds)
        return batch, seen.seq if seen else None, answers


def _differs(said: Sequence[IncomingMessage], stored: Sequence[records.Captured]) -> bool:
    digests = {row.message_id: row.digest for row in stored}
    return any(digests.get(one.id) != one.digest for one in said)
