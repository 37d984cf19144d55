-- "wfmc." stands for the engine's schema, here and in every statement.
--
-- There are no foreign keys: all rows of a process are written by one
-- statement set, and a key to a definition would make that row hot. The root
-- process's id leads the key of each per-process table, so they can be sharded.

-- Changes whenever definitions, their managers or tokens do, so that nodes can cache them.
-- It also has the end of the engine's own history, and the salt of start keys.
CREATE TABLE wfmc.catalog (
    revision uuid NOT NULL,
    version  bigint NOT NULL,
    seq      bigint NOT NULL,
    hash     bytea NOT NULL,
    key_salt uuid NOT NULL
);
INSERT INTO wfmc.catalog VALUES (gen_random_uuid(), 0, 0, '', gen_random_uuid());

CREATE FUNCTION wfmc.refuse_revision() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the catalog has changed; the engine will try again' USING ERRCODE = 'WF001';
END $$;

CREATE TABLE wfmc.file (
    digest      bytea PRIMARY KEY,
    name        text NOT NULL,
    package     text NOT NULL,
    content     bytea NOT NULL,
    deployed_at timestamptz NOT NULL
);

CREATE TABLE wfmc.manager (
    id         text PRIMARY KEY,
    enabled    boolean NOT NULL DEFAULT true
);

CREATE TABLE wfmc.definition (
    serial      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id          text NOT NULL,
    version     integer NOT NULL,
    package     text NOT NULL,
    file        bytea NOT NULL,
    graph       json NOT NULL,
    deployed_at timestamptz NOT NULL,
    deployed_by text NOT NULL,
    UNIQUE (id, version)
);

CREATE TABLE wfmc.requester (
    name        text COLLATE "C" PRIMARY KEY,
    created_at  timestamptz NOT NULL,
    webhook_url text NOT NULL DEFAULT '',
    secret      text NOT NULL DEFAULT ''
);

-- A token is random, so a plain SHA-256 hides it.
CREATE TABLE wfmc.token (
    hash         bytea PRIMARY KEY,
    name         text NOT NULL,
    role         text NOT NULL,
    requester    text NOT NULL,
    applications text[],
    roles        text[],
    created_at   timestamptz NOT NULL,
    expires_at   timestamptz,
    revoked_at   timestamptz
);
CREATE UNIQUE INDEX ON wfmc.token (name) WHERE revoked_at IS NULL;

-- An index to history, which alone holds the truth. While a node runs a step of
-- the process, the row is written only if the state or the requester changes;
-- at any other time seq and hash are the end of the process's chain.
--
-- "listed" is the state for the index. It is NULL for a completed process, and for
-- one that has run without a rest since its creation, which its lease finds. So a
-- run from start to end changes no indexed column, and with half of each page kept
-- free its last write touches no index.
CREATE TABLE wfmc.process (
    root_id    uuid NOT NULL,
    id         uuid NOT NULL,
    serial     bigint NOT NULL,
    seq        bigint NOT NULL,
    created_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,
    changed_in bigint NOT NULL, -- the version that has the last change of state
    parent_id  uuid,
    state      text COLLATE "C" NOT NULL,
    requester  text COLLATE "C",
    key        text COLLATE "C",
    hash       bytea NOT NULL,
    listed     text COLLATE "C",
    PRIMARY KEY (root_id, id)
) WITH (fillfactor = 50, autovacuum_vacuum_insert_scale_factor = 0.02);
CREATE INDEX ON wfmc.process (id);
CREATE INDEX ON wfmc.process (serial, id);
CREATE INDEX ON wfmc.process (requester, id);
CREATE INDEX ON wfmc.process USING brin (created_at) WITH (pages_per_range = 8);
CREATE INDEX ON wfmc.process (listed, id) WHERE listed IS NOT NULL;

-- Keys are hashed, so that one still finds its process after that is erased.
CREATE TABLE wfmc.start_key (
    root_id     uuid NOT NULL,
    key         uuid NOT NULL,
    requester   text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    PRIMARY KEY (key, requester)
);
CREATE INDEX ON wfmc.start_key (root_id);

-- One row for each process in each commit. Versions count the rows of a whole
-- tree, so the primary key is the version check: of two commits that build on
-- the same state, the second finds its first version taken. The last row of a
-- commit has the patch to the tree's state. A row with no events has last_seq 0.
-- A ninth column would add eight bytes to the header of every row.
CREATE TABLE wfmc.history (
    root_id   uuid NOT NULL,
    version   bigint NOT NULL,
    time      timestamptz NOT NULL,
    last_seq  bigint NOT NULL,
    child_id  uuid,
    hash      bytea NOT NULL,
    events    text NOT NULL,
    patch     text,
    PRIMARY KEY (root_id, version)
) WITH (autovacuum_vacuum_insert_scale_factor = 0.01);
CREATE INDEX ON wfmc.history (child_id, version) WHERE child_id IS NOT NULL;
CREATE INDEX history_long ON wfmc.history (root_id) WHERE version = 256; -- see the view activities
-- Frequent vacuums summarise the block ranges. Under load, autosummarize would
-- overflow the server's list of requests, and log each one that does not fit.
CREATE INDEX ON wfmc.history USING brin (time) WITH (pages_per_range = 32);

-- Each transaction lists its rows of history here, until they are filed in the feed.
CREATE TABLE wfmc.unfiled (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    first_time timestamptz NOT NULL,
    last_time  timestamptz NOT NULL,
    tally      bigint[],
    entries    bytea NOT NULL
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off);
ALTER TABLE wfmc.unfiled ALTER entries SET STORAGE EXTERNAL;

-- All history in one order, and its index: see audit.Index. The latest time is that
-- of this page and all before it, so it never falls.
CREATE TABLE wfmc.feed (
    page        bigint PRIMARY KEY,
    first_time  timestamptz NOT NULL,
    latest_time timestamptz NOT NULL,
    tags        integer[] NOT NULL,
    entries     bytea NOT NULL
);
ALTER TABLE wfmc.feed ALTER entries SET STORAGE EXTERNAL;
CREATE INDEX ON wfmc.feed (latest_time, page);
CREATE INDEX ON wfmc.feed USING gin (tags);

-- Running totals, which filing keeps. A state is its place in lifecycle.States.
CREATE TABLE wfmc.tally (
    serial bigint NOT NULL,
    state  integer NOT NULL,
    n      bigint NOT NULL,
    PRIMARY KEY (serial, state)
);
CREATE TABLE wfmc.hourly (
    hour    timestamptz PRIMARY KEY,
    started bigint NOT NULL,
    ended   bigint NOT NULL
);

CREATE TABLE wfmc.hold (root_id uuid PRIMARY KEY);

-- What is left of a purged tree: 32 bytes for each version, and the number of the
-- purge's event.
CREATE TABLE wfmc.purged (
    root_id uuid PRIMARY KEY,
    seq     bigint NOT NULL,
    hashes  bytea NOT NULL
);
CREATE INDEX ON wfmc.purged (seq);

-- This stops an accident. An owner can get past it, which is what verification is for.
CREATE FUNCTION wfmc.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('wfmc_audit.rewriting', true) IS DISTINCT FROM 'on' THEN
        RAISE 'history is append-only' USING ERRCODE = 'insufficient_privilege', HINT = 'Use "wfmc audit erase" or "wfmc audit purge".';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON wfmc.history EXECUTE FUNCTION wfmc.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON wfmc.feed EXECUTE FUNCTION wfmc.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON wfmc.purged EXECUTE FUNCTION wfmc.refuse_change();

-- Spares an open tree with a long history from reading all of it.
CREATE TABLE wfmc.snapshot (
    root_id uuid PRIMARY KEY,
    version bigint NOT NULL,
    heads   json NOT NULL,
    state   text NOT NULL
);

-- The address is the message's name and key, a line each. The data moves to
-- history when the message is consumed; the row stays, to tell a repeat.
CREATE TABLE wfmc.message (
    id         uuid PRIMARY KEY,
    sent_at    timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    serial     bigint GENERATED ALWAYS AS IDENTITY,
    process_id uuid,
    sender_id  uuid,
    state      text COLLATE "C" NOT NULL,
    address    text COLLATE "C" NOT NULL,
    requester  text COLLATE "C" NOT NULL,
    given_id   text NOT NULL,
    actor      text NOT NULL,
    data       text
);
CREATE INDEX ON wfmc.message (address, serial) WHERE state = 'waiting';
CREATE INDEX ON wfmc.message (state, serial);
CREATE INDEX ON wfmc.message (process_id) WHERE process_id IS NOT NULL;
CREATE INDEX ON wfmc.message (sender_id) WHERE sender_id IS NOT NULL;

-- The start events of each definition's latest version.
CREATE TABLE wfmc.start_event (
    id         uuid PRIMARY KEY,
    definition text NOT NULL,
    serial     bigint NOT NULL,
    place      integer NOT NULL,
    kind       text NOT NULL,
    name       text NOT NULL,
    fired      integer NOT NULL DEFAULT 0,
    due        timestamptz
);
CREATE INDEX ON wfmc.start_event (kind, name);

-- The queues. They are vacuumed by count, since nearly all their rows are dead,
-- and never truncated, since that takes a lock which stops commits.

-- All that waits for a time, a worker, a person or a message. A message that is
-- yet to be matched and a timer start event have a row too, with an id of their own.
CREATE TABLE wfmc.wait (
    root_id uuid NOT NULL,
    id      uuid NOT NULL,
    due     timestamptz NOT NULL,
    kind    text COLLATE "C" NOT NULL,
    name    text COLLATE "C" NOT NULL,
    key     text COLLATE "C" NOT NULL,
    PRIMARY KEY (root_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off);
CREATE INDEX ON wfmc.wait (kind, name, due);
CREATE INDEX ON wfmc.wait (key, id) WHERE kind IN ('message', 'paused');

CREATE TABLE wfmc.node (
    id           text COLLATE "C" PRIMARY KEY,
    expires_at   timestamptz NOT NULL,
    busy         integer NOT NULL,
    applications text[] NOT NULL
);

-- The trees in which a node is running steps.
CREATE TABLE wfmc.lease (
    root_id uuid NOT NULL,
    node    text COLLATE "C" NOT NULL,
    PRIMARY KEY (root_id, node)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off);

-- Events that a requester has not acknowledged. The event itself is in history.
CREATE TABLE wfmc.notification (
    root_id    uuid NOT NULL,
    seq        bigint NOT NULL,
    version    bigint NOT NULL,
    created_at timestamptz NOT NULL,
    due        timestamptz NOT NULL,
    failures   integer NOT NULL DEFAULT 0,
    requester  text COLLATE "C" NOT NULL,
    last_error text,
    PRIMARY KEY (root_id, seq)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off);
CREATE INDEX ON wfmc.notification (requester, due);

-- The views for auditors.

-- Two branches, so that a filter on process_id finds an index in each. "total" stands
-- apart, or a sort would carry a whole commit along with each of its events.
CREATE VIEW wfmc.history_entry AS
SELECT h.root_id, h.process_id, h.version, h.time, h.last_seq - total + e.n AS seq, e.entry, e.entry -> 6 AS rare,
       coalesce(nullif(e.entry ->> 5, ''), 'engine') AS actor,
       nullif(e.entry ->> 4, '') AS activity,
       (left(h.root_id::text, 28) || lpad(to_hex(nullif((e.entry ->> 3)::bigint, 0)), 8, '0'))::uuid AS activity_id,
       states[(e.entry ->> 1)::int] AS old_state,
       states[(e.entry ->> 2)::int] AS new_state,
       CASE WHEN e.n = total THEN encode(h.hash, 'hex') END AS hash
FROM (SELECT root_id AS process_id, * FROM wfmc.history WHERE child_id IS NULL
      UNION ALL
      SELECT child_id, * FROM wfmc.history WHERE child_id IS NOT NULL) h,
     CAST(h.events AS jsonb) entries, jsonb_array_length(entries) total,
     jsonb_array_elements(entries) WITH ORDINALITY e (entry, n),
     (SELECT ARRAY['open.not_running.not_started', 'open.running', 'open.not_running.suspended',
                   'closed.completed', 'closed.terminated', 'closed.aborted'] AS states) names;

CREATE VIEW wfmc.events AS
SELECT e.process_id || '_' || e.seq AS id,
       e.process_id,
       e.seq,
       e.time,
       (ARRAY['processCreated', 'processStateChanged', 'processContextChanged',
              'activityStateChanged', 'activityContextChanged', 'activityResultChanged', 'activityAssignmentChanged',
              'processRequesterChanged', 'activityAttemptStarted', 'activityAttemptFailed',
              'incidentOpened', 'incidentClosed', 'branchEnded',
              'loopStateChanged', 'triggered', 'overdue', 'timerMoved',
              'processErased', 'processesPurged', 'holdChanged', 'definitionDeployed', 'managerStateChanged',
              'requesterChanged', 'tokenCreated', 'tokenRevoked', 'bulkActionGiven', 'operatorStateChanged', 'keysFreed'])[(entry ->> 0)::int] AS type,
       e.actor,
       e.activity,
       e.activity_id,
       e.old_state,
       e.new_state,
       rare ->> 'from' AS old_resource,
       rare ->> 'to' AS new_resource,
       rare #> '{d,old_data}' AS old_data,
       rare #> '{d,new_data}' AS new_data,
       rare #> '{d,result}' AS result,
       rare #>> '{d,reason}' AS reason,
       rare #>> '{d,message}' AS message,
       rare ->> 'exception' AS exception,
       (rare ->> 'try')::int AS attempt,
       e.root_id,
       coalesce(d.id, rare #>> '{of,definition}') AS definition,
       coalesce(d.version, (rare #>> '{of,version}')::int) AS version,
       p.requester,
       p.key,
       (rare #> '{d,erased}') IS NOT NULL AS erased,
       e.hash
FROM wfmc.history_entry e
LEFT JOIN wfmc.process p ON (p.root_id, p.id) = (e.root_id, e.process_id)
LEFT JOIN wfmc.definition d ON d.serial = p.serial;

-- This view and activities take their times from rows of history, so that a filter on
-- any of them can begin at history's index. A join that no column needs is dropped.
CREATE VIEW wfmc.processes AS
SELECT p.id, p.root_id, p.parent_id, d.id AS definition, d.version, p.requester, p.key, p.state, p.created_at,
       changed.time AS changed_at,
       closed.time AS closed_at,
       (SELECT coalesce(jsonb_object_agg(v.key, v.value ORDER BY e.seq), '{}')
        FROM wfmc.events e, jsonb_each(e.new_data) v
        WHERE e.process_id = p.id AND e.type = 'processContextChanged') AS context,
       (SELECT coalesce(e.result, '{}')
        FROM wfmc.events e
        WHERE e.process_id = p.id AND e.type = 'processStateChanged' AND e.new_state = 'closed.completed') AS result
FROM wfmc.process p
LEFT JOIN wfmc.definition d ON d.serial = p.serial
LEFT JOIN wfmc.history changed ON (changed.root_id, changed.version) = (p.root_id, p.changed_in)
LEFT JOIN wfmc.history closed ON (closed.root_id, closed.version) = (p.root_id, p.changed_in) AND p.state LIKE 'closed.%';

-- Each activity, with the version and time of its creation, start and end.
CREATE VIEW wfmc.activity_entry AS
SELECT p.root_id, p.id AS process_id, a.*
FROM wfmc.process p, LATERAL (
    SELECT activity_id AS id, activity,
           (array_agg(new_state ORDER BY seq DESC))[1] AS state,
           (array_agg(actor ORDER BY seq DESC))[1] AS actor,
           min(version) AS created_in, min(time) AS created_at,
           min(version) FILTER (WHERE new_state = 'open.running') AS started_in,
           min(time) FILTER (WHERE new_state = 'open.running') AS started_at,
           max(version) FILTER (WHERE new_state LIKE 'closed.%') AS closed_in,
           max(time) FILTER (WHERE new_state LIKE 'closed.%') AS closed_at
    FROM wfmc.history_entry
    WHERE process_id = p.id AND entry ->> 0 = '4' -- activityStateChanged
    GROUP BY activity_id, activity) a;

-- A plan that begins at a time reads a process anew for each of its rows in range.
-- That would be quadratic in a long tree, so those are read once, whatever the time.
CREATE VIEW wfmc.activities AS
SELECT a.id, a.process_id, a.activity, a.state, a.actor,
       created.time AS created_at, started.time AS started_at, closed.time AS closed_at
FROM wfmc.activity_entry a
LEFT JOIN wfmc.history created ON (created.root_id, created.version) = (a.root_id, a.created_in)
LEFT JOIN wfmc.history started ON (started.root_id, started.version) = (a.root_id, a.started_in)
LEFT JOIN wfmc.history closed ON (closed.root_id, closed.version) = (a.root_id, a.closed_in)
WHERE (SELECT true FROM wfmc.history WHERE root_id = a.root_id AND version = 256) IS NULL
UNION ALL
SELECT id, process_id, activity, state, actor, created_at, started_at, closed_at
FROM wfmc.activity_entry
WHERE root_id = ANY (ARRAY(SELECT root_id FROM wfmc.history WHERE version = 256));

CREATE VIEW wfmc.performers AS
SELECT p.requester, p.id AS process_id, p.key, d.id AS definition, d.version, p.state, p.created_at,
       (SELECT count(*) FROM wfmc.notification n WHERE n.root_id = p.id) AS undelivered
FROM wfmc.process p
LEFT JOIN wfmc.definition d ON d.serial = p.serial
WHERE p.requester IS NOT NULL;
