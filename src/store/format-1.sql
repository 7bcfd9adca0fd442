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
