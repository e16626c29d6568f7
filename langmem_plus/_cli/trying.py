"""Commands for seeing memory at work."""

import uuid
from contextlib import suppress
from typing import Annotated, Any

import typer

from .._core.errors import LangMemError, ModelError
from .opening import App, Labels, Location, memory_at, required
from .output import say


def inspect(
    *,
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Browse and correct a memory in a local web page."""
    import webbrowser

    from .._inspector.server import Inspector

    with memory_at(memory, app) as opened, Inspector(opened, port, tuple(scope or ())) as server:
        print(f"Inspecting at {server.url}\nPress Ctrl-C to stop.", flush=True)
        if browser:
            webbrowser.open(server.url)
        with suppress(KeyboardInterrupt):
            server.serve_forever()


def demo() -> None:
    """Watch an agent remember, take a correction and forget. Needs no API key."""
    from .demo import run

    run()


def chat(
    *,
    model: Annotated[
        str, typer.Option(help="provider:name. It answers, and it also extracts facts.", show_default=False)
    ],
    memory: Location = None,
    app: App = None,
    scope: Labels = None,
    thread: Annotated[str | None, typer.Option(help="Go on with this thread, instead of a new one.")] = None,
) -> None:
    """Talk to a real model that has this memory. End with Ctrl-D."""
    from langchain.agents import create_agent

    from .._models.chat import resolve

    labels = tuple(required(scope))
    chat_model = resolve(model)
    thread = thread or str(uuid.uuid4())
    with memory_at(memory, app, create=True, worker=True, model=chat_model) as opened:
        agent = create_agent(
            chat_model,
            opened.tools(scope=labels),
            middleware=[opened.middleware(scope=labels)],
            checkpointer=opened.checkpointer,
        )
        say(f"Thread {thread}", "dim", stderr=True)
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                if text := input("you> ").strip():
                    say(_answer(agent, thread, text), "cyan")
        opened.flush()


def _answer(agent: Any, thread: str, text: str) -> str:
    from .._models.embedder import describe

    try:
        state = agent.invoke({"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": thread}})
    except LangMemError:
        raise
    except Exception as error:
        raise ModelError(f"The chat model failed: {describe(error, [])}") from error
    return str(state["messages"][-1].text)


COMMANDS = (inspect, demo, chat)
