-- setup.flags, setup.method and setup.support_version are no longer written. They stay, as ids are
-- hashes of them.

-- A header takes these from the variant that it generates.
ALTER TABLE variant DROP COLUMN layout_hash;
ALTER TABLE variant DROP COLUMN arch;
ALTER TABLE variant DROP COLUMN features;

-- The shape's choices alone. A signature is now that of one combination of them.
ALTER TABLE problem ADD COLUMN choices TEXT;

-- The time that orders a result among its problem's others, where that is not time_ms: machines
-- drift between races, so these are put on one scale by their ratios to the winner.
ALTER TABLE measurement ADD COLUMN ranked_ms REAL;
CREATE INDEX measurement_ranked ON measurement (problem) WHERE ranked_ms IS NOT NULL;

-- The hash of the reference and tolerance that judged it.
ALTER TABLE measurement ADD COLUMN reference TEXT;

CREATE TABLE verification ( -- a variant's latest check on the edges of one combination of choices
    setup INTEGER NOT NULL REFERENCES setup,
    hash TEXT NOT NULL, -- the variant's
    signature TEXT NOT NULL, -- a hash of the op's contract for those choices
    stamp INTEGER NOT NULL,
    op TEXT NOT NULL,
    choices TEXT NOT NULL,
    template TEXT NOT NULL,
    params TEXT NOT NULL,
    reference TEXT NOT NULL,
    status TEXT NOT NULL,
    log TEXT,
    PRIMARY KEY (setup, hash, signature)
) STRICT, WITHOUT ROWID;

CREATE VIEW verifications AS
SELECT s.target, s.device, c.op, c.choices, c.template, c.params, c.status, c.log,
       c.hash AS variant, s.machine, s.threads, s.driver, s.compiler,
       strftime('%Y-%m-%d %H:%M:%f', c.stamp / 1e6, 'unixepoch') AS verified
FROM verification c JOIN setup s ON s.id = c.setup;

DROP VIEW results;
CREATE VIEW results AS
SELECT s.target, s.device, p.op, p.shape, v.template, v.params, m.status, m.time_ms, m.spread,
       p.flops / m.time_ms / 1e6 AS gflops,
       p.bytes * coalesce(m.traffic, 1) / m.time_ms / 1e6 AS gb_per_s,
       max(
           p.flops / (
               SELECT rate FROM roof WHERE setup = s.id AND kind = coalesce(
                   v.arithmetic, iif(json_extract(p.fields, '$.type') = 'f64', 'f64', 'f32'))
           ),
           p.bytes * coalesce(m.traffic, 1) / (
               SELECT rate FROM roof WHERE setup = s.id AND kind = 'read'
                 AND capacity >= iif(p.cache = 'hot', p.bytes * coalesce(m.traffic, 1), 9e999)
               ORDER BY capacity
           )) / 1e6 / coalesce(m.kernel_ms, m.time_ms) AS roofline,
       (SELECT coalesce(d.ranked_ms, d.time_ms) FROM label l JOIN measurement d USING (problem, variant)
        WHERE l.problem = p.id AND l.name = 'default') / coalesce(m.ranked_ms, m.time_ms) AS gain,
       (SELECT group_concat(l.name, ' ') FROM label l
        WHERE l.problem = p.id AND l.variant = v.id) AS label,
       p.stale OR m.outdated AS stale,
       m.prepare_ms, m.write_ms, m.kernel_ms, m.read_ms, m.compile_ms, m.samples, m.final,
       m.verified, m.temperature, m.cpu_mhz, m.gpu_mhz, m.memory_mhz,
       (SELECT r.number FROM run r WHERE r.id = m.run) AS run,
       strftime('%Y-%m-%d %H:%M:%f', m.stamp / 1e6, 'unixepoch') AS measured,
       p.fields, p.flops, p.bytes * coalesce(m.traffic, 1) AS bytes, p.weight, p.data, p.cache,
       p.residence, s.backend, s.model, s.machine, s.threads, s.driver, s.compiler, s.flags,
       v.hash AS variant, v.layout, m.log, m.problem AS problem_id, m.variant AS variant_id,
       coalesce(m.ranked_ms, m.time_ms) AS ranked_ms
FROM measurement m
JOIN problem p ON p.id = m.problem
JOIN setup s ON s.id = p.setup
JOIN variant v ON v.id = m.variant;

-- The results whose variant was wrong on some problem of their setup. A wrong answer under an
-- earlier reference does not count against a result that came after it.
CREATE VIEW barred AS
SELECT m.problem, m.variant, w.problem AS wrong_on
FROM measurement m
CROSS JOIN measurement w INDEXED BY measurement_wrong ON w.variant = m.variant AND w.status = 'wrong'
CROSS JOIN problem p ON p.id = m.problem
CROSS JOIN problem q ON q.id = w.problem AND q.setup = p.setup
WHERE w.reference IS m.reference OR w.stamp > m.stamp;

-- Each problem's last crowned variant that is still ok and not barred.
DROP VIEW champions;
CREATE VIEW champions AS
SELECT p.id AS problem_id, c.variant AS variant_id, c.ties, c.stamp
FROM problem p CROSS JOIN crowning c
WHERE c.problem = p.id AND (c.stamp, c.variant) = (
    SELECT k.stamp, k.variant FROM crowning k CROSS JOIN measurement m USING (problem, variant)
    WHERE k.problem = p.id AND m.status = 'ok'
      AND NOT EXISTS (SELECT 1 FROM barred b WHERE b.problem = k.problem AND b.variant = k.variant)
    ORDER BY k.stamp DESC, k.variant DESC LIMIT 1);

-- Champions of different setups were not timed together, so their times do not choose among them.
DROP VIEW winners;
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
