"""Readers for the public data sets. docs/benchmarks.md says where to get each."""

import argparse
import gzip
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
LONGMEMEVAL_TIME = "%Y/%m/%d (%a) %H:%M"
# BEAM's sessions come without dates, so they are given some.
BEAM_START = datetime(2024, 1, 1, 12, tzinfo=UTC)
BEAM_GAP = timedelta(days=14)


@dataclass
class Question:
    text: str
    evidence: list[str]  # message ids, oldest first
    asked: datetime | None = None
    is_update: bool = False
    answer: str | None = None  # the gold answer
    category: str = ""


@dataclass
class Corpus:
    """One scope's worth of sessions, each a (name, time, messages), and the questions on them."""

    name: str
    sessions: list[tuple[str, datetime, list[dict]]] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    @property
    def messages(self):
        return [message for _, _, messages in self.sessions for message in messages]

    @property
    def ended(self):
        return max(at for _, at, _ in self.sessions)

    def record(self, scope):
        for name, at, messages in self.sessions:
            scope.record(messages, session=name, at=at)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="the folder that holds each set in a folder of its name, such as locomo/"
    )
    return parser


def _json(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def _json_lines(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def _time(text, form):
    return datetime.strptime(text, form).replace(tzinfo=UTC)


def locomo(data):
    """Categories 1 to 4, and only questions whose evidence ids all resolve."""
    for sample in _json(data / "locomo")[0]:
        corpus, talk = Corpus(sample["sample_id"]), sample["conversation"]
        for name, turns in talk.items():
            if isinstance(turns, list):
                messages = [
                    {
                        "role": "user",
                        "name": turn["speaker"],
                        "id": turn["dia_id"],
                        "content": " ".join(filter(None, [turn["text"], turn.get("blip_caption")])),
                    }
                    for turn in turns
                ]
                corpus.sessions.append((name, _time(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y"), messages))
        ids = {message["id"] for message in corpus.messages}
        corpus.questions = [
            Question(
                item["question"],
                item["evidence"],
                asked=corpus.ended,
                answer=str(item["answer"]),
                category=LOCOMO_CATEGORIES[item["category"]],
            )
            for item in sample["qa"]
            if item["category"] in LOCOMO_CATEGORIES and item["evidence"] and ids.issuperset(item["evidence"])
        ]
        yield corpus


def beam(data):
    """The chats of the 100K set, with the questions that have evidence. A gold answer is its rubric's points."""
    for chat in _json_lines(data / "beam" / "100k.jsonl.gz"):
        corpus = Corpus(f"beam-{chat['chat']}")
        for index, turns in enumerate(chat["sessions"]):
            messages = [{"role": turn["role"], "content": turn["content"], "id": str(turn["id"])} for turn in turns]
            corpus.sessions.append((f"session-{index}", BEAM_START + index * BEAM_GAP, messages))
        corpus.questions = [
            Question(
                item["question"],
                [str(id) for id in item["evidence"]],
                asked=corpus.ended,
                answer="; ".join(re.sub(r"^LLM response should \w+: ", "", point) for point in item["rubric"]),
                category=item["category"],
            )
            for item in chat["questions"]
            if item["evidence"]
        ]
        yield corpus


def _haystacks(data):
    return _json_lines(data / "longmemeval" / "s_haystacks.jsonl.gz")


def longmemeval_s(data):
    """Each haystack with its one question, but for those that have no answer or no marked evidence."""
    for item in _haystacks(data):
        corpus, evidence = Corpus(item["question_id"]), []
        dated = zip(item["haystack_dates"], item["haystack_sessions"], strict=True)
        for index, (date, turns) in enumerate(sorted(dated, key=lambda pair: pair[0])):
            name = f"session-{index}"  # The set's own names tell which sessions hold the answer.
            by_id = {f"{name}-{number}": turn for number, turn in enumerate(turns)}
            messages = [{"role": turn["role"], "content": turn["content"], "id": id} for id, turn in by_id.items()]
            corpus.sessions.append((name, _time(date, LONGMEMEVAL_TIME), messages))
            evidence += [id for id, turn in by_id.items() if turn.get("has_answer")]
        if evidence and not item["question_id"].endswith("_abs"):
            question = Question(
                item["question"],
                evidence,
                asked=_time(item["question_date"], LONGMEMEVAL_TIME),
                answer=str(item["answer"]),
                category=item["question_type"],
            )
            corpus.questions.append(question)
            yield corpus


def unrelated_requests(data):
    """The first message of each UltraChat session in the haystacks: requests that need nothing from memory."""
    requests = set()
    for item in _haystacks(data):
        for name, turns in zip(item["haystack_session_ids"], item["haystack_sessions"], strict=True):
            if name.startswith("ultrachat") and turns:
                requests.add(turns[0]["content"])
    return sorted(requests)


def small_talk(data):
    """The user's turns in Memora's sessions that hold nothing to remember."""
    sessions = [messages for _, _, messages, kind, _ in memora(data) if kind == "no_memory"]
    return sorted({message["content"] for messages in sessions for message in messages if message["role"] == "user"})


def memora(data):
    """Each session as (name, time, messages, type, ids of the turns that hold something to remember)."""
    for persona in _json(data / "memora"):
        for session in persona:
            name = f"{session['persona']}-{session['session_id']}"
            turns = {f"{name}-{index}": turn for index, turn in enumerate(session["conversation"])}
            messages = [
                {
                    "role": "user" if turn["speaker"] == "user_agent" else "assistant",
                    "content": turn["message"],
                    "id": id,
                }
                for id, turn in turns.items()
            ]
            marked = {id for id, turn in turns.items() if turn["share_memory"]}
            yield name, _time(session["date"], "%Y-%m-%d"), messages, session["session_type"], marked


def longmemeval(data):
    """The evidence turns of all questions in one scope, mixed with Memora's sessions as distractors."""
    corpus, form, ids = Corpus("longmemeval"), LONGMEMEVAL_TIME, {}
    for line in (data / "longmemeval" / "evidence_turns.jsonl").read_text().splitlines():
        item, evidence = json.loads(line), []
        for index, session in enumerate(sorted(item["evidence_sessions"], key=lambda session: session["date"])):
            fresh = []
            for turn in session["turns"]:
                if turn["content"] not in ids:  # Some questions share their evidence.
                    ids[turn["content"]] = f"turn-{len(ids)}"
                    fresh.append({"role": turn["role"], "content": turn["content"], "id": ids[turn["content"]]})
                evidence.append(ids[turn["content"]])
            if fresh:
                corpus.sessions.append((f"{item['question_id']}-{index}", _time(session["date"], form), fresh))
        if evidence:
            update = item["question_type"] == "knowledge-update" and len(set(evidence)) > 1
            corpus.questions.append(Question(item["question"], evidence, _time(item["question_date"], form), update))
    corpus.sessions += [session[:3] for session in memora(data)]
    return corpus


def prefeval(data):
    """For each user, a (topic family, preference, request) per topic."""
    topics = _json(data / "prefeval")[0]
    for index in range(min(map(len, topics.values()))):
        yield [
            (topic.split("_")[0], rows[index]["preference"], rows[index]["question"]) for topic, rows in topics.items()
        ]


def tau_bench(data):
    return [run["traj"] for run in _json(data / "tau-bench")[0]]


# The sets of whole chats, whose questions can be put to an agent.
CHATS = {"locomo": locomo, "longmemeval": longmemeval_s, "beam": beam}


def chats(data, name, limit=None):
    """The first `limit` corpora of one of `CHATS`."""
    return islice(CHATS[name](data), limit)
