"""Rows are read by position, so a column list that falls out of step with its type would mix up values silently."""

import pytest

from langmem_plus._core.rows import Citation, RecordRow
from langmem_plus._db import items, records


@pytest.mark.parametrize(
    ("columns", "row_type"),
    [(f"{records._WRITTEN}, seq", RecordRow), (records._CITATION, Citation), (items._COLUMNS, items.Stored)],
)
def test_a_column_list_follows_its_row_type(columns, row_type):
    assert tuple(columns.split(", ")) == row_type._fields
