"""The manual's code runs, the output that it shows is real, its links work, and the notebooks are fit to ship.

In a page, `<!-- not run -->` marks a Python block that needs a server or the reader's own objects.
`<!-- output -->` marks the text that the Python block before it prints.
"""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest
from helpers import python
from markdown_it import MarkdownIt
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# What the pages leave to the reader.
PRELUDE = """
import json
from langmem_plus.testing import ScriptedModel
def reply(request):
    is_extraction = any("facts" in message.text for message in request)
    return json.dumps({"facts": [], "summary": "A chat."}) if is_extraction else "OK."
model = ScriptedModel(reply)
tools = []
"""
BLOCK = re.compile(r"(?:<!-- (?P<mark>not run|output) -->\n)?```(?P<language>\w+)\n(?P<text>.*?)```", re.DOTALL)
END_OF_BLOCK = "-- end of block --\n"
TIME = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?")
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
LOCAL_PATH = re.compile(r"/(tmp|home|Users|root|work|var|opt|usr)/|site-packages|\b[A-Z]:\\\\")


def steps_of(page):
    """A page's Python blocks, and by a block's number the output that the page shows for it."""
    code, shown = [], {}
    for block in BLOCK.finditer(page.read_text()):
        if block["mark"] == "output":
            shown[len(code) - 1] = block["text"]
        elif block["language"] == "python" and block["mark"] is None:
            code.append(block["text"])
    return code, shown


def same_on_every_run(output):
    return ID.sub("ID", TIME.sub("TIME", output)).strip()


@pytest.mark.parametrize("page", [page for page in PAGES if steps_of(page)[0]], ids=lambda page: page.name)
def test_the_code_on_a_page_runs_and_prints_what_is_shown(page, tmp_path, minilm):
    code, shown = steps_of(page)
    done = python(PRELUDE + f"print({END_OF_BLOCK!r}, end='')\n".join(code), cwd=tmp_path)
    assert done.stderr == ""
    printed = done.stdout.split(END_OF_BLOCK)
    for number, text in shown.items():
        assert same_on_every_run(printed[number]) == same_on_every_run(text)


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "docs" / "tutorial.md"], ids=lambda page: page.name)
def test_a_newcomer_is_shown_only_checked_output(page):
    marks = {block["mark"] for block in BLOCK.finditer(page.read_text()) if block["language"] == "text"}
    assert marks == {"output"}


def links_in(markdown):
    for token in MarkdownIt("commonmark").enable("table").parse(markdown):
        for child in token.children or ():
            if target := child.attrs.get("href") or child.attrs.get("src"):
                yield urlsplit(target)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens = MarkdownIt().parse(page.read_text())
    headings = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    counts = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def markdown_of(path):
    if path.suffix == ".md":
        return path.read_text()
    cells = nbformat.read(path, as_version=4).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    broken = []
    for link in links_in(markdown_of(page)):
        if link.scheme:
            continue
        target = page.parent / link.path if link.path else page
        if not target.exists() or (link.fragment and link.fragment not in anchors_of(target)):
            broken.append(link.geturl())
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.path for link in links_in((ROOT / "README.md").read_text())}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_changelog_begins_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.findall(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == version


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


def check_outputs(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("<table" in output.get("data", {}).get("text/html", "") for output in outputs) >= 3
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    for output in outputs:
        text = {kind: value for kind, value in output.get("data", output).items() if kind != "image/png"}
        assert not LOCAL_PATH.search(json.dumps(text))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_ships_with_clean_outputs_of_one_whole_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    check_outputs(notebook)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_tables(path, tmp_path, minilm):
    notebook = nbformat.read(path, as_version=4)
    shutil.copy(path.with_name("sample-chats.jsonl"), tmp_path)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    check_outputs(notebook)
