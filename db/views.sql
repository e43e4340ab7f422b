-- The views, which are made afresh after any migration.

DROP VIEW IF EXISTS runs;
CREATE VIEW runs AS
SELECT r.number AS run, s.target, s.device, s.model, s.machine, s.driver, s.compiler, s.flags,
       s.threads, strftime('%Y-%m-%d %H:%M:%S', r.started / 1000000, 'unixepoch') AS started,
       (r.stamp - r.started) / 1e6 AS seconds, r.command, r.seed, r.facts, r.id AS run_id
FROM run r JOIN setup s ON s.id = r.setup
ORDER BY r.number;

DROP VIEW IF EXISTS ceilings;
CREATE VIEW ceilings AS
SELECT s.target, s.backend, s.device, s.machine, s.threads, c.kind, c.level, c.capacity, c.rate,
       strftime('%Y-%m-%d %H:%M:%S', max(c.stamp) / 1000000, 'unixepoch') AS measured
FROM ceiling c JOIN run r ON r.id = c.run JOIN setup s ON s.id = r.setup
GROUP BY s.backend, s.device, s.machine, s.threads, c.kind, c.level;

DROP VIEW IF EXISTS results;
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
       coalesce(m.ranked_ms, m.time_ms) AS ranked_ms, m.threads_used
FROM measurement m
JOIN problem p ON p.id = m.problem
JOIN setup s ON s.id = p.setup
JOIN variant v ON v.id = m.variant;

-- The results whose variant was wrong or crashed on another problem of their setup. A wrong
-- answer under an earlier reference does not count against a result that came after it.
DROP VIEW IF EXISTS barred;
CREATE VIEW barred AS
SELECT m.problem, m.variant, w.problem AS wrong_on
FROM measurement m
CROSS JOIN measurement w INDEXED BY measurement_faults
    ON w.variant = m.variant AND w.status IN ('wrong', 'crash')
CROSS JOIN problem p ON p.id = m.problem
CROSS JOIN problem q ON q.id = w.problem AND q.setup = p.setup AND q.id <> p.id
WHERE w.status = 'crash' OR w.reference IS m.reference OR w.stamp > m.stamp;

-- Each problem's last crowned variant that is still ok and not barred.
DROP VIEW IF EXISTS champions;
CREATE VIEW champions AS
SELECT p.id AS problem_id, c.variant AS variant_id, c.ties, c.stamp
FROM problem p CROSS JOIN crowning c
WHERE c.problem = p.id AND (c.stamp, c.variant) = (
    SELECT k.stamp, k.variant FROM crowning k CROSS JOIN measurement m USING (problem, variant)
    WHERE k.problem = p.id AND m.status = 'ok'
      AND NOT EXISTS (SELECT 1 FROM barred b WHERE b.problem = k.problem AND b.variant = k.variant)
    ORDER BY k.stamp DESC, k.variant DESC LIMIT 1);

-- Champions of different setups were not timed together, so their times do not choose among them.
DROP VIEW IF EXISTS winners;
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

DROP VIEW IF EXISTS controls;
CREATE VIEW controls AS
SELECT r.number AS run, s.target, s.device, p.op, p.shape, (c.stamp - r.started) / 1e6 AS seconds,
       c.time_ms, c.temperature, c.cpu_mhz, c.gpu_mhz, c.memory_mhz, v.hash AS variant,
       c.problem AS problem_id
FROM control c
JOIN run r ON r.id = c.run
JOIN setup s ON s.id = r.setup
JOIN problem p ON p.id = c.problem
JOIN variant v ON v.id = c.variant;

DROP VIEW IF EXISTS verifications;
CREATE VIEW verifications AS
SELECT s.target, s.device, c.op, c.choices, c.shape, c.template, c.params, c.status, c.log,
       c.hash AS variant, s.machine, s.threads, s.driver, s.compiler,
       strftime('%Y-%m-%d %H:%M:%f', c.stamp / 1e6, 'unixepoch') AS verified
FROM verification c JOIN setup s ON s.id = c.setup;

-- The LIMIT has the base unpacked once, and not for every piece.
DROP VIEW IF EXISTS source_text;
CREATE VIEW source_text AS
SELECT t.id, iif(t.base IS NULL, CAST(sqlar_uncompress(t.data, t.size) AS TEXT), (
    SELECT group_concat(iif(piece.type = 'text', piece.value, CAST(substr(
               b.bytes, json_extract(piece.value, '$[0]') + 1, json_extract(piece.value, '$[1]')
           ) AS TEXT)), '')
    FROM (SELECT sqlar_uncompress(data, size) AS bytes FROM source WHERE id = t.base LIMIT 1) b
    CROSS JOIN json_each(CAST(sqlar_uncompress(t.data, t.size) AS TEXT)) piece)) AS text
FROM source t;

DROP VIEW IF EXISTS sources;
CREATE VIEW sources AS
SELECT v.hash AS variant, v.op, v.template, v.params,
       (SELECT text FROM source_text WHERE id = v.source) AS text, v.layout,
       (SELECT text FROM source_text WHERE id = v.layout_source) AS layout_text
FROM variant v WHERE v.source IS NOT NULL;
