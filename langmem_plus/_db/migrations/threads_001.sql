-- `token` changes whenever stored messages are changed or removed, which invalidates every process's cache.
-- `messages` counts the numbers handed out to the thread's messages.
CREATE TABLE threads (
    id {serial},
    name {text} NOT NULL UNIQUE,
    token {text} NOT NULL,
    messages {int} NOT NULL DEFAULT 0
);
