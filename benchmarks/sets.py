"""Readers for the public data sets. docs/benchmarks.md says where to get each."""

import argparse
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path


@dataclass
class Question:
    text: str
    evidence: list[str]  # message ids, oldest first
    asked: datetime | None = None
    is_update: bool = False


@dataclass
class Corpus:
    """One scope's worth of sessions, each a (name, time, messages), and the questions on them."""

    name: str
    sessions: list[tuple[str, datetime, list[dict]]] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    @property
    def messages(self):
        return [message for _, _, messages in self.sessions for message in messages]

    def record(self, scope):
        for name, at, messages in self.sessions:
            scope.record(messages, session=name, at=at)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with locomo/, longmemeval/, memora/, prefeval/, tau-bench/")
    return parser


def _json(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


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
            Question(item["question"], item["evidence"], corpus.sessions[-1][1])
            for item in sample["qa"]
            if item["category"] <= 4 and item["evidence"] and ids.issuperset(item["evidence"])
        ]
        yield corpus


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
    corpus, form, ids = Corpus("longmemeval"), "%Y/%m/%d (%a) %H:%M", {}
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
