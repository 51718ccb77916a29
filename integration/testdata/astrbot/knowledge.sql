-- One memory, in AstrBot-MCP's tables.
CREATE TABLE kb_docs (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL UNIQUE, title TEXT NOT NULL DEFAULT '',
    content TEXT NOT NULL, tags TEXT NOT NULL DEFAULT '', content_hash TEXT NOT NULL, created_at TEXT NOT NULL, updated_at TEXT NOT NULL);
CREATE TABLE kb_chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, doc_id INTEGER NOT NULL, ordinal INTEGER NOT NULL, content TEXT NOT NULL, embedding TEXT);
INSERT INTO kb_docs VALUES (1, 'text:1', '', '备用钥匙放在蓝色花盆下面。', '', '1', '2026-05-01T08:00:00+00:00', '2026-05-01T08:00:00+00:00');
INSERT INTO kb_chunks SELECT 1, id, 0, content, NULL FROM kb_docs;
