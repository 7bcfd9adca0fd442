-- Times are Unix milliseconds.

-- One row for each vSphere object, kept after its removal for the sake of its history.
CREATE TABLE objects (
    serial  INTEGER PRIMARY KEY,
    vcenter TEXT NOT NULL,
    id      TEXT NOT NULL,
    profile TEXT NOT NULL,  -- JSON: what vSphere last said of it
    grains  TEXT NOT NULL,  -- JSON: what grains.setval gave it
    removed INTEGER
);

CREATE TABLE compliance (
    object INTEGER PRIMARY KEY,
    record TEXT NOT NULL    -- JSON: the verdict on each state, and what has been announced
);

CREATE TABLE events (
    sequence INTEGER PRIMARY KEY,
    event_id TEXT NOT NULL UNIQUE,
    object   INTEGER,
    time     INTEGER NOT NULL,
    tag      TEXT NOT NULL,
    data     TEXT NOT NULL, -- JSON
    job      TEXT,          -- JSON: the synthetic job, until it is sent
    sent     INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_object ON events (object, sequence);
CREATE INDEX events_unsent ON events (sequence) WHERE NOT sent;

-- The jobs that can write and were begun in the last hour, so that none is begun again after a restart.
CREATE TABLE jobs (
    time   INTEGER NOT NULL,
    jid    TEXT NOT NULL,
    object INTEGER NOT NULL,
    PRIMARY KEY (time, jid, object)
) WITHOUT ROWID;

-- The lowstate index.
CREATE TABLE terms (
    number INTEGER PRIMARY KEY,
    class  INTEGER NOT NULL, -- layer * 4 + field
    text   TEXT NOT NULL
);
CREATE TABLE minions (
    id    TEXT PRIMARY KEY,
    entry TEXT NOT NULL,     -- JSON: when it was read, and how far it can be trusted
    terms BLOB NOT NULL      -- a portable Roaring bitmap of term numbers
);

-- Small things that outlast a restart: the pause, the breaker, held mends, and the like.
CREATE TABLE notes (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL -- JSON
) WITHOUT ROWID;

CREATE TABLE journal (
    cursor INTEGER PRIMARY KEY,
    object INTEGER NOT NULL,
    time   INTEGER NOT NULL,
    entry  TEXT NOT NULL -- JSON
);
CREATE INDEX journal_by_object ON journal (object, cursor);

-- The last settings seen, by which changes made while the engine was down are found. An object's
-- row holds only what differs from its kind's pattern, which is the first table of that family ever seen.
CREATE TABLE patterns (
    name     TEXT PRIMARY KEY, -- kind.family
    settings TEXT NOT NULL     -- JSON
);
CREATE TABLE settings (
    object      INTEGER NOT NULL,
    pattern     TEXT NOT NULL,
    differences TEXT NOT NULL, -- JSON
    PRIMARY KEY (object, pattern)
);

-- Each change in an object's entry (state '') or in one state's. A NULL entry says that it is gone.
CREATE TABLE history (
    object INTEGER NOT NULL,
    state  TEXT NOT NULL,
    time   INTEGER NOT NULL,
    entry  TEXT,               -- JSON
    PRIMARY KEY (object, state, time)
) WITHOUT ROWID;

-- The spans of time in which each vCenter was being watched.
CREATE TABLE coverage (
    vcenter TEXT NOT NULL,
    began   INTEGER NOT NULL,
    ended   INTEGER NOT NULL,
    PRIMARY KEY (vcenter, began)
) WITHOUT ROWID;
