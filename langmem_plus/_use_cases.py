"""What a face can ask of a memory."""

from dataclasses import dataclass

from ._core.clock import AppClock
from ._core.policy import Policy
from ._core.trouble import Trouble
from ._loop.audit import Audit
from ._loop.backed_facts import BackedFacts
from ._loop.browse.answers import Answers
from ._loop.browse.lists import Lists
from ._loop.browse.people import People
from ._loop.capture.direct import Recorder
from ._loop.capture.write import Capture
from ._loop.consolidate.curate import Curation
from ._loop.consolidate.direct import DirectWrites
from ._loop.entities import EntityList
from ._loop.forget.lifetimes import Lifetimes
from ._loop.forget.requests import Deletion
from ._loop.lessons.review import LessonReview
from ._loop.outside_calls import OutsideCalls
from ._loop.procedures import Procedures
from ._loop.recall.context import Recall
from ._loop.recall.injections import InjectionLog
from ._loop.running_summary import RunningSummaries
from ._loop.stats import Reports
from ._loop.tool_calls import ToolCalls
from ._loop.turn import Turns
from ._loop.wakeup import Wakeup
from ._runtime.upkeep import Upkeep
from ._transfer.chats import ChatImporter
from ._transfer.export import Exporter
from ._transfer.export_readable import ReadableExporter
from ._transfer.facts import FactImporter
from ._transfer.restore import Restorer


@dataclass(frozen=True, kw_only=True)
class UseCases:
    """A face is handed this, and takes what it needs. It has no database, so a face can open no transaction."""

    policy: Policy
    clock: AppClock
    trouble: Trouble
    wakeup: Wakeup
    procedures: Procedures | None
    capture: Capture
    recorder: Recorder
    direct_writes: DirectWrites
    curation: Curation
    lesson_review: LessonReview
    audit: Audit
    lists: Lists
    answers: Answers
    people: People
    entities: EntityList
    reports: Reports
    running_summaries: RunningSummaries
    recall: Recall
    injection_log: InjectionLog
    deletion: Deletion
    lifetimes: Lifetimes
    exporter: Exporter
    readable_exporter: ReadableExporter
    restorer: Restorer
    chat_importer: ChatImporter
    fact_importer: FactImporter
    turns: Turns
    tool_calls: ToolCalls
    outside_calls: OutsideCalls
    backed_facts: BackedFacts
    upkeep: Upkeep
