"""Lessons: found in a session's actions, held for approval, given when they apply, and judged by what follows."""
