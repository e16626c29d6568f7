"""Commands for seeing memory at work."""

import uuid
from contextlib import suppress
from typing import Annotated

import typer

from .._core.errors import LangMemError, ModelError
from .opening import App, Labels, Location, memory_at, scope_in
from .output import say


def inspect(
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
    from .._models.embedder import describe

    llm = resolve(model)
    with memory_at(memory, app, create=True, worker=True, model=llm) as opened:
        labels, name = scope_in(opened, scope, must_exist=False).labels, thread or str(uuid.uuid4())
        middleware = [opened.middleware(scope=labels)]
        agent = create_agent(llm, opened.tools(scope=labels), middleware=middleware, checkpointer=opened.checkpointer)
        say(f"Thread {name}", "dim", stderr=True)
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                if not (text := input("you> ").strip()):
                    continue
                try:
                    state = agent.invoke(
                        {"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": name}}
                    )
                except LangMemError:
                    raise
                except Exception as error:
                    raise ModelError(f"The chat model failed: {describe(error, [])}") from error
                say(state["messages"][-1].text, "cyan")
        opened.flush()


COMMANDS = (inspect, demo, chat)
