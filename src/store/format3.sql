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
-- The name that the script gave to this part of its work.
ALTER TABLE effects ADD COLUMN label TEXT;

-- The digests of the files that a run has read or written. The path starts from the run's folder.
CREATE TABLE run_files (
    run INTEGER NOT NULL,
    path TEXT NOT NULL,
    read BLOB,
    written BLOB,
    PRIMARY KEY (run, path)
) WITHOUT ROWID;
CREATE INDEX run_files_written ON run_files (path, written) WHERE written IS NOT NULL;

-- What `rank` has paid for. The hash is of the model and the text.
CREATE TABLE embeddings (
    hash BLOB NOT NULL UNIQUE,
    saved INTEGER NOT NULL,
    vector BLOB NOT NULL    -- 32-bit floats, little-endian
);
