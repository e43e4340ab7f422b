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

DROP VIEW ceilings;
CREATE VIEW ceilings AS
SELECT s.target, s.backend, s.device, s.machine, s.threads, c.kind, c.level, c.capacity, c.rate,
       strftime('%Y-%m-%d %H:%M:%S', max(c.stamp) / 1000000, 'unixepoch') AS measured
FROM ceiling c JOIN run r ON r.id = c.run JOIN setup s ON s.id = r.setup
GROUP BY s.backend, s.device, s.machine, s.threads, c.kind, c.level;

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
       (SELECT d.time_ms FROM label l JOIN measurement d USING (problem, variant)
        WHERE l.problem = p.id AND l.name = 'default') / m.time_ms AS gain,
       (SELECT group_concat(l.name, ' ') FROM label l
        WHERE l.problem = p.id AND l.variant = v.id) AS label,
       p.stale OR m.outdated AS stale,
       m.prepare_ms, m.write_ms, m.kernel_ms, m.read_ms, m.compile_ms, m.samples, m.final,
       m.verified, m.temperature, m.cpu_mhz, m.gpu_mhz, m.memory_mhz,
       (SELECT r.number FROM run r WHERE r.id = m.run) AS run,
       strftime('%Y-%m-%d %H:%M:%f', m.stamp / 1e6, 'unixepoch') AS measured,
       p.fields, p.flops, p.bytes * coalesce(m.traffic, 1) AS bytes, p.weight, p.data, p.cache,
       p.residence, s.backend, s.model, s.machine, s.threads, s.driver, s.compiler, s.flags,
       v.hash AS variant, v.layout, m.log, m.problem AS problem_id, m.variant AS variant_id
FROM measurement m
JOIN problem p ON p.id = m.problem
JOIN setup s ON s.id = p.setup
JOIN variant v ON v.id = m.variant;

-- A champion that came without its text cannot be baked, so it displaces none that can.
DROP VIEW winners;
CREATE VIEW winners AS
SELECT r.*, w.ties
FROM (
    SELECT c.problem_id, c.variant_id, c.ties, row_number() OVER (
               PARTITION BY s.target, s.model, p.op, p.shape
               ORDER BY v.source IS NULL, p.stale OR m.outdated, p.data IS NULL, c.stamp DESC,
                        p.id) AS place
    FROM champions c
    CROSS JOIN problem p ON p.id = c.problem_id
    CROSS JOIN setup s ON s.id = p.setup
    CROSS JOIN measurement m ON m.problem = c.problem_id AND m.variant = c.variant_id
    CROSS JOIN variant v ON v.id = c.variant_id
) w CROSS JOIN results r USING (problem_id, variant_id)
WHERE w.place = 1;

-- The LIMIT has the base unpacked once, and not for every piece.
CREATE VIEW source_text AS
SELECT t.id, iif(t.base IS NULL, CAST(sqlar_uncompress(t.data, t.size) AS TEXT), (
    SELECT group_concat(iif(piece.type = 'text', piece.value, CAST(substr(
               b.bytes, json_extract(piece.value, '$[0]') + 1, json_extract(piece.value, '$[1]')
           ) AS TEXT)), '')
    FROM (SELECT sqlar_uncompress(data, size) AS bytes FROM source WHERE id = t.base LIMIT 1) b
    CROSS JOIN json_each(CAST(sqlar_uncompress(t.data, t.size) AS TEXT)) piece)) AS text
FROM source t;

DROP VIEW sources;
CREATE VIEW sources AS
SELECT v.hash AS variant, v.op, v.template, v.params,
       (SELECT text FROM source_text WHERE id = v.source) AS text, v.layout,
       (SELECT text FROM source_text WHERE id = v.layout_source) AS layout_text
FROM variant v WHERE v.source IS NOT NULL;
