-- Tables have singular names and may change; views have plural names and are the interface.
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

CREATE VIEW runs AS
SELECT r.number AS run, s.target, s.device, s.model, s.machine, s.driver, s.compiler, s.flags,
       s.threads, strftime('%Y-%m-%d %H:%M:%S', r.started / 1000000, 'unixepoch') AS started,
       (r.stamp - r.started) / 1e6 AS seconds, r.command, r.seed, r.facts, r.id AS run_id
FROM run r JOIN setup s ON s.id = r.setup
ORDER BY r.number;

CREATE VIEW ceilings AS
SELECT s.target, s.backend, s.device, s.threads, c.kind, c.level, c.capacity, c.rate,
       strftime('%Y-%m-%d %H:%M:%S', max(c.stamp) / 1000000, 'unixepoch') AS measured
FROM ceiling c JOIN run r ON r.id = c.run JOIN setup s ON s.id = r.setup
GROUP BY s.backend, s.device, s.threads, c.kind, c.level;

CREATE VIEW results AS
SELECT s.target, s.device, p.op, p.shape, v.template, v.params, m.status, m.time_ms, m.spread,
       p.flops / m.time_ms / 1e6 AS gflops,
       p.bytes / m.time_ms / 1e6 AS gb_per_s,
       max(
           p.flops / (
               SELECT c.rate FROM ceilings c
               WHERE (c.backend, c.device, c.threads) = (s.backend, s.device, s.threads)
                 AND c.kind = coalesce(v.arithmetic,
                                       iif(json_extract(p.fields, '$.type') = 'f64', 'f64', 'f32'))
           ),
           p.bytes / (
               SELECT c.rate FROM ceilings c
               WHERE (c.backend, c.device, c.threads) = (s.backend, s.device, s.threads)
                 AND c.kind = 'read'
                 AND (c.capacity IS NULL OR (p.cache = 'hot' AND c.capacity >= p.bytes))
               ORDER BY c.capacity NULLS LAST
           )) / 1e6 / coalesce(m.kernel_ms, m.time_ms) AS roofline,
       (SELECT d.time_ms FROM label l JOIN measurement d USING (problem, variant)
        WHERE l.problem = p.id AND l.name = 'default') / m.time_ms AS gain,
       (SELECT group_concat(l.name, ' ') FROM label l
        WHERE l.problem = p.id AND l.variant = v.id) AS label,
       p.stale OR m.outdated AS stale,
       m.prepare_ms, m.write_ms, m.kernel_ms, m.read_ms, m.compile_ms, m.samples, m.final,
       m.verified, m.temperature, m.cpu_mhz, m.gpu_mhz, m.memory_mhz,
       (SELECT r.number FROM run r WHERE r.id = m.run) AS run,
       strftime('%Y-%m-%d %H:%M:%f', m.stamp / 1e6, 'unixepoch') AS measured,
       p.fields, p.flops, p.bytes, p.weight, p.data, p.cache, p.residence,
       s.backend, s.model, s.machine, s.threads, s.driver, s.compiler, s.flags,
       v.hash AS variant, v.layout, m.log, m.problem AS problem_id, m.variant AS variant_id
FROM measurement m
JOIN problem p ON p.id = m.problem
JOIN setup s ON s.id = p.setup
JOIN variant v ON v.id = m.variant;

-- Each problem's last crowned variant that is still ok and was wrong nowhere on its setup.
CREATE VIEW champions AS
SELECT p.id AS problem_id, c.variant AS variant_id, c.ties, c.stamp
FROM problem p CROSS JOIN crowning c
WHERE c.problem = p.id AND (c.stamp, c.variant) = (
    SELECT k.stamp, k.variant FROM crowning k CROSS JOIN measurement m USING (problem, variant)
    WHERE k.problem = p.id AND m.status = 'ok' AND NOT EXISTS (
        SELECT 1 FROM measurement w INDEXED BY measurement_wrong CROSS JOIN problem q
        WHERE w.variant = k.variant AND w.status = 'wrong' AND q.id = w.problem
          AND q.setup = p.setup)
    ORDER BY k.stamp DESC, k.variant DESC LIMIT 1);

-- Champions of different setups were not timed together, so their times do not choose among them.
CREATE VIEW winners AS
SELECT r.*, w.ties
FROM (
    SELECT c.problem_id, c.variant_id, c.ties, row_number() OVER (
               PARTITION BY s.target, s.model, p.op, p.shape
               ORDER BY p.stale OR m.outdated, p.data IS NULL, c.stamp DESC, p.id) AS place
    FROM champions c
    CROSS JOIN problem p ON p.id = c.problem_id
    CROSS JOIN setup s ON s.id = p.setup
    CROSS JOIN measurement m ON m.problem = c.problem_id AND m.variant = c.variant_id
) w CROSS JOIN results r USING (problem_id, variant_id)
WHERE w.place = 1;

CREATE VIEW controls AS
SELECT r.number AS run, s.target, s.device, p.op, p.shape, (c.stamp - r.started) / 1e6 AS seconds,
       c.time_ms, c.temperature, c.cpu_mhz, c.gpu_mhz, c.memory_mhz, v.hash AS variant,
       c.problem AS problem_id
FROM control c
JOIN run r ON r.id = c.run
JOIN setup s ON s.id = r.setup
JOIN problem p ON p.id = c.problem
JOIN variant v ON v.id = c.variant;

CREATE VIEW sources AS
SELECT v.hash AS variant, v.op, v.template, v.params,
       CAST(sqlar_uncompress(t.data, t.size) AS TEXT) AS text, v.layout,
       CAST(sqlar_uncompress(l.data, l.size) AS TEXT) AS layout_text
FROM variant v JOIN source t ON t.id = v.source LEFT JOIN source l ON l.id = v.layout_source;
