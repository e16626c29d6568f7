import gzip
import json
import zipfile
from datetime import UTC, datetime

import pytest
from helpers import assistant, calls, extracting, say, texts, user, values
from langchain_core.messages import ToolMessage
from langgraph.store.memory import InMemoryStore
from populated import everything, lived_in

from langmem_plus import InputError

MARCH = datetime(2024, 3, 1, 10, tzinfo=UTC)
CHAT = [user("I live in Zürich.", timestamp="2024-03-01T10:00:00Z"), assistant("Noted.", timestamp=1709287260)]


def test_an_export_restores_whole_and_twice_changes_nothing(memory, ada, fresh):
    answer = lived_in(memory)
    lines = json.loads(json.dumps(ada.export()))
    with fresh() as other:
        say(other.scope("bob"), "Shifts the order of capture.")
        assert [other.restore(lines).added > 0 for _ in range(2)] == [True, False]
        assert everything(other) == everything(memory)
        assert other.scope("ada").replay(answer) == ada.replay(answer)
        say(other.scope("ada"), "I live in Oslo.")
        assert values(other.scope("ada"), attribute="location") == ["Oslo"]


def test_an_export_restores_after_an_erasure(memory, ada):
    lived_in(memory)
    before, lines = everything(memory), ada.export()
    ada.erase()
    memory.restore(lines)
    assert everything(memory) == before


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: lines[:-2] + lines[-1:], "added or lost"),
        (lambda lines: [lines[0] | {"version": 99}, *lines[1:]], "Upgrade"),
        (lambda lines: [*lines[:3], lines[3] | {"kind": "rumour"}, *lines[4:]], "line 4: kind"),
        (lambda lines: [line | {"importance": float("nan")} for line in lines], "line 2: importance: .* finite"),
    ],
)
def test_a_damaged_export_changes_nothing(memory, ada, fresh, damage, problem):
    lived_in(memory)
    with fresh() as other:
        with pytest.raises(InputError, match=problem):
            other.restore(damage(ada.export()))
        assert other.scopes() == []
        assert list(other.checkpointer.list(None)) == []


def test_successful_sessions_export_for_fine_tuning(ada):
    for session, status in (("good", "success"), ("bad", "error")):
        result = ToolMessage("Seat 4.", tool_call_id="c", status=status)
        ada.record(
            [user("Book it."), calls("book", "c", city="Oslo"), result, assistant("Done."), user("Bye.")],
            session=session,
        )
    [chat] = ada.export("chat")
    assert [message["role"] for message in chat["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert chat["messages"][1]["tool_calls"][0]["function"] == {"name": "book", "arguments": '{"city": "Oslo"}'}


def lines_of(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CHAT).encode(),
        json.dumps({"messages": CHAT}, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([{"id": "c1", "messages": CHAT}], ensure_ascii=False).encode("utf-16"),
        f"\n{lines_of(CHAT)}\n".encode("cp1252"),
        gzip.compress(lines_of([{"messages": CHAT}]).encode(), mtime=0),
        lines_of([CHAT, CHAT]).encode(),
    ],
    ids=range(6),
)
def test_a_chat_log_in_any_common_form(ada, tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    assert [ada.import_chats(tmp_path / "log").added for _ in range(2)] == [2, 0]
    assert [(each.text, each.at.minute) for each in ada.episodes()] == [("I live in Zürich.", 0), ("Noted.", 1)]
    assert [(fact.value, fact.at) for fact in ada.facts()] == [("Zürich", MARCH)]


def test_a_large_array_is_read_in_pieces_and_a_bad_line_is_named(memory, ada, tmp_path):
    path, good = tmp_path / "log.json", ",\n".join(json.dumps(user(f"Note {n} " + "x" * 300)) for n in range(700))
    path.write_text(f'[{good},\n{{"role": "user", "content": }}]')
    with pytest.raises(InputError, match=r"log\.json: line 701 is not valid JSON"):
        ada.import_chats(path)
    assert memory.scopes() == []
    path.write_text(f"[{good}]")
    assert ada.import_chats(path).added == 700


def test_other_names_for_times_and_sessions(ada):
    first = user("One.", createdAt=MARCH.isoformat(), sessionId="s", events=["opened"])
    ada.import_chats([first, user("Two.", date=f"{MARCH:%Y-%m-%d}", time=f"{MARCH:%H:%M}", sessionId="s")])
    assert [each.at for each in ada.episodes("s")] == [MARCH, MARCH]


def test_a_chatgpt_export_gives_the_branch_last_shown(ada, tmp_path):
    def node(id, parent, role, text):
        content = {"content_type": "text", "parts": [{"asset_pointer": "image"}, text]}
        return id, {
            "parent": parent,
            "message": {"id": id, "author": {"role": role}, "content": content, "create_time": MARCH.timestamp()},
        }

    nodes = [
        ("root", {"message": None}),
        node("b", "root", "user", "I live in Oslo."),
        node("c", "b", "assistant", "Nice."),
        node("a", "root", "user", "Edited away."),
    ]
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("user.json", "{}")
        archive.writestr("conversations.json", json.dumps([{"id": "c1", "current_node": "c", "mapping": dict(nodes)}]))
    ada.import_chats(tmp_path / "export.zip")
    assert [(each.text, each.at) for each in ada.episodes("c1")] == [("I live in Oslo.", MARCH), ("Nice.", MARCH)]


def test_an_import_calls_no_model_unless_asked(make):
    model = extracting()
    memory = make(model=model)
    memory.scope("ada").import_chats([{"messages": CHAT}])
    planned = memory.scope("bob").import_chats([{"messages": CHAT}], use_model=True, dry_run=True)
    memory.flush()
    assert model.requests == []
    assert values(memory.scope("ada")) == ["Zürich"]
    assert memory.scope("bob").episodes() == []
    memory.scope("bob").import_chats([{"messages": CHAT}], use_model=True)
    memory.flush()
    assert len(model.requests) == planned.model_calls == 1


@pytest.mark.parametrize(
    "content",
    [
        b'text,date,confidence\n"Likes tea, strong",2024-03-01 10:00,0.9\n',
        "My facts\r\n\r\n Text ;Date;Confidence;\r\nLikes tea, strong;1 March 2024 10:00;0,9;\r\n;;;\r\n".encode(
            "utf-8-sig"
        ),
        "fact\tconfidence\tat\nLikes tea, strong\t90%\t1709287200\n".encode("utf-16"),
    ],
    ids=range(3),
)
def test_facts_as_spreadsheets_save_them(ada, tmp_path, content):
    (tmp_path / "facts.csv").write_bytes(content)
    assert [ada.import_facts(tmp_path / "facts.csv").added for _ in range(2)] == [1, 0]
    assert [(fact.text, fact.at, fact.confidence) for fact in ada.facts()] == [("Likes tea, strong", MARCH, 0.9)]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("Tea,01/03/2024", "day or the month"),
        ("Tea,March", "not a date"),
        ("Tea, hot,2024-01-01", "more cells"),
        ('"Tea', "end of data"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(memory, ada, tmp_path, row, problem):
    (tmp_path / "facts.csv").write_text(f"text,at\nFine,2024-01-01\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{problem}"):
        ada.import_facts(tmp_path / "facts.csv")
    assert memory.scopes() == []


def test_one_clear_date_settles_the_order_for_the_file(ada, tmp_path):
    (tmp_path / "facts.csv").write_text("attribute,value,at\ncity,Rome,01/03/2024\ncity,Paris,31/01/2024\n")
    ada.import_facts(tmp_path / "facts.csv")
    assert [(fact.value, fact.at.month) for fact in ada.facts()] == [("Rome", 3)]


def test_langmem_s_memories_come_in_from_any_store(ada):
    store = InMemoryStore()
    store.put(("memories", "ada"), "1", {"kind": "Memory", "content": {"content": "Prefers dark mode."}})
    store.put(("memories", "bob"), "2", {"content": "Not hers."})
    assert [ada.import_store(store, ("memories", "ada")).added for _ in range(2)] == [1, 0]
    assert [(fact.text, fact.at) for fact in ada.facts()] == [
        ("Prefers dark mode.", store.get(("memories", "ada"), "1").updated_at)
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_whatsapp_needs_to_know_who_the_user_is(ada, tmp_path):
    from langchain_community.chat_loaders.whatsapp import WhatsAppChatLoader

    lines = ["[3/1/24, 10:00:00 AM] Ada L: I live in Oslo.", "[3/14/24, 10:01:00 AM] Tomas: I live in Rome."]
    (tmp_path / "chat.txt").write_text("\n".join(lines))
    loader = WhatsAppChatLoader(str(tmp_path / "chat.txt"))
    with pytest.raises(InputError, match="'Ada L', 'Tomas'"):
        ada.import_chats(loader)
    ada.import_chats(loader, user="Ada L")
    assert [each.speaker for each in ada.episodes()] == ["Ada L", "Tomas"]
    assert [(fact.entity, fact.text, fact.at) for fact in ada.facts()] == [("user", "User lives in Oslo.", MARCH)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_old_sql_chat_history(ada, tmp_path):
    from langchain_community.chat_message_histories import SQLChatMessageHistory

    history = SQLChatMessageHistory("old", connection=f"sqlite:///{tmp_path}/history.db")
    history.add_user_message("I live in Oslo.")
    history.add_ai_message("Noted.")
    ada.import_chats(history)
    history.engine.dispose()
    assert texts(ada.episodes("old")) == ["I live in Oslo.", "Noted."]
    assert values(ada) == ["Oslo"]
