"""`langmem-plus demo`: a real graph and a real memory. Only the chat model's replies are scripted."""

import tempfile
from contextlib import suppress
from pathlib import Path

from langchain.agents import create_agent
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from .._core.blocks import recalled_blocks
from .._core.errors import ModelError
from .._memory import Memory
from .._models.embedder import Embedder
from ..testing import ScriptedModel

_out = Console(highlight=False)


def run() -> None:
    _out.print(
        "The chat model here is scripted, and only ever says 'OK.'\n"
        "Everything shown about memory is computed, in a temporary folder.",
        style="dim",
    )
    # A turn would not wait out a slow download. If it fails, the first turn says so, and keywords serve.
    with suppress(ModelError):
        Embedder("local", timeout=0).wait_for_model()
    with tempfile.TemporaryDirectory(prefix="langmem_plus-") as folder:
        _out.rule("Monday's thread", align="left")
        with Memory(folder) as memory:
            _say(memory, "monday", "Hi, I'm Ada. I live in Lisbon, and please keep your answers short.")
            _say(memory, "monday", "I'm vegetarian and allergic to peanuts. I love jazz.")

        _out.rule("Tuesday: the memory is reopened, and a new thread begins", align="left")
        with Memory(folder) as memory:
            _show(_say(memory, "tuesday", "Can you plan my dinner?"))
            _out.rule("Why it was told that", align="left")
            ada = memory.scope("ada")
            for hit in ada.context("Can you plan my dinner?", session="tuesday").hits:
                _out.print(Text(str(ada.why(hit.record.id))))
                _out.print(f"  gate {hit.parts['gate']:.2f}, needed {memory.policy.gate:.2f}", style="dim")
            _correct(memory)
            _erase(memory)


def _correct(memory: Memory) -> None:
    _out.rule("Wednesday: a correction", align="left")
    _say(memory, "wednesday", "Actually, I moved to Porto.")
    ada = memory.scope("ada")
    for fact in ada.facts(attribute="location"):
        for version in ada.history(fact.id):
            _out.print(Text(f"  {version.state:<10} {version.text}", "cyan"))


def _erase(memory: Memory) -> None:
    def count() -> int:
        return sum(path.read_bytes().count(b"peanuts") for path in Path(memory.location).rglob("*") if path.is_file())

    _out.rule("Thursday: Ada asks to be forgotten", align="left")
    _out.print(f"'peanuts' occurs {count()} times in the memory's files.")
    receipt = memory.scope("ada").erase()
    _out.print("erase() removed", ", ".join(f"{number} {name}" for name, number in receipt.removed.items()))
    _out.print(f"'peanuts' now occurs {count()} times.")


def _say(memory: Memory, thread: str, text: str) -> list[str]:
    """Run one turn, and return what memory added to the model's request."""
    model = ScriptedModel("OK.")
    agent = create_agent(model, middleware=[memory.middleware()], checkpointer=memory.checkpointer)
    agent.invoke(
        {"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": thread, "user_id": "ada"}}
    )
    _out.print(Text.assemble(("Ada: ", "bold"), text))
    return recalled_blocks(model.last_prompt)


def _show(blocks: list[str]) -> None:
    _out.print("The model was also given:" if blocks else "The model was given nothing from memory.", style="dim")
    for block in blocks:
        _out.print(Padding(Text(block, "cyan"), (0, 2), expand=False))
