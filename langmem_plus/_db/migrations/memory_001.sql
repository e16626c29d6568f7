-- Times are microseconds since the epoch, UTC.

CREATE TABLE settings (name {text} PRIMARY KEY, value {text} NOT NULL);

-- Every write to a scope starts by raising `version`, which also locks the scope. `epoch` rises when something is
-- removed, and `brief` when standing facts may have changed. `token` is the opaque key that Chroma sees.
CREATE TABLE scopes (
    id {serial},
    labels {text} NOT NULL UNIQUE,
    token {text} NOT NULL,
    version {int} NOT NULL DEFAULT 1,
    epoch {int} NOT NULL DEFAULT 0,
    brief {int} NOT NULL DEFAULT 0
);

-- `watermark` is the last message consolidated. `thread` is 1 once a graph has bound the name to this scope.
CREATE TABLE sessions (
    id {serial},
    scope {int} NOT NULL REFERENCES scopes ON DELETE CASCADE,
    name {text} NOT NULL,
    thread {int} NOT NULL DEFAULT 0,
    watermark {int} NOT NULL DEFAULT 0,
    open_calls {text},
    brief_version {int},
    brief {text},
    UNIQUE (scope, name)
);
CREATE UNIQUE INDEX sessions_thread ON sessions (name) WHERE thread = 1;

-- `changed` is the scope's version at the last change, which lets caches catch up. The versions of a fact share a
-- `lineage`. `turn` places its latest statement in the order of capture. `single` marks a one-valued attribute.
CREATE TABLE records (
    seq {serial},
    id {text} NOT NULL,
    scope {int} NOT NULL REFERENCES scopes ON DELETE CASCADE,
    changed {int} NOT NULL,
    kind {text} NOT NULL,
    state {text} NOT NULL,
    source {text} NOT NULL,
    at {int} NOT NULL,
    session {text},
    speaker {text},
    message_id {text},
    digest {text},
    importance {real} NOT NULL,
    expires_at {int},
    outcome {text},
    entity {text},
    attribute {text},
    category {text},
    confidence {real},
    single {int} NOT NULL,
    pinned {int} NOT NULL,
    lineage {text},
    replaces {text},
    valid_from {int},
    valid_to {int},
    confirmed_at {int},
    faded_at {int},
    turn {real},
    used_at {int},
    value {text},
    data {text},
    text {text} NOT NULL,
    UNIQUE (scope, id)
);
CREATE INDEX records_changed ON records (scope, changed);
CREATE INDEX records_session ON records (scope, session, seq);
CREATE INDEX records_message ON records (scope, message_id, session) WHERE message_id IS NOT NULL;
CREATE INDEX records_derived ON records (scope, kind, session) WHERE kind <> 'episode';
CREATE INDEX records_attribute ON records (scope, attribute) WHERE attribute IS NOT NULL;
CREATE INDEX records_wording ON records (scope, digest) WHERE lineage IS NOT NULL;
CREATE INDEX records_lineage ON records (scope, lineage) WHERE lineage IS NOT NULL;

CREATE TABLE sources (
    record {int} NOT NULL REFERENCES records ON DELETE CASCADE,
    episode {int} REFERENCES records ON DELETE SET NULL,
    quote {text} NOT NULL,
    source {text} NOT NULL,
    speaker {text},
    session {text},
    message_id {text},
    at {int} NOT NULL,
    extractor {text} NOT NULL
);
CREATE INDEX sources_record ON sources (record);
CREATE INDEX sources_episode ON sources (episode);

-- The unit of search: characters `start` to `stop` of a record. `terms` holds 32-bit hashes of its search terms.
-- `vector` holds little-endian 16-bit floats: NULL until embedded, empty if the piece is searched by keyword alone.
CREATE TABLE pieces (
    id {serial},
    record {int} NOT NULL REFERENCES records ON DELETE CASCADE,
    start {int} NOT NULL,
    stop {int} NOT NULL,
    traits {int} NOT NULL,
    attempts {int} NOT NULL DEFAULT 0,
    terms {blob} NOT NULL,
    vector {blob}
);
CREATE INDEX pieces_record ON pieces (record);
CREATE INDEX pieces_unembedded ON pieces (id) WHERE vector IS NULL;

-- Pieces whose entry in Chroma is out of date. Whether to write or delete the entry follows from `pieces`.
CREATE TABLE outbox (id {serial}, scope {int} NOT NULL, piece {int} NOT NULL);
CREATE INDEX outbox_scope ON outbox (scope);

-- One row per session that has messages above its watermark. Its times are real, not the application's clock.
-- `urgent` is 1 after a correction, and 3 if the session has also ended.
CREATE TABLE jobs (
    id {serial},
    scope {int} NOT NULL REFERENCES scopes ON DELETE CASCADE,
    session {int} NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE,
    due {int} NOT NULL,
    needs_model {int} NOT NULL,
    urgent {int} NOT NULL,
    attempts {int} NOT NULL DEFAULT 0,
    error {text},
    owner {text},
    leased_until {int} NOT NULL DEFAULT 0
);
CREATE INDEX jobs_scope ON jobs (scope);
CREATE INDEX jobs_due ON jobs (due);

CREATE TABLE model_usage (
    scope {int} NOT NULL REFERENCES scopes ON DELETE CASCADE,
    day {int} NOT NULL,
    calls {int} NOT NULL,
    input_tokens {int} NOT NULL,
    output_tokens {int} NOT NULL,
    PRIMARY KEY (scope, day)
);

CREATE TABLE events (
    seq {serial},
    scope {int} NOT NULL REFERENCES scopes ON DELETE CASCADE,
    at {int} NOT NULL,
    action {text} NOT NULL,
    reason {text} NOT NULL,
    session {text},
    record_id {text},
    text {text} NOT NULL
);
CREATE INDEX events_scope ON events (scope, seq);

-- `considered` is a JSON list of [record id, verdict, score, parts]. `shared` lists the tokens of other scopes read.
-- `stamp` holds the token cap and the state of those scopes.
-- `counted` is 1 once the records' `used_at` has been brought up to date.
CREATE TABLE injections (
    seq {serial},
    id {text} NOT NULL,
    scope {int} NOT NULL REFERENCES scopes ON DELETE CASCADE,
    at {int} NOT NULL,
    session {text} NOT NULL,
    run {text},
    message_id {text},
    procedures {text},
    stamp {text} NOT NULL,
    shared {text},
    counted {int} NOT NULL DEFAULT 0,
    query {text} NOT NULL,
    brief_text {text} NOT NULL,
    hits_text {text} NOT NULL,
    considered {text} NOT NULL
);
CREATE INDEX injections_session ON injections (scope, session, seq);
CREATE INDEX injections_uncounted ON injections (seq) WHERE counted = 0;
CREATE INDEX injections_shared ON injections (seq) WHERE shared IS NOT NULL;

CREATE TABLE answers (
    injection {int} NOT NULL REFERENCES injections ON DELETE CASCADE,
    message_id {text} NOT NULL,
    PRIMARY KEY (injection, message_id)
) {clustered};

-- Hashes of the identities of deleted messages, so that capturing their thread again does not bring them back.
CREATE TABLE tombstones (hash {text} PRIMARY KEY) {clustered};

-- The store. `namespace` has a dot after each label. `touched` is the real time of the last put, for ordering.
-- `fields` lists the JSON paths to embed, and `embedder` names what has embedded them. In a scope's namespace,
-- `record_id` is the fact that the key stands for, and `promoted` is 1 if this value is what became that fact.
CREATE TABLE items (
    id {serial},
    namespace {text} NOT NULL,
    key {text} NOT NULL,
    created {int} NOT NULL,
    updated {int} NOT NULL,
    touched {int} NOT NULL,
    ttl {int},
    expires_at {int},
    fields {text},
    embedder {text},
    record_id {text},
    promoted {int} NOT NULL,
    value {text} NOT NULL,
    UNIQUE (namespace, key)
);
CREATE INDEX items_expiry ON items (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE item_vectors (item {int} PRIMARY KEY REFERENCES items ON DELETE CASCADE, vectors {blob} NOT NULL);

-- The middleware's running summaries. Each covers all of its thread that comes before the message `marker`.
-- The trim node keeps here a summary that it had to cut short, under a hash of what is left of it.
CREATE TABLE windows (
    id {serial},
    session {int} NOT NULL REFERENCES sessions ON DELETE CASCADE,
    marker {text} NOT NULL,
    summary {text} NOT NULL
);
CREATE INDEX windows_session ON windows (session, id);

-- A deletion whose purge is still to come. `threads` is what remains to be done to checkpoints, as JSON.
CREATE TABLE erasures (id {serial}, requested {int} NOT NULL, threads {text});

-- People's verdicts on a record: whether it helped in one injection, or, where `injection` is '', whether it is right.
CREATE TABLE feedback (
    record {int} NOT NULL REFERENCES records ON DELETE CASCADE,
    injection {text} NOT NULL,
    good {int} NOT NULL,
    PRIMARY KEY (record, injection)
) {clustered};
