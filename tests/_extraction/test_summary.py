"""The summary that is made without a model."""

from langmem_plus._core.rows import RecordRow
from langmem_plus._extraction.summary import summarise


def test_only_a_tool_that_was_left_failing_is_named():
    asked = RecordRow(id="asked", scope=1, kind="episode", text="Ship the new release.", source="user", at=0)
    calls = [("bash", "failure"), ("bash", "success"), ("upload", "success"), ("upload", "failure")]
    results = [
        asked._replace(id=str(number), source="tool", speaker=tool, outcome=outcome)
        for number, (tool, outcome) in enumerate(calls)
    ]
    assert summarise(None, [asked, *results], []) == "user: Ship the new release.\ntool: upload: failure"
