-- `analyser` is the version of the text analyser that made the piece. The default covers the pieces that exist, so no
-- row is rewritten. The index finds outdated pieces, or that there are none, without a scan.
ALTER TABLE pieces ADD COLUMN analyser {int} NOT NULL DEFAULT 1;
CREATE INDEX pieces_analyser ON pieces (analyser, record);

-- A short line on when a record matters, such as "meals, recipes, restaurants". It is a further key to the record.
ALTER TABLE records ADD COLUMN matters {text};

-- An injection's blocks stay by the message whose marker is `anchor`, and follow those of the injection `parent`.
-- `news_text` is what it gave of the brief: all of it, what had changed, or nothing. `given` lists the records shown.
ALTER TABLE injections ADD COLUMN anchor {text};
ALTER TABLE injections ADD COLUMN parent {text};
ALTER TABLE injections ADD COLUMN news_text {text};
ALTER TABLE injections ADD COLUMN given {text};
CREATE INDEX injections_id ON injections (scope, id);

-- The request that an answer's signed reasoning is bound to. `reasoning` is a digest of that reasoning.
CREATE TABLE seals (
    injection {int} NOT NULL REFERENCES injections ON DELETE CASCADE,
    reasoning {text} NOT NULL,
    length {int} NOT NULL,
    messages {text} NOT NULL,
    preamble {text} NOT NULL,
    stripped {int} NOT NULL,
    PRIMARY KEY (injection, reasoning)
) {clustered};

-- A fact ends by itself at `ends_at`, and the fact `resumes` then holds again. A plan's date has passed at `due`.
ALTER TABLE records ADD COLUMN ends_at {int};
ALTER TABLE records ADD COLUMN resumes {text};
ALTER TABLE records ADD COLUMN due {int};
CREATE INDEX records_timed ON records (scope)
    WHERE (state = 'scheduled' OR (state IN ('live', 'dormant') AND coalesce(ends_at, due) IS NOT NULL));
CREATE INDEX records_unapproved ON records (scope) WHERE state IN ('pending', 'rejected');

-- The scope that takes the facts about the user from a session, if that is not the session's own.
ALTER TABLE sessions ADD COLUMN personal {int} REFERENCES scopes ON DELETE SET NULL;
CREATE INDEX sessions_personal ON sessions (personal) WHERE personal IS NOT NULL;

-- The few facts that may give an entity further names.
CREATE INDEX records_with_data ON records (scope) WHERE kind = 'fact' AND data IS NOT NULL;

-- The application's labels, as a JSON list with an object for each distinct source. A source repeats its message's.
ALTER TABLE records ADD COLUMN metadata {text};
ALTER TABLE sources ADD COLUMN metadata {text};

-- `was_incognito` is 1 once any run of the thread has been. `mark` is a hash by which a message of such a run is known.
ALTER TABLE sessions ADD COLUMN was_incognito {int} NOT NULL DEFAULT 0;
CREATE TABLE unrecorded (
    session {int} NOT NULL REFERENCES sessions ON DELETE CASCADE,
    mark {text} NOT NULL,
    PRIMARY KEY (session, mark)
) {clustered};

-- What a lifetime may apply to. An action's `faded_at` is when its output was deleted.
CREATE INDEX records_expiring ON records (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX records_said ON records (kind, state, at) WHERE kind <> 'fact' AND session IS NOT NULL;
CREATE INDEX records_with_output ON records (at) WHERE kind = 'episode' AND source = 'tool' AND faded_at IS NULL;
CREATE INDEX records_fading ON records (coalesce(faded_at, confirmed_at))
    WHERE kind = 'fact' AND state = 'live' AND pinned = 0 AND source <> 'application'
    AND importance < 0.8 AND category NOT IN ('identity', 'health');

-- `value_key` is a coarse digest of a fact's value. With these, a new fact is not compared with all of its attribute.
ALTER TABLE records ADD COLUMN value_key {text};
CREATE INDEX records_value ON records (scope, value_key, attribute) WHERE attribute IS NOT NULL;
CREATE INDEX records_one_valued ON records (scope, attribute, state, seq) WHERE attribute IS NOT NULL AND single = 1;
CREATE INDEX records_disputed ON records (scope, lineage) WHERE state = 'disputed';

-- The threads in which a search tool has shown a record. `since` is the `seq` of the last record stored by then.
CREATE TABLE searches (
    record {int} NOT NULL REFERENCES records ON DELETE CASCADE,
    thread {text} NOT NULL,
    since {int} NOT NULL
);
CREATE INDEX searches_record ON searches (record);

-- The logs name a shared scope by its token.
CREATE INDEX scopes_token ON scopes (token);

-- The few sessions that a deletion has to change or follow.
CREATE INDEX sessions_with_brief ON sessions (scope) WHERE brief IS NOT NULL;
CREATE INDEX sessions_with_calls ON sessions (scope) WHERE open_calls IS NOT NULL;
CREATE INDEX sessions_of_project ON sessions (scope) WHERE personal IS NOT NULL;
