-- Tables have singular names and may change; the views in db/views.sql are the interface.
-- An id is a hash of the row's key, so databases merge without renumbering. A stamp counts
-- microseconds since 1970, and of two rows with one key a merge keeps the later.

CREATE TABLE setup ( -- where and how times are taken
    id INTEGER PRIMARY KEY,
    target TEXT NOT NULL,
    backend TEXT NOT NULL,
    device TEXT NOT NULL,
    model TEXT NOT NULL, -- the device's name under any driver
    machine TEXT NOT NULL,
    threads INTEGER NOT NULL,
    driver TEXT NOT NULL,
    compiler TEXT NOT NULL,
    flags TEXT NOT NULL,
    method TEXT NOT NULL,
    support_version INTEGER NOT NULL
) STRICT;

CREATE TABLE run ( -- one command's work on one setup
    id INTEGER PRIMARY KEY,
    setup INTEGER NOT NULL REFERENCES setup,
    started INTEGER NOT NULL,
    seed TEXT NOT NULL,
    stamp INTEGER NOT NULL, -- of its last write
    command TEXT NOT NULL,
    boot_id TEXT NOT NULL,
    facts TEXT NOT NULL,
    profile TEXT,
    number INTEGER -- derived: 1 is the earliest
) STRICT;
CREATE INDEX run_by_setup ON run (setup, started);

CREATE TABLE problem ( -- an op, a shape and its inputs on one setup
    id INTEGER PRIMARY KEY,
    setup INTEGER NOT NULL REFERENCES setup,
    op TEXT NOT NULL,
    signature TEXT NOT NULL,
    shape TEXT NOT NULL,
    data TEXT, -- the hash of the user's files
    cache TEXT NOT NULL,
    residence TEXT NOT NULL,
    fields TEXT NOT NULL,
    flops REAL,
    bytes REAL,
    weight REAL NOT NULL,
    stamp INTEGER NOT NULL,
    stale INTEGER NOT NULL DEFAULT 0 -- derived: a later run had other tools, or another signature
) STRICT;

CREATE TABLE source ( -- the text of a variant or a layout, packed as in an SQLite archive
    id INTEGER PRIMARY KEY,
    size INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;

CREATE TABLE variant (
    id INTEGER PRIMARY KEY,
    op TEXT NOT NULL,
    template TEXT NOT NULL,
    params TEXT NOT NULL,
    hash TEXT NOT NULL,
    layout TEXT,
    layout_hash TEXT,
    arch TEXT,
    features TEXT NOT NULL,
    arithmetic TEXT,
    source INTEGER, -- null where only the times were kept
    layout_source INTEGER
) STRICT;
CREATE INDEX variant_by_hash ON variant (hash);

CREATE TABLE measurement ( -- the latest result of a variant on a problem
    problem INTEGER NOT NULL REFERENCES problem,
    variant INTEGER NOT NULL REFERENCES variant,
    run INTEGER NOT NULL REFERENCES run,
    first_stamp INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    status TEXT NOT NULL,
    time_ms REAL,
    spread REAL,
    samples INTEGER,
    final INTEGER NOT NULL,
    verified INTEGER NOT NULL,
    outdated INTEGER NOT NULL, -- its template and params now give other text
    prepare_ms REAL,
    write_ms REAL,
    kernel_ms REAL,
    read_ms REAL,
    compile_ms REAL,
    temperature REAL,
    cpu_mhz REAL,
    gpu_mhz REAL,
    memory_mhz REAL,
    log TEXT,
    PRIMARY KEY (problem, variant),
    CONSTRAINT "a known status" CHECK (status = 'ok' OR status = 'slow' OR status = 'compile'
        OR status = 'launch' OR status = 'wrong' OR status = 'crash' OR status = 'timeout'),
    CONSTRAINT "a time for an ok result" CHECK (status <> 'ok' OR coalesce(time_ms, 0) > 0)
) STRICT, WITHOUT ROWID;
CREATE INDEX measurement_by_time ON measurement (problem, status, time_ms);
CREATE INDEX measurement_wrong ON measurement (variant) WHERE status = 'wrong';

CREATE TABLE label ( -- the default, and landmarks such as the textbook kernel
    problem INTEGER NOT NULL REFERENCES problem,
    name TEXT NOT NULL,
    variant INTEGER NOT NULL REFERENCES variant,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (problem, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE crowning ( -- each time that a run chose or confirmed a problem's best variant
    problem INTEGER NOT NULL REFERENCES problem,
    stamp INTEGER NOT NULL,
    variant INTEGER NOT NULL REFERENCES variant,
    run INTEGER NOT NULL REFERENCES run,
    time_ms REAL NOT NULL,
    spread REAL,
    ties TEXT NOT NULL,
    PRIMARY KEY (problem, stamp, variant)
) STRICT, WITHOUT ROWID;

CREATE TABLE control ( -- a known variant timed again, to show drift
    run INTEGER NOT NULL REFERENCES run,
    stamp INTEGER NOT NULL,
    problem INTEGER NOT NULL REFERENCES problem,
    variant INTEGER NOT NULL REFERENCES variant,
    time_ms REAL NOT NULL,
    temperature REAL,
    cpu_mhz REAL,
    gpu_mhz REAL,
    memory_mhz REAL,
    PRIMARY KEY (run, stamp)
) STRICT, WITHOUT ROWID;

CREATE TABLE ceiling (
    run INTEGER NOT NULL REFERENCES run,
    stamp INTEGER NOT NULL,
    kind TEXT NOT NULL, -- read, in GB/s; or f32, f64 or int8, in Gop/s
    level TEXT,
    capacity REAL,
    rate REAL NOT NULL,
    PRIMARY KEY (run, stamp)
) STRICT, WITHOUT ROWID;

CREATE TABLE attempt ( -- a variant that was started and has no result from that start
    problem INTEGER NOT NULL REFERENCES problem,
    variant INTEGER NOT NULL REFERENCES variant,
    run INTEGER NOT NULL REFERENCES run,
    boot_id TEXT NOT NULL,
    in_flight INTEGER NOT NULL,
    interruptions INTEGER NOT NULL,
    PRIMARY KEY (problem, variant)
) STRICT, WITHOUT ROWID;
