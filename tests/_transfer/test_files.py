"""Encodings and forms of JSON, as people's files have them."""

import gzip
import json
import random
import zipfile

import pytest
from helpers import texts, user

from langmem_plus import InputError
from langmem_plus._transfer import decoding, files, json_reader
from langmem_plus._transfer.json_reader import json_values

ONE, TWO = json.dumps(user("One.")), json.dumps(user("Two."))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_ITEM_CHARS", 200_000)
    monkeypatch.setattr(decoding, "_CHUNK_CHARS", 10_000)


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


@pytest.mark.parametrize(
    "content",
    [
        "text\nМосква\n".encode("cp1251"),
        "text\n서울에 살아요\n".encode("cp949"),
        "text\nCafé\n".encode() + b"Z\xfcrich\n",
        "text\nIt’s\n".encode() + b"Z\xfcrich\n",
    ],
)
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
        f"[{ONE[:-1]},\n}}, {TWO}]",
        f"[{ONE}\n{TWO}]",
        f"[\n{ONE}\n]\n{TWO}",
        f"[{ONE}]\n[{TWO}]\n",
        f"[{ONE}, {TWO}]\x1a",
        f"{ONE},\n{TWO},\n",
        f"\x1e{ONE}\n\x1e{TWO}\n",
        json.dumps([user("One."), user("Two.", score=float("nan"))]),
        json.dumps([user("One."), user("Two.", id=10**30)]),
    ],
    ids=[
        "last comma",
        "in an object",
        "no comma",
        "appended",
        "lists",
        "DOS",
        "commas",
        "sequence",
        "NaN",
        "long number",
    ],
)
def test_loose_json_gives_each_message_once(ada, saved, content):
    imported = ada.import_chats(saved(content))
    assert imported.read == 2
    assert texts(ada.episodes()) == ["One.", "Two."]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("a\tb", "a\tb"),
        (r"Cut \ud83d\u0041", "Cut \ufffdA"),
        (r"\ude00 cut \ud83d", "\ufffd cut \ufffd"),
        (r"\ud83d\ude00 is \\ud83d", r"😀 is \ud83d"),
    ],
)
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
        ([ONE, TWO, TWO[:-4]], "line 3: the file ends inside"),
        ([ONE, "]", TWO], "line 2 is not valid JSON"),
        (["", "role,content"], "line 2 is not valid JSON"),
    ],
)
def test_an_error_names_its_line(ada, saved, lines, line_end, problem):
    with pytest.raises(InputError, match=problem):
        ada.import_chats(saved(line_end.join(lines)))


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    ("method", "start", "filler"),
    [
        ("import_chats", '[{"role": "user", "content": "', "a"),
        ("import_chats", "[[", "0,"),
        ("import_chats", '{"conversations": [{"title": "', "z"),
        ("import_chats", '{"id": 1, "messages": [', '"hi",'),
        ("import_chats", "", " "),
        ("import_facts", "text\n", "a"),
    ],
)
def test_one_huge_line_is_refused_before_its_end_is_read(ada, tmp_path, low_limit, method, start, filler, zipped):
    content = (start + filler * 2_000_000).encode() + b"\x81"  # Reading this far would be another error.
    path = tmp_path / "packed"
    if zipped:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("file", content)
    else:
        path.write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match="limit of 200,000 characters"):
        getattr(ada, method)(path)


def test_an_export_on_one_line_may_be_far_longer_than_the_limit(ada, saved, low_limit):
    export = [{"id": n, "messages": [user("Hi.")], "title": "x" * 50_000} for n in range(40)]
    assert ada.import_chats(saved(gzip.compress(json.dumps(export).encode()))).added == 40


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("key", ["conversations", "data"])
def test_a_wrapped_list_may_be_far_longer_than_the_limit(ada, saved, low_limit, key, indent):
    chats = [{"id": n, "messages": [user(f"Note {n}.")], "title": "x" * 50_000} for n in range(12)]
    ada.import_chats(saved(json.dumps({"tags": ["a"], key: chats, "more": {"pages": [1]}}, indent=indent)))
    assert texts(ada.episodes()) == [f"Note {n}." for n in range(12)]


def test_mem0_s_results_may_be_far_longer_than_the_limit(ada, saved, low_limit):
    results = [{"memory": f"Has locker {n}.", "hash": "x" * 50_000} for n in range(12)]
    assert ada.import_facts(saved(json.dumps({"results": results}))).read == 12


def test_a_fault_in_a_file_too_long_to_hold_names_its_line(ada, saved, low_limit):
    long = json.dumps(user("Hi.", title="x" * 50_000))
    with pytest.raises(InputError, match="line 12 is not valid JSON"):
        ada.import_chats(saved("[\n" + f"{long},\n" * 10 + '{"role": }]'))


@pytest.mark.parametrize("form", ["{}", "[{},]"])
def test_a_file_too_long_to_hold_may_be_loose_too(ada, saved, low_limit, form):
    lines = [json.dumps(user(f"NaN }}{{ {n},]", score=float("nan"), title="x" * 5000)) for n in range(60)]
    ada.import_chats(saved(form.format("\n".join(lines))))
    assert texts(ada.episodes()) == [f"NaN }}{{ {n},]" for n in range(60)]


def test_a_value_of_very_many_tiny_parts_is_refused(ada, saved, low_limit, monkeypatch):
    monkeypatch.setattr(json_reader, "_MAX_ITEM_PARTS", 1000)
    with pytest.raises(InputError, match="limit of 1,000 keys and values"):
        ada.import_chats(saved("[[" + "{}," * 50_000))


def test_endless_nesting_is_refused(ada, saved):
    with pytest.raises(InputError, match="too deep"):
        ada.import_chats(saved("[" * 200_000))


def test_a_damaged_gzip_is_refused(ada, saved):
    with pytest.raises(InputError, match="Can't read"):
        ada.import_chats(saved(gzip.compress(ONE.encode())[:10] + b"\xff" * 40))


@pytest.mark.parametrize("seed", range(20))
def test_where_the_pieces_end_makes_no_difference(saved, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(decoding, "_CHUNK_CHARS", chance.randint(4, 40))
    samples = [True, None, -12345.678e-30, 10**30, 'é東😀"\\', "}{ NaN,]", {"a": [1, {"b": "😀" * 30}]}]
    values = [{"a:": {}, "b:": sample} for sample in chance.choices(samples, k=30)]
    lines = [json.dumps(value, ensure_ascii=chance.random() < 0.5) + ",\r\n" for value in values]
    path = saved("".join(["[\r\n", *lines, "]"]).encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
    with files.open_text(path) as text:
        assert list(json_values(text)) == list(enumerate(values, 2))
    with files.open_text(path) as text:
        assert list(files.lines(text)) == ["[\r\n", *lines, "]"]


@pytest.mark.parametrize("beside", [[], ["report.html"]])
def test_a_zip_within_a_zip_is_named(ada, tmp_path, beside):
    inner, outer = tmp_path / "inner.zip", tmp_path / "outer.zip"
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("conversations.json", ONE)
    with zipfile.ZipFile(outer, "w") as archive:
        archive.write(inner, "activity/chats.zip")
        for name in beside:
            archive.writestr(name, "")
    with pytest.raises(InputError, match=r"further zips, such as activity/chats\.zip"):
        ada.import_chats(outer)
