CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE leases (
    name       TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    fence      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE audit (
    id        BIGSERIAL PRIMARY KEY,
    at        BIGINT NOT NULL,
    caller    TEXT NOT NULL,
    via       TEXT NOT NULL,
    speaker   TEXT NOT NULL,
    tool      TEXT NOT NULL,
    micros    BIGINT NOT NULL,
    outcome   TEXT NOT NULL,
    note      TEXT NOT NULL
);
CREATE INDEX audit_by_tool ON audit (tool, id);
CREATE INDEX audit_by_caller ON audit (caller, id);
CREATE INDEX audit_by_failure ON audit (outcome, id) WHERE outcome <> 'ok';

-- Totals by the minute, so that a chart never reads the trail itself.
CREATE TABLE audit_minutes (
    at     BIGINT PRIMARY KEY,
    calls  BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    micros BIGINT NOT NULL
);
