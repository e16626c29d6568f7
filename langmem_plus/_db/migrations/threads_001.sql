-- `token` changes whenever stored messages are changed or removed, which invalidates every process's cache.
-- `copy_of` names the thread it was copied from, and is empty if it was imported from another checkpointer.
-- `guarded` is 1 if the name has been deleted before or has blanked messages, so that late writes need checking.
CREATE TABLE threads (
    id {serial},
    name {text} NOT NULL UNIQUE,
    token {text} NOT NULL,
    guarded {int} NOT NULL DEFAULT 0,
    copy_of {text}
);
CREATE INDEX threads_copies ON threads (copy_of) WHERE copy_of IS NOT NULL;

-- In every table, `type` and `body` are what the serde made. A checkpoint's body leaves out the channel values.
CREATE TABLE checkpoints (
    thread {int} NOT NULL REFERENCES threads ON DELETE CASCADE,
    ns {text} NOT NULL,
    id {text} NOT NULL,
    parent {text},
    run_id {text},
    at {int} NOT NULL,
    meta_type {text} NOT NULL,
    meta {blob} NOT NULL,
    type {text} NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (thread, ns, id)
);
CREATE INDEX checkpoints_run ON checkpoints (run_id) WHERE run_id IS NOT NULL;

-- `name` is "<version>:<channel>". Here and in `writes`, runs of messages are replaced by ranges of their numbers,
-- and `refs` lists those ranges as JSON, so that unused messages can be found without the serde.
CREATE TABLE channel_values (
    thread {int} NOT NULL REFERENCES threads ON DELETE CASCADE,
    ns {text} NOT NULL,
    name {text} NOT NULL,
    refs {text},
    type {text} NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (thread, ns, name)
) {clustered};

-- No foreign key to `checkpoints`: writes can arrive before the checkpoint that they belong to.
CREATE TABLE writes (
    thread {int} NOT NULL REFERENCES threads ON DELETE CASCADE,
    ns {text} NOT NULL,
    checkpoint {text} NOT NULL,
    task {text} NOT NULL,
    idx {int} NOT NULL,
    task_path {text} NOT NULL,
    channel {text} NOT NULL,
    refs {text},
    type {text} NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (thread, ns, checkpoint, task, idx)
) {clustered};

-- Each version of each message, once per thread. Nothing is shared between threads, so deleting one really deletes.
CREATE TABLE messages (
    thread {int} NOT NULL REFERENCES threads ON DELETE CASCADE,
    number {int} NOT NULL,
    message_id {text},
    type {text} NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (thread, number)
);
CREATE INDEX messages_id ON messages (thread, message_id);

-- Messages whose content was forgotten. A run that still holds one gets it blanked again when it saves.
CREATE TABLE blanked (
    thread {int} NOT NULL REFERENCES threads ON DELETE CASCADE,
    message_id {text} NOT NULL,
    PRIMARY KEY (thread, message_id)
) {clustered};

-- Deleted threads, by a hash of their name. A checkpoint up to `id` is dead; with `exact`, only the one with that id.
CREATE TABLE dead_checkpoints (
    thread_hash {text} NOT NULL,
    id {text} NOT NULL,
    exact {int} NOT NULL,
    PRIMARY KEY (thread_hash, id, exact)
) {clustered};
