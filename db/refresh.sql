-- Works out the derived columns from the rest.

UPDATE run SET number = ordered.number
FROM (SELECT id, row_number() OVER (ORDER BY started, id) AS number FROM run) AS ordered
WHERE ordered.id = run.id AND run.number IS NOT ordered.number;

WITH tools AS MATERIALIZED (
    SELECT id, target, model, json_array(device, driver, compiler, flags) AS tools FROM setup
), last_run AS MATERIALIZED (
    SELECT t.target, t.model, t.tools, max(r.number)
    FROM run r JOIN tools t ON t.id = r.setup GROUP BY t.target, t.model
), judged AS MATERIALIZED (
    SELECT p.id, t.tools <> l.tools OR p.signature <> first_value(p.signature) OVER (
               PARTITION BY t.target, t.model, p.op, p.choices ORDER BY p.stamp DESC, p.id) AS stale
    FROM problem p JOIN tools t ON t.id = p.setup JOIN last_run l USING (target, model)
)
UPDATE problem SET stale = judged.stale
FROM judged WHERE judged.id = problem.id AND problem.stale <> judged.stale;

DELETE FROM roof;
INSERT OR IGNORE INTO roof
SELECT s.id, c.kind, coalesce(c.capacity, 9e999), c.level, c.rate
FROM setup s JOIN ceilings c USING (backend, device, threads)
WHERE c.machine = (
    SELECT machine FROM (
        SELECT k.machine, k.machine = s.machine AS own, k.measured FROM ceilings k
        WHERE (k.backend, k.device, k.threads) = (s.backend, s.device, s.threads))
    ORDER BY own DESC, measured DESC, machine)
ORDER BY c.measured DESC, c.level;
