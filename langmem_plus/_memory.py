"""Memory: the one place where the parts are wired together."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from ._core import checks
from ._core import labels as names
from ._core.clock import AppClock
from ._core.errors import InputError
from ._core.imported import Imported
from ._core.policy import Policy
from ._core.process import memory_pool
from ._core.records import Maintenance, Receipt, Stats
from ._core.trouble import Trouble
from ._db.cipher import key_of
from ._db.location import open_location
from ._faces import Faces
from ._importing import Importing
from ._loop.procedures import Procedures
from ._loop.procedures import load as load_procedures
from ._runtime.progress import embedding_bar
from ._runtime.upkeep import stored_policy
from ._runtime.worker import Worker
from ._scope import Scope
from ._use_cases import UseCases
from ._wiring import DEFAULT_CHROMA, Models, Parts, chosen_chroma, chroma_server, make_extractor, search_parts

if TYPE_CHECKING:
    from langchain_core.cross_encoders import BaseCrossEncoder
    from langchain_core.documents import BaseDocumentCompressor
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langgraph.checkpoint.serde.base import SerializerProtocol
    from langgraph.store.base import BaseStore, IndexConfig, TTLConfig

    from ._langgraph.checkpoint.saver import Checkpointer
    from ._loop.forget.threads import Threads


class Memory(Faces, Importing):
    """An application's memory. Make one and share it: it is safe across threads, event loops and processes.

    Args:
        location: A folder, made if need be, or a `postgresql://` URL.
        model: A chat model or "provider:name", for extraction and summaries. Without one, built-in rules serve.
        embeddings: "local", a folder with the local model, a LangChain `Embeddings`, "provider:name", or None for
            keyword search alone.
        chroma: "embedded", a server's URL, a Chroma client, or None for exact search alone. With `key` the
            default is None, since Chroma keeps vectors in the clear.
        policy: Every threshold, weight, lifetime and limit. The default is the one that was last given.
        clock: Returns the time as an aware datetime. Its time zone decides what "yesterday" means in a query.
        strict: Raise when recall or the embedder fails, instead of logging a warning and going on.
        worker: False starts no background threads, and leaves their work to `langmem-plus worker` or `flush`.
        instructions: Added to the extraction prompt.
        schemas: Pydantic models of typed facts for `model` to extract.
        profile: A pydantic model for `model` to fill in, field by field.
        reranker: A LangChain cross-encoder or document compressor, for a second opinion in `recall`.
        gate: A chat model that decides which hits an agent is given. It is called for every look-up.
        procedures: A folder of Markdown files for the system prompt, read once, now. A `SKILL.md` among them is
            given only when it is relevant.
        serde: The checkpointer's serialiser, such as LangGraph's `EncryptedSerializer`.
        store_index: LangGraph's index settings for the store. Without "embed", the memory's embedder serves.
        store_ttl: LangGraph's TTL settings for the store.
        key: A passphrase that encrypts the folder's databases and their backups. Needs the `encryption` extra.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        model: "BaseChatModel | str | None" = None,
        embeddings: "Embeddings | str | Path | None" = "local",
        chroma: Any = DEFAULT_CHROMA,
        policy: Policy | None = None,
        clock: Callable[[], datetime] | None = None,
        strict: bool = False,
        worker: bool = True,
        instructions: str = "",
        schemas: Sequence[type[BaseModel]] = (),
        profile: type[BaseModel] | None = None,
        reranker: "BaseCrossEncoder | BaseDocumentCompressor | None" = None,
        gate: "BaseChatModel | str | None" = None,
        procedures: str | os.PathLike[str] | None = None,
        serde: "SerializerProtocol | None" = None,
        store_index: "IndexConfig | None" = None,
        store_ttl: "TTLConfig | None" = None,
        key: str | bytes | None = None,
    ) -> None:
        if not isinstance(policy, Policy | None):
            raise InputError(f"policy= takes a Policy, such as Policy(max_hits=3), not a {type(policy).__name__}.")
        # Every argument is checked before anything is written.
        app_clock = AppClock(clock)
        models = Models.of(policy or Policy(), model=model, embeddings=embeddings, reranker=reranker, gate=gate)
        extractor = make_extractor(models.chat, instructions, schemas, profile)
        cipher_key = key_of(key)
        chroma = chosen_chroma(chroma, cipher_key)
        server = chroma_server(chroma, location)
        loaded = None if procedures is None else load_procedures(procedures)

        self._location = open_location(location, key=cipher_key)
        if policy is None:
            policy = self._stored_policy()
            models.set_deadlines(policy)
        self._parts = Parts(
            **search_parts(self._location, policy, models.embedder, chroma=server or chroma, strict=strict),
            db=self._location.records,
            threads_db=self._location.threads,
            threads=self._upkeep,
            load_saved=self._load_saved,
            policy=policy,
            clock=app_clock,
            trouble=Trouble(strict),
            extractor=extractor,
            chat=models.chat,
            gate_model=models.gate,
            reranker=models.reranker,
            procedures=loaded,
            background=worker,
        )
        self._use_cases = self._parts.make(UseCases)
        self._worker = self._parts.make(Worker)
        self._use_cases.wakeup.listen(self._worker.wake)
        self._serde, self._store_settings = serde, (store_index, store_ttl)
        self._remove: Callable[[], object] = lambda: None
        try:
            app_clock.today()
            self._use_cases.upkeep.check_embedder()
            self._store_setup()
            self._worker.resume()
        except BaseException:
            self._location.close()
            raise

    @classmethod
    def temporary(cls, **options: Any) -> Self:
        """A memory for notebooks and tests. Its folder is removed on `close()`, or when the program ends.

        Args:
            options: Any keyword argument of `Memory`.
        """
        folder = tempfile.mkdtemp(prefix="langmem_plus-")
        try:
            memory = cls(folder, **options)
        except BaseException:
            shutil.rmtree(folder)
            raise
        # Tied to the clock, which a Scope, a middleware, the store and the checkpointer all hold: any of them may
        # go on being used after the Memory has gone.
        worker = weakref.ref(memory._worker)
        memory._remove = weakref.finalize(memory._use_cases.clock, _remove_folder, folder, os.getpid(), worker)
        return memory

    @property
    def location(self) -> str:
        """The folder, or the database's URL without its password."""
        return self._location.name

    @property
    def policy(self) -> Policy:
        """The thresholds, weights, lifetimes and limits in use."""
        return self._use_cases.policy

    @property
    def procedures(self) -> Procedures | None:
        """The `text` and `version` of the procedures. The middleware adds them; a custom graph passes the text."""
        return self._use_cases.procedures

    @cached_property
    def checkpointer(self) -> "Checkpointer":
        """A `BaseCheckpointSaver` for sync and async graphs, which stores each message once per thread."""
        from ._langgraph.checkpoint.saver import Checkpointer

        if self.policy.max_checkpoints or self.policy.checkpoint_lifetime:  # Nothing else may start the worker.
            self._use_cases.wakeup.in_use()
        cache_bytes = self.policy.checkpoint_cache_bytes
        return Checkpointer(self._location.threads, self._serde, cache_bytes, self._use_cases.clock.now)

    @cached_property
    def store(self) -> "BaseStore":
        """A `BaseStore` for sync and async graphs. Under `Scope.namespace` it shows that scope's facts."""
        from ._langgraph.store.parts import StoreParts
        from ._langgraph.store.store import Store

        return Store(self._parts.make(StoreParts), *self._store_settings)

    def scope(self, *labels: object) -> Scope:
        """The memory of one user, team or project, such as `scope("ada")` or `scope("acme", "ada")`.

        Args:
            labels: One or more strings, integers or UUIDs, the widest first.
        """
        return Scope(self._use_cases, names.labels(labels))

    def scopes(self, *prefix: object) -> list[Scope]:
        """Every scope that holds something.

        Args:
            prefix: Only those whose labels begin with these.
        """
        beginning = names.labels(prefix) if prefix else ()
        return [Scope(self._use_cases, labels) for labels in self._use_cases.audit.scopes_under(beginning)]

    def owner(self, thread_id: object) -> Scope | None:
        """The scope that a thread belongs to, or None if no run has used it. Check it before showing a thread.

        Args:
            thread_id: As in the run's config.
        """
        labels = self._use_cases.audit.owner(names.name(thread_id, "thread_id"))
        return None if labels is None else Scope(self._use_cases, labels)

    def stats(self, *prefix: object) -> Stats:
        """`Scope.stats`, summed over many scopes, such as a tenant's.

        Args:
            prefix: The labels that theirs begin with. With none, all scopes count.
        """
        return self._use_cases.reports.stats_under(names.labels(prefix) if prefix else ())

    def flush(self, *, progress: bool = False) -> None:
        """Consolidate and index all that has been captured, now. Raises `JobError` if any of that fails.

        Args:
            progress: Show a progress bar while embedding.
        """
        with embedding_bar() if progress else nullcontext() as report:
            self._worker.flush(report)

    def reembed(self, embeddings: "Embeddings | str | Path", *, progress: bool = True) -> None:
        """Move to another embedder. Keyword search serves meanwhile, and calling it again resumes.

        Args:
            embeddings: The new embedder, given as for `Memory(embeddings=...)`.
            progress: Show a progress bar.
        """
        self._use_cases.upkeep.change_embedder(embeddings)
        self.flush(progress=progress)

    def maintain(self, dry_run: bool = False) -> Maintenance:
        """Apply the policy's lifetimes and decay now. The worker also does, every `Policy.maintain_every`.

        Args:
            dry_run: Only report what would change.
        """
        return self._use_cases.lifetimes.maintain(dry_run)

    def erase(
        self,
        *prefix: object,
        purge: bool = True,
        checkpointer: object = None,
        store_prefixes: Sequence[Sequence[str]] = (),
    ) -> Receipt:
        """Erase many scopes at once, such as a tenant's. See `Scope.erase`.

        Args:
            prefix: The labels that theirs begin with. At least one is needed.
            purge: False leaves the costly rewriting of the files to the worker. The data is invisible either way.
            checkpointer: A checkpointer of your own, from which the scopes' threads should go too.
            store_prefixes: Namespaces of plain documents in the store that should go too.
        """
        tenant = names.labels(prefix)
        found = [scope.labels for scope in self.scopes(*tenant)]
        return self._use_cases.deletion.erase(found, purge, checkpointer, store_prefixes, under=tenant)

    def forget_source(self, name: str) -> Receipt:
        """Remove from every scope all that came from one tool or speaker. See `Scope.forget_source`.

        Args:
            name: The tool's or speaker's name.
        """
        everywhere = [scope.labels for scope in self.scopes()]
        return self._use_cases.deletion.forget_source(everywhere, names.name(name, "name"))

    def restore(self, export: Any) -> Imported:
        """Read an export into the scope that it names.

        Args:
            export: What `Scope.export()` returned, or the path of a file of it.
        """
        return self._use_cases.restorer.restore(export)

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy the memory while it is in use. The copy opens as a memory, with the same key if there is one.

        Args:
            folder: A new or empty folder, outside the memory's own.
        """
        self._location.backup(checks.path(folder, "folder"))

    def close(self) -> None:
        """Stop the background work and close the files. Optional: queued work is kept for the next start."""
        self._worker.stop()
        self._use_cases.upkeep.close_indexes()
        self._location.close()
        self._remove()

    ascopes = memory_pool.twin(scopes)
    aowner = memory_pool.twin(owner)
    astats = memory_pool.twin(stats)
    areembed = memory_pool.twin(reembed)
    aforget_source = memory_pool.twin(forget_source)
    arestore = memory_pool.twin(restore)
    abackup = memory_pool.twin(backup)
    aflush = memory_pool.twin(flush)
    amaintain = memory_pool.twin(maintain)
    aerase = memory_pool.twin(erase)
    aclose = memory_pool.twin(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _upkeep(self) -> "Threads":
        """The work on threads, made on first use since it imports LangGraph."""
        from ._langgraph.checkpoint.upkeep import Upkeep

        return Upkeep(self._location.threads, self.checkpointer, self.policy)

    def _stored_policy(self) -> Policy:
        try:
            return stored_policy(self._location.records)
        except BaseException:
            self._location.close()
            raise

    def _load_saved(self, kind: str, body: bytes) -> object:
        from ._langgraph.checkpoint.codec import loads

        return loads(self.checkpointer.serde, kind, body)

    def _store_setup(self) -> None:
        """Leave the settings with the data. A tool that attaches to an application's memory does not."""
        self._use_cases.upkeep.store_settings()


def _remove_folder(folder: str, owner: int, worker: "weakref.ref[Worker]") -> None:
    if os.getpid() != owner:  # A forked child that exits must not take its parent's memory with it.
        return
    if running := worker():  # It is still there if the program is ending.
        running.stop()
    shutil.rmtree(folder, ignore_errors=True)
