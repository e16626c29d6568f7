import json

from langmem_plus._core.embedder_profile import Profile
from langmem_plus._core.text import digest
from langmem_plus._db.codecs.embedder_profile import EMBEDDER_PROFILE

STORED = '["HashEmbeddings(size=2)", [0.6, -0.8], true, 0.01, 0.25]'
PROFILE = Profile(name="HashEmbeddings(size=2)", fingerprint=[0.6, -0.8], repeatable=True, unrelated=0.01, spread=0.25)


def test_a_released_profile_is_read():
    assert EMBEDDER_PROFILE.decode(STORED) == PROFILE


def test_a_profile_is_written_as_released():
    assert json.dumps(EMBEDDER_PROFILE.to_json(PROFILE)) == STORED


def test_the_edition_of_a_released_profile_stays_valid():
    assert digest(EMBEDDER_PROFILE.to_json(PROFILE)) == "3b8bed57df086dacd469a8b0"
