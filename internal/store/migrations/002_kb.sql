-- One row. Ids come from its counters, so they are never reused and commit in rising order.
CREATE TABLE kb_state (
    id            BIGINT PRIMARY KEY,
    change        BIGINT NOT NULL,
    layout        BIGINT NOT NULL,
    last_document BIGINT NOT NULL,
    last_chunk    BIGINT NOT NULL,
    last_vector   BIGINT NOT NULL,
    backlog       BIGINT NOT NULL,
    erasure       BIGINT NOT NULL
);
INSERT INTO kb_state VALUES (1, 0, 0, 0, 0, 0, 0, 0);

CREATE TABLE kb_documents (
    id          BIGINT PRIMARY KEY,
    scope       TEXT NOT NULL,
    source      TEXT NOT NULL,
    title       TEXT NOT NULL,
    tags        TEXT NOT NULL,
    hash        TEXT NOT NULL,
    stamp       TEXT NOT NULL,
    chars       BIGINT NOT NULL,
    first_chunk BIGINT NOT NULL,
    chunks      BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL,
    history     TEXT NOT NULL,
    UNIQUE (scope, source)
);
CREATE INDEX kb_documents_by_expiry ON kb_documents (expires_at) WHERE expires_at > 0;

-- A row for each tag of a document and one for the empty tag, so that listing and counting
-- read nothing else.
CREATE TABLE kb_listing (
    tag        TEXT NOT NULL,
    scope      TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    id         BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    chunks     BIGINT NOT NULL,
    tags       TEXT NOT NULL, -- all of them, each between commas
    PRIMARY KEY (tag, scope, updated_at, id)
) /*sqlite:WITHOUT ROWID:sqlite*/;

-- A document's chunks have consecutive ids, and are the only copy of its content.
CREATE TABLE kb_chunks (
    id       BIGINT PRIMARY KEY,
    document BIGINT NOT NULL,
    overlap  BIGINT NOT NULL,
    heading  TEXT NOT NULL,
    text     TEXT NOT NULL
);

-- The keyword index. A segment covers the chunks after the segment before it, up to last_chunk.
CREATE TABLE kb_segments (
    number     BIGINT PRIMARY KEY,
    last_chunk BIGINT NOT NULL,
    version    BIGINT NOT NULL,
    entries    BIGINT NOT NULL,
    weight     BIGINT NOT NULL,
    head       BYTEA NOT NULL
);

CREATE TABLE kb_postings (
    id   BIGINT PRIMARY KEY,
    data BYTEA NOT NULL
);

-- Deleted chunks, for as long as a segment or some process's memory may still hold them.
CREATE TABLE kb_removed (
    chunk  BIGINT PRIMARY KEY,
    change BIGINT NOT NULL
);
CREATE INDEX kb_removed_by_change ON kb_removed (change);

CREATE TABLE kb_models (
    name    TEXT PRIMARY KEY,
    dims    BIGINT NOT NULL,
    through BIGINT NOT NULL
);

CREATE TABLE kb_vectors (
    number BIGINT PRIMARY KEY,
    chunk  BIGINT NOT NULL,
    model  TEXT NOT NULL,
    data   BYTEA NOT NULL,
    UNIQUE (chunk, model)
);
