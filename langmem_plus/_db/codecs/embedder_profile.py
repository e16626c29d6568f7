"""The setting "embedder". The setting "edition" is a digest of this form as it was stored."""

from typing import Any

from ..._core.embedder_profile import Profile
from .base import Codec


def _write(profile: Profile) -> object:
    return [profile.name, profile.fingerprint, profile.repeatable, profile.unrelated, profile.spread]


def _read_version_1(stored: Any) -> Profile:
    name, fingerprint, repeatable, unrelated, spread = stored
    return Profile(name=name, fingerprint=fingerprint, repeatable=repeatable, unrelated=unrelated, spread=spread)


EMBEDDER_PROFILE = Codec(name="embedder profile", write=_write, readers=[_read_version_1])
