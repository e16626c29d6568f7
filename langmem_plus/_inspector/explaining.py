"""The calls that open one thing, and say where it came from or why it was given."""

from collections.abc import Mapping, Sequence

from .._core.display import as_json
from .._core.records import Hit, Record
from . import reasons
from .request import PAGE_SIZE, ScopeCall

_SEARCH_HITS = 20
_MESSAGES_A_PAGE = 500


class Explaining(ScopeCall):
    def record(self) -> object:
        """Its latest versions, and the one asked for, each with its evidence and its review."""
        wanted = self.request.name("id")
        ids = [version.id for version in self.scope.history(wanted)]
        ids = ids[-PAGE_SIZE:] if wanted in ids[-PAGE_SIZE:] else [wanted, *ids[-PAGE_SIZE:]]
        reviews = self.use_cases.lists.reviews(self.labels, ids)
        return [as_json(self.scope.why(each)) | {"review": reviews.get(each)} for each in ids]

    def entity(self) -> object:
        profile = self.use_cases.people.profile(self.labels, self.request.name("id"), self.request.page())
        facts = [self._marked(fact) for fact in profile.facts.items]
        return vars(profile) | {"facts": vars(profile.facts) | {"items": facts}}

    def conversation(self) -> object:
        session, around = self.request.name("session"), self.request.optional_name("message")
        transcript = self.use_cases.answers.transcript(
            self.labels, session, self.request.page(_MESSAGES_A_PAGE), around
        )
        items = [vars(each) | {"learned": list(map(self._marked, each.learned))} for each in transcript.messages.items]
        messages = vars(transcript.messages) | {"items": items}
        return vars(transcript) | {"messages": messages, "given": self._all_marked(transcript.given)}

    def injection(self) -> object:
        weighed = self.use_cases.answers.weighed(self.labels, self.request.name("id"))
        injection, reminders = weighed.seen.injection, weighed.seen.reminders
        why = reasons.for_injection(injection, weighed.records, self.use_cases.policy)
        last_call = self.scope.replay(reminders[-1] if reminders else injection)
        marked = self._all_marked(weighed.records)
        return vars(weighed) | {"injection": injection, "text": last_call.text, "reasons": why, "records": marked}

    def search(self) -> object:
        return self._with_reasons(self.scope.recall(self.request.required("query"), k=_SEARCH_HITS))

    def context(self) -> object:
        """What an agent would be given at the start of a session, reading the scopes that it last read."""
        others = self.use_cases.answers.last_read(self.labels)
        context = self.scope.context(self.request.required("query"), shared=others.shared, personal=others.personal)
        return {
            "text": context.text,
            "brief": [{"record": self._marked(each), "reason": reasons.in_brief(each)} for each in context.brief],
            "hits": self._with_reasons(context.hits),
            "shared": others.shared,
        }

    def _with_reasons(self, hits: Sequence[Hit]) -> list[object]:
        why = reasons.for_hits(hits, self.request.required("query"), self.use_cases.policy)
        return [
            as_json(hit) | {"record": self._marked(hit.record), "reason": reason}
            for hit, reason in zip(hits, why, strict=True)
        ]

    def _all_marked(self, records: Mapping[str, Record]) -> object:
        return {record_id: self._marked(record) for record_id, record in records.items()}
