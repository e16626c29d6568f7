"""Deletion finds its text in a recalled block of any form."""

import pytest

from langmem_plus._core.blocks import RECALLED, block
from langmem_plus._core.deleted_text import MARK, DeletedText

STORY = "We drove north for hours. The <old> lighthouse keeper\nlent us his boat. Then it rained."
UNRELATED = block(RECALLED, ["Likes jazz."])


def recalled(content):
    return f"<{RECALLED}>\nTuesday\n\n  {content}\n</{RECALLED}>"


@pytest.mark.parametrize(
    ("deleted", "content"),
    [
        (DeletedText(values=["Quuxton"]), "home: Quuxton"),
        (DeletedText(texts=[STORY]), "Ada: …&lt;old> lighthouse\n  keeper lent…"),
        (DeletedText(texts=["PIN 4417"]), "Ada: PIN 4417"),
    ],
)
def test_only_the_block_that_tells_goes_and_it_goes_whole(deleted, content):
    assert deleted.without_blocks(f"{UNRELATED}\n\n{recalled(content)}") == f"{UNRELATED}\n\n{MARK}"


def test_the_bulk_search_misses_nothing_that_a_single_one_finds():
    def deleted():
        return DeletedText(texts=[STORY, "OK."], values=["Zürich", "Will", "東京"])

    telling = ["ZURICH's lake", "Ask Will.", "私は東京に", "OK.", "lent us his boat", f"So: {STORY}"]
    others = [f"It is parcel {number}, OK." for number in range(100)]
    assert all(map(deleted().found_in, telling))
    assert deleted().suspects([*others, *telling]) == set(telling)


def test_a_block_that_was_cut_short_goes_too():
    assert DeletedText(values=["Quuxton"]).without_blocks(f"Found: <{RECALLED}>\nQuuxton is") == f"Found: {MARK}"


def test_any_block_may_hold_an_earlier_wording_of_a_deleted_summary():
    assert DeletedText(summaries=True).without_blocks(UNRELATED) == MARK


def test_the_wording_that_every_block_has_tells_of_nothing():
    assert not DeletedText(values=["data"]).found_in_block(UNRELATED)


def test_a_copy_is_found_though_it_was_escaped_and_wrapped():
    assert DeletedText(texts=[STORY]).found_in_block(recalled(STORY.replace("<", "&lt;").replace(". ", ".\n  ")))
