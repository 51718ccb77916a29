-- Sign-ins and one-time links. Only digests are kept, so a copy of the database signs no one in.
CREATE TABLE console_passes (
    digest     TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- The newest memories of all scopes together, which only the console asks for.
CREATE INDEX kb_listing_by_time ON kb_listing (tag, updated_at, id, expires_at);
