-- next_seq only rises, even over a reset, so that it tells a writer whether anyone came between.
CREATE TABLE conversations (
    name     TEXT PRIMARY KEY,
    next_seq BIGINT NOT NULL
);

CREATE TABLE conversation_entries (
    conversation TEXT NOT NULL,
    seq          BIGINT NOT NULL,
    body         TEXT NOT NULL,
    PRIMARY KEY (conversation, seq)
);

-- allowed is NULL until the owner answers, and then 0 or 1.
CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    body       TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    allowed    BIGINT
);

CREATE TABLE reminders (
    id        BIGSERIAL PRIMARY KEY,
    recipient BIGINT NOT NULL,
    message   TEXT NOT NULL,
    due_at    BIGINT NOT NULL,
    repeat    TEXT NOT NULL
);
CREATE INDEX reminders_by_time ON reminders (due_at, id);
