"""Other programs' chats, in the shapes that they write."""

import json
import zipfile
from datetime import UTC, datetime

import pytest
from helpers import assistant, calls, texts, user, values
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict

from langmem_plus import InputError

WHEN = datetime(2025, 3, 14, 9, 30, tzinfo=UTC)
PROGRAM_TEXT = "system prompt or other text of the program's"
ATTACHMENT = "image, audio or attached file"


def said(scope, session=None):
    return [(episode.source, episode.text) for episode in scope.episodes(session)]


def turn(role, *parts, **fields):
    return {"author": {"role": role}, "content": {"parts": list(parts)}, "create_time": WHEN.timestamp(), **fields}


def chatgpt(name, *turns):
    mapping = {f"{name}-1": {"parent": None, "message": None}}
    for n, message in enumerate(turns):
        mapping[f"{name}{n}"] = {"parent": f"{name}{n - 1}", "message": message | {"id": f"{name}{n}"}}
    return {"id": name, "mapping": mapping, "current_node": f"{name}{len(turns) - 1}"}


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("top", ["", "My export/"])
def test_a_split_chatgpt_export(ada, tmp_path, top, zipped):
    files = {
        f"{top}conversations-000.json": "\ufeff" + json.dumps([chatgpt("a", turn("user", "I live in Porto."))]),
        f"{top}conversations-001.json": json.dumps([chatgpt("b", turn("user", "Two."))], indent=1),
        f"{top}shared_conversations.json": '[{"id": "a"}]',
        f"{top}user.json": "{}",
        f"{top}.DS_Store": "\0",
        f"__MACOSX/{top}._conversations-000.json": "\0\5",
    }
    path = tmp_path / "export"
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(content, encoding="utf-8", newline="\r\n")
    imported = ada.import_chats(path)
    assert (imported.added, imported.skipped) == (2, {"other file in the zip or folder": 2})
    assert values(ada) == ["Porto"]
    assert ada.import_chats(path).added == 0


def test_a_fault_in_one_part_names_it_and_imports_none(memory, ada, tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/conversations-000.json").write_text(json.dumps([chatgpt("a", turn("user", "One."))]))
    (tmp_path / "export/conversations-001.json").write_text('[{"mapping": {"a": 1}}]')
    with pytest.raises(InputError, match=r"export: conversations-001\.json: line 1: this is not .* ChatGPT"):
        ada.import_chats(tmp_path / "export")
    assert memory.scopes() == []


def test_chatgpt_s_voice_is_kept_and_its_tools_are_counted(ada):
    spoken = {"content_type": "audio_transcription", "text": "I'm allergic to kiwi."}
    conversation = chatgpt(
        "a",
        turn("system", "You are ChatGPT."),
        turn("user", spoken, {"content_type": "audio_asset_pointer"}),
        turn("assistant", content={"content_type": "thoughts", "thoughts": []}),
        turn("assistant", "User is allergic to kiwi.", recipient="bio"),
        turn("tool", "Model set context updated."),
        turn("assistant", "Noted.", recipient="all"),
    )
    conversation["mapping"]["old"] = {"parent": "a0", "message": turn("user", "Edited away.")}
    imported = ada.import_chats([conversation])
    assert said(ada) == [("user", "I'm allergic to kiwi."), ("assistant", "Noted.")]
    assert imported.skipped == {
        PROGRAM_TEXT: 1,
        ATTACHMENT: 1,
        "model's reasoning": 1,
        "message to or from ChatGPT's tools": 2,
        "edited or regenerated message": 1,
    }


def claude_turn(id, sender, text, blocks=(), **fields):
    return {"uuid": id, "sender": sender, "text": text, "content": list(blocks), "created_at": str(WHEN), **fields}


def test_a_claude_export(ada):
    blocks = [
        {"type": "thinking", "thinking": "Let me see."},
        {"type": "tool_use", "name": "web_search", "input": {"query": "Porto"}},
        {"type": "tool_result", "name": "web_search", "content": [{"type": "text", "text": "I live in Rome."}]},
        {"type": "text", "text": "A fine city."},
    ]
    turns = [
        claude_turn("m1", "human", "I live in Porto.", attachments=[{"extracted_content": "I live in Oslo."}]),
        claude_turn("m2", "assistant", "Let me see. A fine city.", blocks),
    ]
    imported = ada.import_chats([{"uuid": "c1", "chat_messages": turns}, {"uuid": "c2", "chat_messages": []}])
    assert said(ada, "c1") == [("user", "I live in Porto."), ("tool", "I live in Rome."), ("assistant", "A fine city.")]
    assert ada.episodes()[1].data["arguments"] == {"query": "Porto"}
    assert [(fact.value, fact.at) for fact in ada.facts()] == [("Porto", WHEN)]
    assert imported.skipped == {ATTACHMENT: 1, "model's reasoning": 1}


def test_a_claude_export_gives_its_last_branch(ada):
    turns = [
        claude_turn("m1", "human", "Hello.", parent_message_uuid="root"),
        claude_turn("m2", "assistant", "Regenerated away.", parent_message_uuid="m1"),
        claude_turn("m3", "assistant", "Hi.", parent_message_uuid="m1"),
    ]
    assert ada.import_chats({"uuid": "c1", "chat_messages": turns}).skipped == {"edited or regenerated message": 1}
    assert texts(ada.episodes()) == ["Hello.", "Hi."]


def test_a_folder_of_claude_code_transcripts(ada, tmp_path):
    def entry(role, content, **fields):
        return {"type": role, "sessionId": "s", "timestamp": str(WHEN), "message": {"content": content}, **fields}

    entries = [
        {"type": "summary", "summary": "Tests", "leafUuid": "x"},
        {"type": "file-history-snapshot", "messageId": "x", "snapshot": {}},
        {"type": "system", "sessionId": "s", "content": "Conversation compacted"},
        {"type": "kind-of-the-future", "sessionId": "s"},
        entry("user", "I live in Oslo.", isMeta=True),
        entry("user", "I live in Bern.", isCompactSummary=True),
        entry("user", "I live in Riga.", isSidechain=True),
        entry("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
        entry("user", "<system-reminder>I live in Graz.</system-reminder>\nI live in Porto. Fix <my-tag>it</my-tag>."),
        entry("assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}]),
        entry("user", [{"type": "tool_result", "tool_use_id": "t", "content": "I live in Rome.", "is_error": True}]),
        entry("assistant", [{"type": "text", "text": "It fails."}]),
    ]
    project = tmp_path / "projects/shop"
    project.mkdir(parents=True)
    (project / "s.jsonl").write_text("\n".join(json.dumps(each | {"uuid": f"u{n}"}) for n, each in enumerate(entries)))
    (project / "empty.jsonl").touch()
    (project / "sessions-index.json").write_text('{"version": 1}')
    imported = ada.import_chats(tmp_path / "projects")
    asked, result, answer = ada.episodes("s")
    assert (asked.text, asked.at, answer.text) == ("I live in Porto. Fix <my-tag>it</my-tag>.", WHEN, "It fails.")
    assert (result.source, result.speaker, result.outcome) == ("tool", "Bash", "failure")
    assert values(ada) == ["Porto"]
    assert imported.skipped == {
        "other file in the zip or folder": 1,
        "transcript line that is no message": 3,
        "subagent's message": 1,
        PROGRAM_TEXT: 5,
    }


def test_sharegpt(ada):
    turns = [("system", "Be kind."), ("human", "I live in Porto."), ("function_call", "{}"), ("gpt", "Noted.")]
    imported = ada.import_chats([{"id": "c1", "conversations": [{"from": who, "value": text} for who, text in turns]}])
    assert said(ada, "c1") == [("user", "I live in Porto."), ("assistant", "Noted.")]
    assert imported.skipped == {PROGRAM_TEXT: 1, "tool call written as text": 1}


@pytest.mark.parametrize(
    "dump",
    [
        messages_to_dict,
        lambda messages: [{"session_id": "s", "messages": messages_to_dict(messages)}],
        lambda messages: [dumpd(message) for message in messages],
        lambda messages: [message.model_dump() for message in messages],
    ],
    ids=["messages_to_dict", "in a conversation", "dumpd", "model_dump"],
)
def test_langchain_s_dicts(ada, dump):
    messages = [
        SystemMessage("Be kind."),
        HumanMessage("I live in Porto.", additional_kwargs={"timestamp": WHEN.isoformat()}),
        calls("book", "c", city="Oslo"),
        ToolMessage("Sold out.", tool_call_id="c", status="error"),
        AIMessage("Sorry."),
    ]
    assert ada.import_chats(json.loads(json.dumps(dump(messages)))).skipped == {PROGRAM_TEXT: 1}
    asked, result, answer = sorted(ada.episodes(), key=lambda episode: episode.source, reverse=True)
    assert (asked.at, result.speaker, result.outcome, answer.text) == (WHEN, "book", "failure", "Sorry.")
    assert values(ada) == ["Porto"]


@pytest.mark.parametrize("message", [{"role": "Customer", "content": "Hi."}, {"from": "customer", "value": "Hi."}])
def test_an_unknown_role_is_named(ada, message):
    with pytest.raises(InputError, match=r"the role '.ustomer' is unknown"):
        ada.import_chats([message])


@pytest.mark.parametrize("content", ['{"rows": 1}', "[1]", "<html>", "", '{"messages": [{"who": "Ada"}]}'])
def test_an_unknown_format_is_told_the_known_ones(ada, tmp_path, content):
    (tmp_path / "file").write_text(content)
    with pytest.raises(InputError, match=r"ChatGPT.*Claude Code.*ShareGPT.*mem0.*MEMORY\.md"):
        ada.import_chats(tmp_path / "file")


@pytest.mark.parametrize(
    "shape",
    [list, lambda chat: [chat], lambda chat: [[message | {"id": n + 1} for n, message in enumerate(chat)]]],
    ids=["log", "conversation", "numbered messages"],
)
def test_two_chats_with_no_ids_and_one_opening_stay_two(ada, shape):
    chats = [shape([user("Hi."), assistant("Hello."), user(text)]) for text in ("Tea?", "Coffee?")]
    assert [ada.import_chats(chat).added for chat in chats * 2] == [3, 3, 0, 0]
    assert len({episode.session for episode in ada.episodes()}) == 2


def test_a_log_that_has_grown_adds_only_what_is_new_and_revives_nothing(ada):
    log = [user("Hi."), assistant("Hello."), user("My secret plan is a picnic.")]
    ada.import_chats(log)
    ada.forget(ada.episodes()[-1].id)
    assert ada.import_chats([*log, user("Bye.")]).added == 1
    assert texts(ada.episodes()) == ["Hi.", "Hello.", "Bye."]


def row(role, content, **fields):
    return {"role": role, "content": content, **fields}


ADA_SAYS, TO_ADA = row("user", "I live in Porto."), row("assistant", "Porto, noted.")
BOB_SAYS, TO_BOB = row("user", "I live in Oslo."), row("assistant", "Oslo, noted.")
OF_ADA, OF_BOB = {"user_id": "ada"}, {"user_id": 7}
SEVERAL_USERS = {
    "on each row": [ADA_SAYS | OF_ADA, TO_BOB | OF_BOB, BOB_SAYS | OF_BOB, TO_ADA | OF_ADA],
    "on the users' rows": [ADA_SAYS | OF_ADA, TO_ADA, BOB_SAYS | OF_BOB, TO_BOB],
    "with the bot's own": [BOB_SAYS | OF_BOB, TO_BOB | {"user_id": 0}, ADA_SAYS | OF_ADA, TO_ADA | {"user_id": 0}],
    "in sessions that overlap": [
        ADA_SAYS | {"userId": "ada", "session": "a"},
        BOB_SAYS | {"userId": "7", "session": "b"},
        TO_ADA | {"session": "a"},
        TO_BOB | {"session": "b"},
    ],
    "on conversations": [{"messages": [ADA_SAYS, TO_ADA]} | OF_ADA, {"messages": [BOB_SAYS, TO_BOB]} | OF_BOB],
    "in metadata": [ADA_SAYS | {"metadata": OF_ADA}, TO_ADA, BOB_SAYS | {"metadata": OF_BOB}, TO_BOB],
    "round lists": [{"data": [[ADA_SAYS, TO_ADA]]} | OF_ADA, {"data": [[BOB_SAYS, TO_BOB]]} | OF_BOB],
}


@pytest.mark.parametrize("log", SEVERAL_USERS.values(), ids=SEVERAL_USERS)
def test_several_users_chats_are_never_poured_into_one_scope(memory, ada, log):
    for chosen in (None, "eve"):
        with pytest.raises(InputError, match="several user_ids: '7', 'ada'"):
            ada.import_chats(log, user=chosen)
    assert memory.scopes() == []
    imported = ada.import_chats(log, user="ada")
    assert (imported.read, imported.skipped) == (2, {"another user's": 2})
    assert said(ada) == [("user", "I live in Porto."), ("assistant", "Porto, noted.")]
    assert len(ada.sessions()) == 1


@pytest.mark.parametrize("chosen", [None, 7])
def test_one_user_and_a_bot_with_its_own_id_are_one_user_s_chat(ada, chosen):
    assert ada.import_chats([BOB_SAYS | OF_BOB, TO_BOB | {"user_id": "bot"}], user=chosen).added == 2


@pytest.mark.parametrize(("chosen", "bobs_role"), [("Ada", "assistant"), (None, "user")])
def test_a_group_chat_is_one_chat_though_its_speakers_have_ids(ada, chosen, bobs_role):
    ada.import_chats([ADA_SAYS | OF_ADA | {"name": "Ada"}, BOB_SAYS | OF_BOB | {"name": "Bob"}], user=chosen)
    assert [role for role, _ in said(ada)] == ["user", bobs_role]


def test_a_row_without_a_user_id_is_nobody_s_among_several(ada):
    log = [BOB_SAYS | OF_BOB, ADA_SAYS | OF_ADA, row("user", "Who am I?"), row("assistant", "A guest.")]
    assert ada.import_chats(log, user="ada").skipped == {"another user's": 1, "no user_id": 2}
