"""The calls that change a scope, and those that say what a deletion would take."""

from .._core.page import Page, Wanted
from .request import ScopeCall


class Changing(ScopeCall):
    def correct(self) -> object:
        return self.scope.update(self.request.name("id"), self.request.required("text"))

    def pin(self) -> object:
        return self.scope.pin(self.request.name("id"), bool(self.request.required("pinned")))

    def rollback(self) -> object:
        return self.scope.rollback(self.request.name("id"))

    def resolve(self) -> object:
        return self.scope.resolve(self.request.name("id"))

    def approve(self) -> object:
        return self.scope.approve(self.request.name("id"))

    def reject(self) -> object:
        return self.scope.reject(self.request.name("id"))

    def rate(self) -> None:
        useful = bool(self.request.required("good"))
        self.scope.rate(self.request.name("injection"), useful, record=self.request.required("id"))

    def review(self) -> None:
        self.scope.review(self.request.name("id"), bool(self.request.required("good")))

    def preview_forget(self) -> object:
        return self.scope.forget(self.request.name("id"), dry_run=True, exchange=self._takes_exchange())

    def forget(self) -> object:
        return self.operator.purged(self.scope.forget(self.request.name("id"), exchange=self._takes_exchange()))

    def preview_forget_session(self) -> object:
        session, lists = self.request.name("session"), self.use_cases.lists
        messages = lists.records(self.labels, Wanted(kinds=["episode"], session=session), "", Page(limit=1))
        return {"messages": messages.total, "records": lists.resting_only_on(self.labels, session)}

    def forget_session(self) -> object:
        return self.operator.purged(self.scope.forget_session(self.request.name("session")))

    def _takes_exchange(self) -> bool:
        return bool(self.request.fields.get("exchange", True))
