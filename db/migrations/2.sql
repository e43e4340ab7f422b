-- With a base, a source is a JSON list of pieces: text, or [offset, length] in the bytes of the
-- base. A base has no base itself.
ALTER TABLE source ADD COLUMN base INTEGER;

-- The share of the problem's bytes that the variant must move; null is all of them.
ALTER TABLE measurement ADD COLUMN traffic REAL;

CREATE TABLE roof ( -- derived: each setup's ceilings, from its own machine or else from a like one
    setup INTEGER NOT NULL REFERENCES setup,
    kind TEXT NOT NULL,
    capacity REAL NOT NULL, -- infinite but for a cache
    level TEXT,
    rate REAL NOT NULL,
    PRIMARY KEY (setup, kind, capacity)
) STRICT, WITHOUT ROWID;
