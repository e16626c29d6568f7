"""How much of a question's evidence is in the request that an agent's model gets, beside InMemoryStore's top hits."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import mean

import agents
import passages
import sets
import vector_cache
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from langmem_plus import LocalEmbeddings
from langmem_plus.testing import ScriptedModel

DAYS_LATER = (1, 46)  # The day after the last session, and 45 days on from that.
MIN_SENTENCE_WORDS = 5
MAX_ANSWER_WORDS = 5
SEARCH_DEPTH = 10
PEER_DEPTH = 200  # More chunks than any budget holds.
QUIET_SETS = ("locomo", "beam")  # Not the haystacks: the unrelated requests come from them.
QUIET_SAMPLE = 60  # Requests of each sort, for each scope.


@dataclass
class Given:
    """What was added to one request."""

    text: str
    cited: set[str] = field(default_factory=set)  # ids of the messages that its facts cite
    has_hits: bool = True

    @property
    def tokens(self):
        return passages.tokens(self.text)


@dataclass
class Chunk:
    message_id: str
    text: str


@dataclass
class Case:
    """One question, and what each system made of it."""

    question: sets.Question
    evidence: dict[str, str]  # the text of each evidence message, by id
    given: dict[int, Given] = field(default_factory=dict)  # by days later
    found: list[str] = field(default_factory=list)  # message ids, best first
    peer_hits: list[Chunk] = field(default_factory=list)

    def share_given(self, given):
        request = passages.plain(given.text)
        return mean(id in given.cited or is_quoted(text, request) for id, text in self.evidence.items())

    def share_found(self, ids):
        top = list(dict.fromkeys(ids))[:SEARCH_DEPTH]
        return mean(id in top for id in self.evidence)

    def answer_is_in(self, text):
        return passages.plain(self.question.answer).casefold() in passages.plain(text).casefold()

    @property
    def has_literal_answer(self):
        """Whether the gold answer is short, and stands in the evidence as it is."""
        is_short = 0 < len(self.question.answer.split()) <= MAX_ANSWER_WORDS
        return is_short and any(map(self.answer_is_in, self.evidence.values()))

    def peer_given(self, budget):
        """The peer's top hits, up to the first that would pass the budget."""
        text = ""
        for hit in self.peer_hits:
            longer = f"{text}{hit.text}\n"
            if passages.tokens(longer) > budget:
                break
            text = longer
        return Given(text)


def is_quoted(message, request):
    long_enough = (each for each in passages.sentences(message) if len(each.split()) >= MIN_SENTENCE_WORDS)
    return any(sentence in request for sentence in long_enough)


class Probe:
    """A real agent, whose scripted model shows what the middleware added to a request."""

    def __init__(self, memory):
        self.scope = memory.scope(agents.SCOPE)
        self.model = ScriptedModel()
        self.agent = agents.agent_with(memory, self.model)

    def given(self, text):
        message, _ = agents.ask(self.agent, text)
        request = self.model.requests.pop()
        added = "\n".join(each.text for each in request).removesuffix(message.text).strip()
        if not added:
            return Given("", has_hits=False)
        injection = self.scope.replay(message)
        return Given(added, cited=self._cited(injection), has_hits=bool(injection.hits_text))

    def _cited(self, injection):
        sources = [self.scope.why(kept.id) for kept in injection.kept]
        return {item.message_id for why in sources if why.record.kind == "fact" for item in why.evidence}


def peer_search(corpus):
    """InMemoryStore with the same embedder. Long messages go in as chunks, as its users would put them."""
    store = InMemoryStore(index={"dims": 384, "embed": LocalEmbeddings(), "fields": ["text"]})
    for message in corpus.messages:
        speaker = f"{message['name']}: " if "name" in message else ""
        for number, chunk in enumerate(passages.chunks(message["content"])):
            value = {"message_id": message["id"], "text": speaker + chunk}
            store.batch([PutOp(("chat",), f"{message['id']}/{number}", value)])
    return lambda query: [Chunk(**item.value) for item in store.search(("chat",), query=query, limit=PEER_DEPTH)]


def measure(corpus, idle_requests, with_peer):
    """The corpus's cases, and for each sort of idle request whether each one got nothing but the brief."""
    texts = {message["id"]: message["content"] for message in corpus.messages}
    cases = [Case(question, {id: texts[id] for id in question.evidence}) for question in corpus.questions]
    quiet = {}
    for days in DAYS_LATER:
        # A memory for each date: being recalled keeps a record fresh, so the first round would help the second.
        with agents.remembered(corpus, days) as memory:
            probe = Probe(memory)
            for case in cases:
                case.given[days] = probe.given(case.question.text)
            if days != DAYS_LATER[0]:
                continue
            for case in cases:
                hits = probe.scope.recall(case.question.text, k=SEARCH_DEPTH, kinds=["episode"])
                case.found = [hit.record.message_ids[0] for hit in hits]
            for sort, requests in idle_requests.items():
                sample = random.Random(corpus.name).sample(requests, min(QUIET_SAMPLE, len(requests)))
                quiet[sort] = [not probe.given(request).has_hits for request in sample]
    if with_peer:
        search = peer_search(corpus)
        for case in cases:
            case.peer_hits = search(case.question.text)
    return cases, quiet


def given_line(cases, givens):
    pairs = list(zip(cases, givens, strict=True))
    share = mean(case.share_given(given) for case, given in pairs)
    sizes = [given.tokens for given in givens]
    line = f"given {share:.3f}, tokens {mean(sizes):.0f} (largest {max(sizes)})"
    answered = [case.answer_is_in(given.text) for case, given in pairs if case.has_literal_answer]
    if answered:
        line += f", gold answer in the request {mean(answered):.3f} of {len(answered)}"
    return line


def report(title, cases, peer_budget):
    print(f"{title}: {len(cases)} questions")
    for days in DAYS_LATER:
        print(f"  day {days}:", given_line(cases, [case.given[days] for case in cases]))
    search = f"  search recall@{SEARCH_DEPTH}: {mean(case.share_found(case.found) for case in cases):.3f}"
    if peer_budget is not None:
        print("  InMemoryStore:", given_line(cases, [case.peer_given(peer_budget) for case in cases]))
        found = mean(case.share_found(hit.message_id for hit in case.peer_hits) for case in cases)
        search += f", InMemoryStore {found:.3f}"
    print(search, flush=True)


def run(name, options):
    idle_requests = {}
    if name in QUIET_SETS:
        idle_requests["unrelated requests"] = sets.unrelated_requests(options.data)
        idle_requests["small talk"] = sets.small_talk(options.data)
    cases, quiet = [], defaultdict(list)
    for corpus in sets.chats(options.data, name, options.limit):
        its_cases, its_quiet = measure(corpus, idle_requests, with_peer=options.peer)
        cases += its_cases
        for sort, outcomes in its_quiet.items():
            quiet[sort] += outcomes

    # The peer has no gate, so on every request it may spend what we spend on average.
    peer_budget = mean(case.given[DAYS_LATER[0]].tokens for case in cases) if options.peer else None
    report(name, cases, peer_budget)
    for sort, outcomes in quiet.items():
        print(f"  quiet on {sort}: {mean(outcomes):.3f} of {len(outcomes)}", flush=True)
    if options.by_category:
        for category in sorted({case.question.category for case in cases}):
            report(f"{name}, {category}", [case for case in cases if case.question.category == category], peer_budget)


def main():
    parser = sets.arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=sets.CHATS, default=list(sets.CHATS))
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N chats of each set")
    parser.add_argument("--no-peer", dest="peer", action="store_false", help="leave out InMemoryStore")
    parser.add_argument("--by-category", action="store_true", help="also report each category of question")
    vector_cache.add_option(parser)
    options = parser.parse_args()
    if options.cache:
        vector_cache.install(options.cache)
    if options.peer:
        print(f"InMemoryStore holds chunks of up to {passages.CHUNK_CHARS} characters; a hit counts for its message.")
    for name in options.sets:
        run(name, options)


if __name__ == "__main__":
    main()
