import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from helpers import eventually

from langmem_plus._db.commit_queue import CommitQueue


def finish(group):
    for work in group:
        work.done = True


def test_all_that_queues_up_during_a_commit_shares_the_next():
    queue, release, sizes = CommitQueue(), threading.Event(), []

    def commit(group):
        sizes.append(len(group))
        release.wait(30)
        finish(group)

    with ThreadPoolExecutor(6) as pool:
        pool.submit(queue.join, SimpleNamespace(done=False), commit)
        eventually(lambda: sizes)
        for _ in range(5):
            pool.submit(queue.join, SimpleNamespace(done=False), commit)
        eventually(lambda: len(queue._waiting) == 5)
        release.set()
    assert sizes == [1, 5]


def test_a_commit_that_raises_does_not_hold_up_the_next():
    queue, later = CommitQueue(), SimpleNamespace(done=False)
    with pytest.raises(ZeroDivisionError):
        queue.join(SimpleNamespace(done=False), lambda _: 1 / 0)
    queue.join(later, finish)
    assert later.done
