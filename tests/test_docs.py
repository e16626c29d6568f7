import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from helpers import python
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What the pages leave to the reader.
PRELUDE = """
import json
from langmem_plus.testing import ScriptedModel
model = ScriptedModel(lambda request: json.dumps({"facts": [], "summary": "A chat."}))
tools = []
"""


def code_of(page):
    """A page's Python blocks, less those marked as needing a server or a package that the tests lack."""
    return "\n".join(re.findall(r"(?<!<!-- not run -->\n)```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, minilm):
    assert python(PRELUDE + code_of(page), cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_remembers(example, tmp_path, minilm):
    output = python(example.read_text(), cwd=tmp_path).stdout
    assert re.search(r"^- .*vegetarian", output, re.MULTILINE)


def test_the_demo_shows_what_was_injected_and_why(tmp_path, minilm):
    command = Path(sys.executable).with_name("langmem-plus")
    output = subprocess.run([command, "demo"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "scripted" in output
    assert "from the user] User is vegetarian." in output
    assert "in session 'monday'" in output
    assert re.search(r"superseded +User lives in Lisbon.\s+live +User lives in Porto", output)
    assert re.search(r"occurs [1-9]\d* times.*now occurs 0 times", output, re.DOTALL)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_tables(path, tmp_path, minilm):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("<table" in output.get("data", {}).get("text/html", "") for output in outputs) >= 3
