"""Encodings and forms of JSON, as people's files have them."""

import json

import pytest
from helpers import texts, user

from langmem_plus import InputError

ONE, TWO = json.dumps(user("One.")), json.dumps(user("Two."))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


# Each of these is misread in some encoding when the choice goes by how natural the text looks.
@pytest.mark.parametrize("text", ["é", "£5", "“Hi” – it’s €5", "½ × ¾ ± ©®™ §¶", "São João"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_a_short_file_is_read_in_its_encoding(ada, saved, text, encoding):
    ada.import_facts(saved(f"text\n{text}\n".encode(encoding)))
    assert texts(ada.facts()) == [text]


def test_big_endian_utf_16(ada, saved):
    ada.import_chats(saved(f"\ufeff[{ONE}]".encode("utf-16-be")))
    assert texts(ada.episodes()) == ["One."]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_counts_however_late_it_comes(ada, saved, encoding):
    ada.import_facts(saved(("text\n" + "\n" * 100_000 + "Café\n").encode(encoding)))
    assert texts(ada.facts()) == ["Café"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark(ada, saved, encoding):
    ada.import_facts(saved("text\nCafé\n".encode(encoding)))
    assert texts(ada.facts()) == ["Café"]


@pytest.mark.parametrize("content", ["text\nМосква\n".encode("cp1251"), "text\nCafé\n".encode() + b"Z\xfcrich\n"])
def test_another_code_page_or_a_mixture_is_refused_and_not_garbled(ada, saved, content):
    with pytest.raises(InputError, match="encoding is unclear"):
        ada.import_facts(saved(content))


def test_bytes_of_no_known_encoding_are_refused_with_their_line(ada, saved):
    with pytest.raises(InputError, match="line 3 is not UTF-8"):
        ada.import_facts(saved("text\nTea\n東京、大阪\n".encode("shift_jis")))


@pytest.mark.parametrize(
    "content",
    [
        f"[{ONE},\n{TWO},\n]",
        f"[{ONE}\n{TWO}]",
        f"[\n{ONE}\n]\n{TWO}",
        f"[{ONE}]\n[{TWO}]\n",
        f"[{ONE}, {TWO}]\x1a",
        f"{ONE},\n{TWO},\n",
        f"\x1e{ONE}\n\x1e{TWO}\n",
        json.dumps([user("One."), user("Two.", score=float("nan"))]),
        json.dumps([user("One."), user("Two.", id=10**30)]),
    ],
    ids=["last comma", "no comma", "appended", "lists", "DOS", "commas", "sequence", "NaN", "long number"],
)
def test_loose_json_gives_each_message_once(ada, saved, content):
    imported = ada.import_chats(saved(content))
    assert imported.read == 2
    assert texts(ada.episodes()) == ["One.", "Two."]


@pytest.mark.parametrize(("written", "read"), [("a\tb", "a\tb"), ("Cut \\ud83d\\u0041", "Cut \ufffdA")])
def test_a_raw_tab_or_half_an_emoji_keeps_the_text_around_it(ada, saved, written, read):
    ada.import_chats(saved(f'[{{"role": "user", "content": "{written}"}}]'))
    assert texts(ada.episodes()) == [read]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (["[", f"{ONE},", "{", '"role": "user"', "}]"], "line 3: a message has no 'content'"),
        (["[", f"{ONE},", '{"role": }', "]"], "line 3 is not valid JSON"),
        (["[", f"{ONE},", TWO], "line 3: the file ends inside a list"),
        ([ONE, "", '{"role": "user"}'], "line 3: a message has no 'content'"),
        ([ONE, "", "{'role': 'user'}"], "line 3 is not valid JSON"),
    ],
)
def test_an_error_names_its_line(ada, saved, lines, line_end, problem):
    with pytest.raises(InputError, match=problem):
        ada.import_chats(saved(line_end.join(lines)))
