"""`SKILL.md` files: approved lessons written out for review, and such files read back as procedures."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from ..._core.errors import InputError
from ..._core.rows import RecordRow
from ..._core.terms import terms
from ..._core.text import digest
from .lesson import Lesson, if_read

FILE_NAME = "SKILL.md"
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_NAME_CHARS = 48
_ID_CHARS = 8
_FRAME_TERMS = frozenset(terms("please use used skill request requests like user asks fails"))  # They tell nothing.
_LEAST_SHARE = 0.3
_LEAST_SHARED = 2


class Skill(NamedTuple):
    name: str
    description: str
    text: str
    lesson: Lesson  # The failure that it is for, if its metadata names one.

    @property
    def label(self) -> str:
        return f"the application's procedure {self.name}"

    def relevance(self, request: str) -> float:
        """The share of the request's words, or of the description's if that is shorter, that the two have in common."""
        asked = set(terms(request)) - _FRAME_TERMS
        described = set(terms(f"{self.name} {self.description}")) - _FRAME_TERMS
        shared, fewest = asked & described, max(min(len(asked), len(described)), 1)
        # One word, such as "run", is shared by chance, unless it is in the skill's name.
        if len(shared) < min(_LEAST_SHARED, fewest) and shared.isdisjoint(terms(self.name)):
            return 0.0
        return len(shared) / fewest


def relevant(skills: Sequence[Skill], request: str) -> list[Skill]:
    """Those that bear on the request, the best first."""
    scored = [(skill.relevance(request), skill) for skill in skills]
    return [skill for score, skill in sorted(scored, key=lambda pair: -pair[0]) if score >= _LEAST_SHARE]


def parse(path: Path, content: str) -> Skill | None:
    """None for any other Markdown file, and for one that does not describe when it applies."""
    parts = _FRONT_MATTER.match(content) if path.name == FILE_NAME else None
    if parts is None:
        return None
    try:
        header = yaml.safe_load(parts[1])
    except yaml.YAMLError as error:
        raise InputError(f"The front matter of {path} is not valid YAML. Mend or quote it: {error}") from error
    if not isinstance(header, dict) or not header.get("description"):
        return None
    metadata = header["metadata"] if isinstance(header.get("metadata"), dict) else {}
    tool, error_text, command = (str(metadata.get(key) or "") for key in ("tool", "error", "command"))
    return Skill(
        name=str(header.get("name") or path.parent.name),
        description=str(header["description"]),
        text=parts[2].strip(),
        lesson=Lesson(tool=tool, error=error_text, command=command),
    )


def write(folder: Path, rows: Sequence[RecordRow]) -> list[Path]:
    """A folder with a file for each lesson. A file that is there already may have been edited, and is left alone."""
    paths = []
    for row in rows:
        lesson = Lesson.of(row)
        words = re.sub(r"[^a-z0-9]+", "-", lesson.tool.lower())[:_NAME_CHARS].strip("-")
        name = f"{words or 'lesson'}-{digest(row.id)[:_ID_CHARS]}"
        path = folder / name / FILE_NAME
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.write_text(_content(name, row, lesson), "utf-8")
        except OSError as error:
            raise InputError(f"Can't write {path}: {error}. Name a folder that can be written to.") from error
        paths.append(path)
    return paths


def _content(name: str, row: RecordRow, lesson: Lesson) -> str:
    occasions = []
    if cue := if_read(row.matters, row):
        occasions.append(f"for requests like {json.dumps(cue, ensure_ascii=False)}")
    occasions.append(f"when {lesson.tool} fails" if lesson.error else f"with {lesson.tool}")
    metadata = {"tool": lesson.tool, "error": lesson.error, "command": if_read(lesson.command, row)}
    header = {
        "name": name,
        "description": f"Use {', or '.join(occasions)}.",
        "metadata": {key: value for key, value in metadata.items() if value},
    }
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=120)}---\n\n{row.text}\n"
