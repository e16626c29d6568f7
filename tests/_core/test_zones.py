from datetime import UTC, datetime, timedelta

import pytest

from langmem_plus._core.zones import zone_named

JULY = datetime(2025, 7, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("Europe/Berlin", 2),
        ("new york time", -4),
        ("PST", -7),
        ("UTC+5:30", 5.5),
        ("GMT-3", -3),
        ("+02:00", 2),
        ("UTC", 0),
    ],
)
def test_a_zone_as_people_name_it(text, hours):
    assert JULY.astimezone(zone_named(text)).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "the moon", "../../etc/passwd", "UTC+99"])
def test_anything_else_names_none(text):
    assert zone_named(text) is None
