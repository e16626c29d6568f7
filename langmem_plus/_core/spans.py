"""OpenTelemetry spans. Unless the application has set up an SDK, they cost little and go nowhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace

from .labels import Labels

_PREFIX = "langmem_plus."
_tracer = trace.get_tracer("langmem_plus")


class Span:
    def __init__(self, span: trace.Span, *, with_text: bool) -> None:
        self._span = span
        self._with_text = with_text

    def count(self, **figures: int) -> None:
        self._span.set_attributes({_PREFIX + name: figure for name, figure in figures.items()})

    def quote(self, **texts: str) -> None:
        """Users' text, which is left out unless `Policy.trace_text` asks for it."""
        if self._with_text:
            self._span.set_attributes({_PREFIX + name: text for name, text in texts.items()})


@contextmanager
def traced(name: str, scope: Labels = (), session: str | None = None, *, with_text: bool = False) -> Iterator[Span]:
    """Of an error only the class is kept, since a provider's message may quote a user."""
    with _tracer.start_as_current_span(_PREFIX + name, record_exception=False, set_status_on_exception=False) as span:
        if scope:
            span.set_attribute(_PREFIX + "scope", scope)
        if session is not None:
            span.set_attribute(_PREFIX + "session", session)
        try:
            yield Span(span, with_text=with_text)
        except Exception as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
            raise
