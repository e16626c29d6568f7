"""Processes that start in milliseconds, as forks of one that has imported everything. POSIX only."""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from types import SimpleNamespace

from langmem_plus._index import embedded, embedded_helper


class Forked:
    """Runs `call` in a fork, with pipes for its standard input and output. It has what is needed of `Popen`."""

    def __init__(self, call, *args, own_group=True):
        (child_in, to_child), (from_child, child_out) = os.pipe(), os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            if own_group:
                os.setpgid(0, 0)
            os.close(to_child)
            os.close(from_child)
            _run_and_exit(call, args, child_in, child_out)
        os.close(child_in)
        os.close(child_out)
        self._own_group = own_group
        self.stdin, self.stdout = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")

    def kill(self):
        """SIGKILL, for the processes that it has started too."""
        with suppress(ProcessLookupError):
            (os.killpg if self._own_group else os.kill)(self.pid, signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        os.waitpid(self.pid, 0)
        self.stdout.close()
        self.stdin.close()


def _run_and_exit(call, args, standard_input, standard_output):
    try:
        os.dup2(standard_input, 0)
        os.dup2(standard_output, 1)
        os.close(standard_input)
        os.close(standard_output)
        sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
        call(*args)
    except BaseException:  # noqa: BLE001 - a fork must never return into its parent's code
        traceback.print_exc()
    finally:
        os._exit(0)


def in_a_fork(call, *args):
    """The result of a call whose threads and changes to modules must not stay in this process."""

    def send():
        pickle.dump(call(*args), sys.stdout.buffer)
        sys.stdout.flush()

    with Forked(send) as child:
        return pickle.load(child.stdout)


def fork_chroma_helpers():
    """Have Chroma's helper start as a fork too. A new interpreter takes over a second to import Chroma."""

    def serve():
        os.closerange(3, 1024)  # It must not hold its parent's file locks.
        embedded_helper.main()

    def start(*_, **__):
        return Forked(serve, own_group=False)

    importlib.import_module("chromadb.api.rust")  # Chroma leaves this until its first client is made.
    embedded.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start})
