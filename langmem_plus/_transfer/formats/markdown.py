"""Notes in Markdown, such as MEMORY.md or AGENTS.md: a fact for each list item, paragraph and row of a table.

A fact begins with what it stands under, since "push to main" means something else beneath the heading "Never".
"""

import re
from collections.abc import Iterator, Sequence
from itertools import starmap

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from ..._core.attributes import is_negated
from ..._core.errors import InputError
from ..files import Text
from .common import FactRow, Skipped

_MAX_CHARS = 2_000_000  # Unlike the other formats, it is parsed whole.
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n[\w-]+:.*?\n---[ \t]*(?=\r?\n|\Z)", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_BOLD_LABEL = re.compile(r"(\*\*|__)[^*_]+\1")
_NOT_A_NOTE = "front matter or comment"
_EMPTY_HEADING = "heading with nothing under it"
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")
_INTRODUCED = (*_LISTS, *_CODE, "table", "blockquote")


def rows(text: Text, skipped: Skipped) -> Iterator[FactRow]:
    source = _without_front_matter(_whole(text), skipped)
    tree = Node(MarkdownIt("commonmark").enable("table").parse(source))
    skipped[_NOT_A_NOTE] += sum(map(_is_inline_comment, tree.walk()))
    skipped[_EMPTY_HEADING] += sum(starmap(_is_empty_heading, _with_following(tree.children)))
    for headings, section in _sections(tree.children):
        yield from _notes(section, headings, skipped)


def _whole(text: Text) -> str:
    source = ""
    for piece in text:
        source += piece
        if len(source) > _MAX_CHARS:
            raise InputError(f"a Markdown file is longer than the limit of {_MAX_CHARS:,} characters. Split it.")
    return source


def _without_front_matter(source: str, skipped: Skipped) -> str:
    match = _FRONT_MATTER.match(source)
    if match is None:
        return source
    skipped[_NOT_A_NOTE] += 1
    return "\n" * match[0].count("\n") + source[match.end() :]  # The lines keep their numbers.


def _sections(blocks: Sequence[Node]) -> Iterator[tuple[list[str], list[Node]]]:
    """Each run of blocks, with the headings above it. The file's title says nothing of one note, and is left out."""
    title = _title(blocks)
    headings: dict[str, str] = {}  # By tag. "h1" sorts before "h2".
    section: list[Node] = []
    for block in blocks:
        if block.type != "heading":
            section.append(block)
            continue
        yield list(headings.values()), section
        section = []
        headings = {tag: heading for tag, heading in headings.items() if tag < block.tag}
        if block is not title:
            headings[block.tag] = _words(block)
    yield list(headings.values()), section


def _title(blocks: Sequence[Node]) -> Node | None:
    """The only top heading, if it opens the file and forbids nothing."""
    top_headings = [block for block in blocks if block.tag == "h1"]
    first = next((block for block in blocks if block.type != "html_block"), None)
    if first is None or top_headings != [first] or is_negated(_words(first)):
        return None
    return first


def _with_following(blocks: Sequence[Node]) -> Iterator[tuple[Node, Node | None]]:
    return zip(blocks, [*blocks[1:], None], strict=False)


def _is_empty_heading(block: Node, following: Node | None) -> bool:
    if block.type != "heading":
        return False
    return following is None or (following.type == "heading" and following.tag <= block.tag)


def _notes(blocks: Sequence[Node], above: list[str], skipped: Skipped) -> Iterator[FactRow]:
    introduction: list[str] = []
    for block, following in _with_following(blocks):
        if _introduces(block, following):
            introduction = [_words(block)]
        else:
            yield from _notes_of(block, above + introduction, skipped)
            introduction = []


def _introduces(block: Node, following: Node | None) -> bool:
    if block.type != "paragraph" or following is None or following.type not in _INTRODUCED:
        return False
    is_item_s_own_text = block.parent is not None and block.parent.type == "list_item"
    words = _words(block)
    return is_item_s_own_text or words.rstrip("*_").endswith(":") or _BOLD_LABEL.fullmatch(words) is not None


def _notes_of(block: Node, above: list[str], skipped: Skipped) -> Iterator[FactRow]:
    if block.type == "table":
        yield from _table_rows(block, above)
    elif block.type in ("paragraph", "heading"):
        yield from _note(block, above, _words(block))
    elif block.type in _CODE:
        yield from _note(block, above, block.content)
    elif block.type == "html_block":
        html, comments = _COMMENT.subn("", block.content)
        skipped[_NOT_A_NOTE] += comments
        yield from _note(block, above, html)
    else:
        yield from _notes(block.children, above, skipped)


def _table_rows(table: Node, above: list[str]) -> Iterator[FactRow]:
    header, *body = (row for part in table.children for row in part.children)
    for row in body:
        cells = zip(map(_words, header.children), map(_words, row.children), strict=False)
        yield from _note(row, above, "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell))


def _note(block: Node, above: list[str], text: str) -> Iterator[FactRow]:
    if text.strip():
        context = [part.removesuffix(":") for part in above if part]
        line = block.map[0] + 1 if block.map else 1
        yield FactRow(line, {"text": ": ".join([*context, text.strip()])})


def _words(block: Node) -> str:
    """A paragraph, heading or cell as it is written, on one line."""
    written = "".join(inline.content for inline in block.children)
    for comment in filter(_is_inline_comment, block.walk()):
        written = written.replace(comment.content, "")
    return " ".join(line.strip() for line in written.split("\n"))


def _is_inline_comment(node: Node) -> bool:
    return node.type == "html_inline" and node.content.startswith("<!--")
