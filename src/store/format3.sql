-- A batch's latest `--key`.
ALTER TABLE jobs ADD COLUMN key_column TEXT;
-- 1 for a batch that has been pruned and not started since.
ALTER TABLE jobs ADD COLUMN pruned INTEGER NOT NULL DEFAULT 0;

-- All that pruning keeps of a batch's rows that sent a write.
CREATE TABLE pruned_rows (
    job INTEGER NOT NULL,
    row_key BLOB NOT NULL,
    key_cell BLOB,          -- the hash of its cell in the batch's key column
    PRIMARY KEY (job, row_key)
) WITHOUT ROWID;

-- Why a batch's row, though done, may not hold a whole answer.
ALTER TABLE runs ADD COLUMN warning TEXT;

-- JSON: what finds the call whatever the configuration. NULL in what formats 1 and 2 recorded.
ALTER TABLE effects ADD COLUMN identity TEXT;
