-- A batch whose rows are events. Each event is a row of `runs` from the moment that it is stored.
CREATE TABLE triggers (
    job INTEGER PRIMARY KEY,
    last_number INTEGER NOT NULL DEFAULT 0,   -- of its latest row
    open_count INTEGER NOT NULL DEFAULT 0,    -- of its rows in `open_events`
    resumes INTEGER NOT NULL DEFAULT 0,       -- how often `resume` has been given for it
    schedule TEXT,
    ticked INTEGER,                           -- that schedule's ticks are accounted for up to this time
    state TEXT,                               -- packed: the `state` that its ticks hand on
    notice_kind TEXT,                         -- the latest of what `--notify` has yet to tell
    notice_message TEXT,
    notice_count INTEGER NOT NULL DEFAULT 0,
    notified INTEGER NOT NULL DEFAULT 0       -- when `--notify` last ran
);

-- Hashes that make a later event a repeat. They outlive pruning.
CREATE TABLE event_keys (
    job INTEGER NOT NULL,
    key BLOB NOT NULL,
    PRIMARY KEY (job, key)
) WITHOUT ROWID;

-- The events that are not finished.
CREATE TABLE open_events (
    run INTEGER PRIMARY KEY,
    job INTEGER NOT NULL,
    due INTEGER,                              -- when it runs next; NULL while it runs or waits for a person
    is_claimed INTEGER NOT NULL DEFAULT 0,    -- 1 from before an attempt until its outcome has been acted on
    tries INTEGER NOT NULL DEFAULT 0,         -- its attempts in a row that met a passing fault
    decision TEXT                             -- JSON: what `resume` has said for its next attempt
);
CREATE INDEX events_by_due ON open_events (job, due);
CREATE TRIGGER event_opened AFTER INSERT ON open_events BEGIN
    UPDATE triggers SET open_count = open_count + 1 WHERE job = new.job;
END;
CREATE TRIGGER event_closed AFTER DELETE ON open_events BEGIN
    UPDATE triggers SET open_count = open_count - 1 WHERE job = old.job;
END;
