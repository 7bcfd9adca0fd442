-- Each write to vSphere, stored before it is sent. Afterwards its entry holds what was read back.
CREATE TABLE writes (
    number INTEGER PRIMARY KEY, -- the time in microseconds, or the last number plus 1
    jid    TEXT NOT NULL,
    ended  INTEGER NOT NULL,    -- 0 until it has been read back
    entry  TEXT NOT NULL        -- JSON
);
CREATE INDEX writes_by_job ON writes (jid, number);
CREATE INDEX writes_unended ON writes (number) WHERE NOT ended;
