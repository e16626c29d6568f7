"""How much of memory a run uses."""

from enum import StrEnum


class Mode(StrEnum):
    """From the least private to the most. All but the first are incognito: none of the run's words are kept."""

    ON = "on"
    READ = "read"
    OFF = "off"

    @property
    def is_incognito(self) -> bool:
        return self is not Mode.ON


def strictest(*modes: Mode) -> Mode:
    return max(modes, key=list(Mode).index)
