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

DROP INDEX measurement_wrong;
CREATE INDEX measurement_faults ON measurement (variant) WHERE status IN ('wrong', 'crash');

CREATE TABLE verification ( -- a variant's latest check on the edges of one combination of choices
    setup INTEGER NOT NULL REFERENCES setup,
    hash TEXT NOT NULL, -- the variant's
    signature TEXT NOT NULL, -- a hash of the op's contract for those choices
    stamp INTEGER NOT NULL,
    op TEXT NOT NULL,
    choices TEXT NOT NULL,
    shape TEXT NOT NULL, -- that the edges were around
    template TEXT NOT NULL,
    params TEXT NOT NULL,
    reference TEXT NOT NULL,
    status TEXT NOT NULL,
    log TEXT,
    PRIMARY KEY (setup, hash, signature)
) STRICT, WITHOUT ROWID;
