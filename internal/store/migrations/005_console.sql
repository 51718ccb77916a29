-- Sign-ins and one-time links. Only digests are kept, so a copy of the database signs no one in.
CREATE TABLE console_passes (
    digest     TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);
