-- The owner's messages. A row is open until closed_at is set, and is out with the holder of
-- the inbox's lease while its fence is that lease's.
CREATE TABLE qq_inbox (
    id          BIGSERIAL PRIMARY KEY,
    sender      BIGINT NOT NULL,
    message_id  BIGINT NOT NULL,
    sent_at     BIGINT NOT NULL,
    seq         BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    whole       BOOLEAN NOT NULL,
    weight      BIGINT NOT NULL,
    deliveries  BIGINT NOT NULL DEFAULT 0,
    holder      TEXT NOT NULL DEFAULT '',
    fence       BIGINT NOT NULL DEFAULT 0,
    turn        BIGINT NOT NULL DEFAULT 0,
    confirmed   BOOLEAN NOT NULL DEFAULT FALSE,
    answered    BOOLEAN NOT NULL DEFAULT FALSE,
    closed_at   BIGINT NOT NULL DEFAULT 0,
    dropped     TEXT NOT NULL,
    name        TEXT NOT NULL,
    text        TEXT NOT NULL,
    attachments TEXT NOT NULL,
    -- A message_id is a short hash, so two messages may share one.
    UNIQUE (sender, message_id, sent_at, seq)
);
CREATE INDEX qq_inbox_open ON qq_inbox (id) WHERE closed_at = 0;
CREATE INDEX qq_inbox_by_turn ON qq_inbox (turn);
CREATE INDEX qq_inbox_unanswered ON qq_inbox (id) WHERE NOT answered;

-- Since when each sender has been allowed. History from before then is never read.
CREATE TABLE qq_senders (
    user_id BIGINT PRIMARY KEY,
    since   BIGINT NOT NULL
);

-- Actions for the holder of the link to run, in order within a lane.
CREATE TABLE qq_outbox (
    id         BIGSERIAL PRIMARY KEY,
    letter     TEXT NOT NULL,
    part       BIGINT NOT NULL,
    lane       TEXT NOT NULL,
    chat       TEXT NOT NULL,
    about_user BIGINT NOT NULL,
    about_id   BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    state      TEXT NOT NULL DEFAULT 'queued',
    message_id BIGINT NOT NULL DEFAULT 0,
    result     TEXT NOT NULL DEFAULT '',
    request    TEXT NOT NULL,
    UNIQUE (letter, part)
);
CREATE INDEX qq_outbox_queued ON qq_outbox (lane, id) WHERE state = 'queued';
CREATE INDEX qq_outbox_by_message ON qq_outbox (message_id) WHERE message_id <> 0;

-- Groups allowed by invitation or by hand. Greeting is the key of a greeting that is still owed.
CREATE TABLE qq_groups (
    group_id BIGINT PRIMARY KEY,
    inviter  BIGINT NOT NULL,
    since    BIGINT NOT NULL,
    greeting TEXT NOT NULL
);

-- What was said in allowed chats. A recalled message keeps an empty row, so that a repeat of
-- its event cannot bring it back.
CREATE TABLE qq_messages (
    id         BIGSERIAL PRIMARY KEY,
    chat       TEXT NOT NULL,
    message_id BIGINT NOT NULL,
    stamp      BIGINT NOT NULL,
    user_id    BIGINT NOT NULL,
    sent_at    BIGINT NOT NULL,
    seen_at    BIGINT NOT NULL,
    name       TEXT NOT NULL,
    text       TEXT NOT NULL,
    UNIQUE (chat, message_id, stamp)
);
CREATE INDEX qq_messages_by_chat ON qq_messages (chat, id);

CREATE TABLE qq_unanswered (
    chat       TEXT NOT NULL,
    user_id    BIGINT NOT NULL,
    message_id BIGINT NOT NULL,
    reason     TEXT NOT NULL,
    detail     TEXT NOT NULL,
    at         BIGINT NOT NULL,
    count      BIGINT NOT NULL,
    PRIMARY KEY (chat, user_id, message_id, reason)
);
CREATE INDEX qq_unanswered_by_time ON qq_unanswered (at);
