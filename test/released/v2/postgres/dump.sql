--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: search_backlog_add(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.search_backlog_add() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ begin
    insert into search_backlog (session_id) values (coalesce(new.id, old.id));
    return null;
  end $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: agent_versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.agent_versions (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    agent_id text NOT NULL,
    note text NOT NULL,
    credential_id text NOT NULL,
    author text NOT NULL,
    base_version_id text,
    create_time bigint NOT NULL,
    publish_time bigint,
    published integer NOT NULL,
    definition text NOT NULL
);


--
-- Name: approvals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.approvals (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    turn_id text NOT NULL COLLATE pg_catalog."C",
    state smallint NOT NULL,
    body bytea NOT NULL
);


--
-- Name: assets; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.assets (
    tenant text NOT NULL,
    sha256 text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    name text NOT NULL,
    content_type text NOT NULL,
    create_time bigint NOT NULL
);


--
-- Name: blobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blobs (
    sha256 text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    generation text NOT NULL,
    stored smallint NOT NULL,
    touch_time bigint,
    size bigint,
    segment_digests bytea,
    damage_time bigint,
    release_time bigint
);


--
-- Name: checkpoints; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.checkpoints (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    through_sequence bigint NOT NULL,
    file_count integer NOT NULL,
    total_bytes bigint NOT NULL,
    turn_id text NOT NULL,
    create_time bigint NOT NULL,
    expired smallint NOT NULL
);


--
-- Name: commit_marks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.commit_marks (
    id text NOT NULL COLLATE pg_catalog."C",
    mark text NOT NULL,
    write_time bigint NOT NULL
);


--
-- Name: credentials; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.credentials (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    role smallint NOT NULL,
    name text NOT NULL,
    hash text NOT NULL,
    key_id text COLLATE pg_catalog."C",
    token_grant text,
    create_time bigint NOT NULL,
    expire_time bigint,
    revoke_time bigint
);


--
-- Name: deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deliveries (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    webhook_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    event_type text NOT NULL,
    create_time bigint NOT NULL,
    due_time bigint,
    give_up_time bigint,
    claim text,
    attempts integer NOT NULL,
    attempt_time bigint,
    last_error text NOT NULL,
    body text NOT NULL
);


--
-- Name: erased_ids; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.erased_ids (
    erasure_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: erasures; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.erasures (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    user_id text,
    calls integer NOT NULL,
    create_time bigint NOT NULL,
    end_time bigint,
    report text NOT NULL
);


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.events (
    session_id bytea NOT NULL,
    sequence bigint NOT NULL,
    tenant text NOT NULL,
    turn_id bytea NOT NULL,
    create_time bigint NOT NULL,
    context smallint NOT NULL,
    body bytea NOT NULL,
    cleared_body bytea
);


--
-- Name: files; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.files (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    from_sequence bigint NOT NULL,
    artifact_id text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    content_type text NOT NULL,
    executable smallint NOT NULL,
    skill text,
    turn_id text NOT NULL,
    checkpoint_id text NOT NULL,
    create_time bigint NOT NULL,
    to_sequence bigint,
    end_turn_id text,
    end_time bigint
);


--
-- Name: formations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.formations (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    turn_id text NOT NULL,
    user_id text NOT NULL,
    digest text NOT NULL,
    body bytea NOT NULL
);


--
-- Name: garbage; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.garbage (
    id text NOT NULL COLLATE pg_catalog."C",
    due_time bigint NOT NULL
);


--
-- Name: holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.holds (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    sha256 text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL,
    create_time bigint NOT NULL,
    due_time bigint,
    give_up_time bigint,
    claim text,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    failure_time bigint,
    last_error text NOT NULL,
    args text NOT NULL,
    body text NOT NULL
);


--
-- Name: labels; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.labels (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    label text NOT NULL
);


--
-- Name: memories; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.memories (
    serial bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    space text NOT NULL COLLATE pg_catalog."C",
    scope smallint NOT NULL,
    scope_id text NOT NULL,
    kind text NOT NULL,
    tags text NOT NULL,
    session_id text NOT NULL,
    turn_id text NOT NULL,
    user_id text NOT NULL,
    status smallint NOT NULL,
    superseded_by text NOT NULL,
    expire_time bigint,
    create_time bigint NOT NULL,
    update_time bigint NOT NULL,
    hash text NOT NULL,
    compared smallint NOT NULL,
    embedded_by text NOT NULL,
    content text NOT NULL,
    terms text NOT NULL,
    embedding real[],
    lexemes tsvector GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '::text))) STORED
);


--
-- Name: memories_serial_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.memories ALTER COLUMN serial ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.memories_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: memory_jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.memory_jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL,
    turn_id text NOT NULL,
    agent_id text NOT NULL,
    sequence bigint NOT NULL,
    attempts integer NOT NULL,
    due_time bigint NOT NULL
);


--
-- Name: migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.migrations (
    version integer NOT NULL,
    oldest_reader integer NOT NULL
);


--
-- Name: model_keys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.model_keys (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    model text NOT NULL,
    audience text NOT NULL,
    create_time bigint NOT NULL,
    sealed bytea NOT NULL
);


--
-- Name: nodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL,
    config_revision text NOT NULL,
    slots integer NOT NULL,
    start_time bigint NOT NULL,
    seen_time bigint NOT NULL,
    expire_time bigint NOT NULL,
    schema_version integer,
    sealing_key text
);


--
-- Name: oauth_clients; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.oauth_clients (
    id text NOT NULL COLLATE pg_catalog."C",
    issuer text NOT NULL,
    expire_time bigint,
    sealed bytea
);


--
-- Name: offered_calls; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.offered_calls (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL
);


--
-- Name: pending_sign_ins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pending_sign_ins (
    id text NOT NULL COLLATE pg_catalog."C",
    sign_in_id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    user_id text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    conversation_id text NOT NULL,
    server text NOT NULL,
    link_hash text NOT NULL COLLATE pg_catalog."C",
    refused_grant_id text NOT NULL,
    unconfirmed bytea,
    demand text DEFAULT '{}'::text NOT NULL
);


--
-- Name: purges; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.purges (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    root_id text NOT NULL COLLATE pg_catalog."C",
    due_time bigint NOT NULL
);


--
-- Name: ratings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.ratings (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    turn_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    rater text NOT NULL,
    agent_id text NOT NULL,
    agent_version_id text NOT NULL COLLATE pg_catalog."C",
    score double precision NOT NULL,
    update_time bigint NOT NULL,
    comment text NOT NULL
);


--
-- Name: records; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.records (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    kind smallint NOT NULL,
    retention_class smallint NOT NULL,
    object_key text NOT NULL,
    size bigint NOT NULL,
    content_type text NOT NULL,
    create_time bigint NOT NULL,
    sha256 text,
    segment_digests bytea,
    user_id text
);


--
-- Name: remote_cancels; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.remote_cancels (
    id text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL,
    task_id text NOT NULL,
    attempts integer NOT NULL,
    due_time bigint NOT NULL
);


--
-- Name: requests; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.requests (
    tenant text NOT NULL,
    request_id text NOT NULL,
    digest text NOT NULL,
    resource_id text NOT NULL,
    create_time bigint NOT NULL
);


--
-- Name: revisions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.revisions (
    id text NOT NULL COLLATE pg_catalog."C",
    definition text NOT NULL,
    shared smallint
);


--
-- Name: runnable; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runnable (
    id text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    turn_id text NOT NULL COLLATE pg_catalog."C",
    ready smallint NOT NULL,
    timer_time bigint,
    owner text,
    wake_time bigint,
    format integer NOT NULL,
    hold text COLLATE pg_catalog."C"
);


--
-- Name: schedule_counts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schedule_counts (
    id text NOT NULL COLLATE pg_catalog."C",
    total bigint NOT NULL
);


--
-- Name: schedule_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schedule_runs (
    id text NOT NULL COLLATE pg_catalog."C",
    schedule_id text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    outcome integer NOT NULL,
    skip_reason integer NOT NULL,
    due_time bigint NOT NULL,
    last_due_time bigint NOT NULL,
    count bigint NOT NULL,
    is_partial integer NOT NULL,
    is_manual integer NOT NULL,
    session_id text NOT NULL,
    turn_id text COLLATE pg_catalog."C",
    create_time bigint NOT NULL,
    message text NOT NULL
);


--
-- Name: schedules; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schedules (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    config_name text,
    session_id text COLLATE pg_catalog."C",
    user_id text,
    credential_id text NOT NULL,
    create_time bigint NOT NULL,
    anchor_time bigint NOT NULL,
    next_time bigint,
    last_time bigint NOT NULL,
    job_id text NOT NULL,
    pause_reason integer NOT NULL,
    pause_message text NOT NULL,
    last_run bigint NOT NULL,
    resumed_run bigint NOT NULL,
    spec bytea NOT NULL
);


--
-- Name: search_backlog; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.search_backlog (
    id bigint NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: search_backlog_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.search_backlog ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.search_backlog_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: search_entries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.search_entries (
    id bigint NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    start integer NOT NULL,
    terms text NOT NULL
);


--
-- Name: search_entries_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.search_entries ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.search_entries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: search_sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.search_sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    title text NOT NULL
);


--
-- Name: secrets; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.secrets (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    server text NOT NULL,
    sealed bytea NOT NULL
);


--
-- Name: sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    agent_id text NOT NULL,
    user_id text NOT NULL,
    project_id text NOT NULL,
    external_id text,
    title text NOT NULL,
    labels text NOT NULL,
    create_time bigint NOT NULL,
    update_time bigint NOT NULL,
    last_sequence bigint NOT NULL,
    resume_sequence bigint NOT NULL,
    active_turn_id text NOT NULL,
    epoch bigint NOT NULL,
    head text NOT NULL,
    entry_agent_id text NOT NULL,
    parent_id text COLLATE pg_catalog."C",
    spec bytea NOT NULL,
    state_json text NOT NULL,
    update_period bigint NOT NULL,
    overview text NOT NULL
);


--
-- Name: settings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.settings (
    id text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);


--
-- Name: sign_ins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sign_ins (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    user_id text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    server text NOT NULL,
    grant_id text NOT NULL,
    version integer NOT NULL,
    lease_time bigint NOT NULL,
    scope text NOT NULL,
    create_time bigint NOT NULL,
    expire_time bigint,
    can_refresh integer NOT NULL,
    sealed bytea NOT NULL,
    url text DEFAULT ''::text NOT NULL
);


--
-- Name: skills; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.skills (
    tenant text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL,
    revision text NOT NULL,
    file_count integer NOT NULL,
    total_bytes bigint NOT NULL,
    create_time bigint NOT NULL,
    files text NOT NULL
);


--
-- Name: spending_alerts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spending_alerts (
    tenant text NOT NULL COLLATE pg_catalog."C",
    period text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    cap double precision NOT NULL,
    type text NOT NULL COLLATE pg_catalog."C",
    reset_time bigint NOT NULL
);


--
-- Name: spending_caps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spending_caps (
    tenant text NOT NULL COLLATE pg_catalog."C",
    monthly double precision NOT NULL,
    user_daily double precision NOT NULL
);


--
-- Name: spending_totals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spending_totals (
    tenant text NOT NULL COLLATE pg_catalog."C",
    period text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    cost double precision NOT NULL,
    reset_time bigint NOT NULL
);


--
-- Name: toolset_uses; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.toolset_uses (
    session_id text NOT NULL COLLATE pg_catalog."C",
    revision_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: turns; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.turns (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    session_id text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL,
    queue_order bigint NOT NULL,
    state smallint NOT NULL,
    spec bytea NOT NULL,
    status bytea NOT NULL,
    acknowledged smallint
);


--
-- Name: uploads; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.uploads (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    spec bytea NOT NULL,
    expire_time bigint NOT NULL,
    sha256 text,
    size bigint NOT NULL
);


--
-- Name: usage_days; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage_days (
    day text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL COLLATE pg_catalog."C",
    calls bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cost double precision NOT NULL,
    cache_write_tokens bigint DEFAULT 0 NOT NULL,
    unpriced_calls bigint DEFAULT 0 NOT NULL
);


--
-- Name: usage_outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage_outbox (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    call_time text NOT NULL,
    session_id text,
    turn_id text,
    sequence bigint,
    agent_id text,
    user_id text,
    purpose text NOT NULL,
    model text,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cost double precision NOT NULL,
    estimated smallint NOT NULL,
    cache_write_tokens bigint DEFAULT 0 NOT NULL,
    tally smallint DEFAULT 0 NOT NULL,
    agent_version_id text
);


--
-- Name: usage_user_days; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage_user_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    calls bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    unpriced_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cost double precision NOT NULL
);


--
-- Name: usage_version_days; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.usage_version_days (
    day text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL COLLATE pg_catalog."C",
    agent_version_id text NOT NULL COLLATE pg_catalog."C",
    calls bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cost double precision NOT NULL,
    unpriced_calls bigint DEFAULT 0 NOT NULL
);


--
-- Name: webhooks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.webhooks (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    url text NOT NULL,
    event_types text NOT NULL,
    labels text NOT NULL,
    sealed bytea NOT NULL,
    create_time bigint NOT NULL,
    state smallint NOT NULL,
    hold_time bigint NOT NULL,
    dropped bigint NOT NULL,
    success_time bigint,
    failure_time bigint,
    last_error text NOT NULL,
    old_sealed bytea,
    overlap_end_time bigint
);


--
-- Data for Name: agent_versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.agent_versions VALUES ('01a2cbe0-c2eb-731a-aa19-14c3ce52aec3', 'acme', 'cashier', '', '01a2cbe0-c1ce-72e7-8118-059b004b09e7', 'desk', NULL, 1798716834556, 1798716834607, 1, '{"model":"main","builtins":["wait_for_signal"]}');


--
-- Data for Name: approvals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.approvals VALUES ('01a2cbe0-ba27-704a-93fd-1b6584045afc', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', '01a2cbe0-b9c9-705a-849d-c79126c914f7', 2, '\x0a2430316132636265302d626132372d373034612d393366642d316236353834303435616663122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d623963392d373035612d383439642d63373931323663393134663720012802323d0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0d7b226f72646572223a2231227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a0fbd8d906108087b08801520c08a0fbd8d9061080a7f2a6015a046465736b62009a012430316132636265302d623638652d373131622d383534622d363133323630353338623432');
INSERT INTO public.approvals VALUES ('01a2cbe0-be7c-71c8-824e-67141cc1a9d6', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', '01a2cbe0-bc30-705e-9199-27a2d2f47801', 1, '\x0a2430316132636265302d626537632d373163382d383234652d363731343163633161396436122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d626333302d373035652d393139392d32376132643266343738303120012801323d0a2430316132636265302d626535382d373166352d616339612d3935306162633739653066341206726566756e641a0d7b226f72646572223a2232227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a1fbd8d90610c08c9bbf01');
INSERT INTO public.approvals VALUES ('01a2cbe0-bf41-733e-8e46-97dcee6eb9da', 'default', '01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', '01a2cbe0-bf24-714c-ba28-8e5a2338563c', 1, '\x0a2430316132636265302d626634312d373333652d386534362d393764636565366562396461122430316132636265302d626632342d373134632d626132382d3838356535636331633461621a2430316132636265302d626632342d373134632d626132382d38653561323333383536336320012801323d0a2430316132636265302d626633362d373331342d383764382d3037303666316366336666361206726566756e641a0d7b226f72646572223a2233227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a1fbd8d90610c0e3e79902');


--
-- Data for Name: assets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.assets VALUES ('default', '04fcffcf94d78e68c40c4a7e806b6e8d2bcd5cfdcfb0b1a7da502b7935cdbf39', 12, 'terms.txt', 'text/plain', 1798716831743);


--
-- Data for Name: blobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blobs VALUES ('04fcffcf94d78e68c40c4a7e806b6e8d2bcd5cfdcfb0b1a7da502b7935cdbf39', 'default', '7f6e5994986d', 1, 1798716831740, 12, '\x', NULL, NULL);
INSERT INTO public.blobs VALUES ('a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e', 'default', '9818c20a63ed', 1, 1798716832085, 5, '\x', NULL, NULL);
INSERT INTO public.blobs VALUES ('16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4', 'default', '12e4c51d9ba2', 1, 1798716832154, 6, '\x', NULL, NULL);
INSERT INTO public.blobs VALUES ('4a3cdfae6f291c8f544daea5b72905cf9e74c1ed427d831ad0d7ca00c73c794d', 'acme', '63ca89a88016', 1, 1798716835152, 6, '\x', NULL, NULL);


--
-- Data for Name: checkpoints; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.checkpoints VALUES ('01a2cbe0-b962-70d1-b7fd-69cc5bdb2d67', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 11, 1, 5, '', 1798716832096, 0);
INSERT INTO public.checkpoints VALUES ('01a2cbe0-b9ad-712e-ba9d-60fe9c23631a', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 13, 1, 6, '', 1798716832168, 0);
INSERT INTO public.checkpoints VALUES ('01a2cbe0-baf6-7345-9e2f-e061982f45b8', 'default', '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 8, 1, 6, '', 1798716832509, 0);
INSERT INTO public.checkpoints VALUES ('01a2cbe0-c565-72fc-bd3f-d87c840bde74', 'acme', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 11, 1, 6, '', 1798716835171, 0);


--
-- Data for Name: commit_marks; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: credentials; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.credentials VALUES ('01a2cbe0-b68e-711b-854b-613260538b42', 'default', 5, '', '0445a6b2e4cd7e22e4ecc54cb62c45663d1904e8579ccd2a15f6298a1ebf9ee3', NULL, NULL, 1798716831392, NULL, NULL);
INSERT INTO public.credentials VALUES ('01a2cbe0-c1ce-72e7-8118-059b004b09e7', 'acme', 4, 'desk', 'b0c4676a00252538817a16a0a1f1beb462e6f3b52d98cc4c4d6e923a84c0c8f7', NULL, NULL, 1798716834255, NULL, NULL);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: erased_ids; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: erasures; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 1, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831768, 0, '\x52650a0473686f70122034353662613439323163396531646131333830666231346566393161616261341a170a15566f7563686572732c20e8b0a2e8b0a220f09f99822a0e0a046b696e64120672656d61726b3208120473686f7018043a08083222040880e101', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 2, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831768, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 3, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831768, 1, '\x8202430a410a2430316132636265302d623831622d373339622d626461392d653032656336353131353635180122170a15566f7563686572732c20e8b0a2e8b0a220f09f9982', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 4, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831867, 0, '\xb2027f0a7d0a2430316132636265302d623763302d373138652d393766312d32396135353963306132353410031a03752d3122215072656665727320636166c3a920766f75636865727320746f20726566756e64732a04666163743207726566756e64734801620c089ffbd8d9061080f49fc4026a0c089ffbd8d9061080f49fc402', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 5, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831923, 0, '\xfa012a0a2430316132636265302d623861612d373033352d393537632d61333331356438366166393812024120', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 6, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831923, 0, '\xfa01350a2430316132636265302d623861612d373033352d393537632d613333313564383661663938120d706c61696e2072656d61726b2e', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 7, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831923, 0, '\xf201440a2430316132636265302d623861612d373033352d393537632d613333313564383661663938121c4e6f7465643a20566f7563686572732c20e8b0a2e8b0a220f09f9982', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 8, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831923, 1, '\x8202c5010ac2010a2430316132636265302d623861612d373033352d393537632d61333331356438366166393818022211120f4120706c61696e2072656d61726b2e221e0a1c4e6f7465643a20566f7563686572732c20e8b0a2e8b0a220f09f9982320873637269707465643a087363726970746564420708e501100b28015a2034366266653633316235376230613431316162643336376231646134353332306a261220343639323130623064363132313461313831646535313162366566383366636618042004', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 9, 'default', '\x01a2cbe0b81473dea3e43301f8d5f941', 1798716831923, 0, '\x8201270a1c4e6f7465643a20566f7563686572732c20e8b0a2e8b0a220f09f9982120708e501100b2801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 10, 'default', '\x', 1798716832096, 0, '\xb204ed010ae0010a2435383865333566652d303361362d343438612d623363352d383232306665333137343566122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a0b6e6f7465732f612e74787420052a4061373933376236346238636161353866303337323162623662616366356337386362323335666562653065373062316238346364393935343134363161303865320a746578742f706c61696e422430316132636265302d623936322d373064312d623766642d363963633562646232643637480a520b08a0fbd8d9061080b0e32d68011a086f70657261746f72', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 11, 'default', '\x', 1798716832096, 0, '\xc204610a5f0a2430316132636265302d623936322d373064312d623766642d363963633562646232643637122430316132636265302d623831342d373364652d613365342d333437333431663737313236180b200128053a0b08a0fbd8d9061080b0e32d', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 12, 'default', '\x', 1798716832168, 0, '\xb204ef010ae0010a2435383865333566652d303361362d343438612d623363352d383232306665333137343566122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a0b6e6f7465732f612e74787420062a4031363336376161636236376134613031376338646138616239353638326363623339303836333738306637313134646461306130653063353536343463376334320a746578742f706c61696e422430316132636265302d623961642d373132652d626139642d363066653963323336333161480c520b08a0fbd8d9061080f48d506801100a1a086f70657261746f72', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 13, 'default', '\x', 1798716832168, 0, '\xc204610a5f0a2430316132636265302d623961642d373132652d626139642d363066653963323336333161122430316132636265302d623831342d373364652d613365342d333437333431663737313236180d200128063a0b08a0fbd8d9061080f48d50', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 14, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832206, 0, '\x52480a0473686f70122034353662613439323163396531646131333830666231346566393161616261341a0a0a08726566756e6420313208120473686f7018023a08083222040880e101', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 15, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832206, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 16, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832206, 1, '\x8202360a340a2430316132636265302d623964362d373330342d623037312d6165356363656661633133611801220a0a08726566756e642031', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 17, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832257, 0, '\xb2027f0a7d0a2430316132636265302d623763302d373138652d393766312d32396135353963306132353410031a03752d3122215072656665727320636166c3a920766f75636865727320746f20726566756e64732a04666163743207726566756e64734801620c089ffbd8d9061080f49fc4026a0c089ffbd8d9061080f49fc402', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 18, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832286, 1, '\x8202d3010ad0010a2430316132636265302d626131612d373239612d396262392d3161623162323536383465381802223f1a3d0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0d7b226f72646572223a2231227d320873637269707465643a087363726970746564420708a904100428015a2036646130383965643466343030633035393538636435326231313335313431366a261220336436353439323030393139656561383439623636613536303462323661306418112011', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 19, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832286, 0, '\x920398020a95020a2430316132636265302d626132372d373034612d393366642d316236353834303435616663122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d623963392d373035612d383439642d63373931323663393134663720012801323d0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0d7b226f72646572223a2231227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a0fbd8d906108087b08801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 20, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832286, 0, '\x62020801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 21, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832350, 0, '\x9a03d5020ad2020a2430316132636265302d626132372d373034612d393366642d316236353834303435616663122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d623963392d373035612d383439642d63373931323663393134663720012802323d0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0d7b226f72646572223a2231227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a0fbd8d906108087b08801520c08a0fbd8d9061080a7f2a6015a046465736b62009a012430316132636265302d623638652d373131622d383534622d363133323630353338623432', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 22, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832350, 0, '\x6a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 23, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832350, 0, '\x7200', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 24, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832370, 0, '\xc202410a3d0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0d7b226f72646572223a2231227d1001', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 25, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832395, 0, '\xca02300a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 26, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832395, 1, '\x82026c0a6a0a2430316132636265302d626139302d373236662d383965622d62656432356336626164636418032240223e0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0c0a0a726566756e64656420312801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 27, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832423, 0, '\xf2012e0a2430316132636265302d626161332d373330302d383432392d3036346166363263633165311206446f6e653a20', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 28, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832423, 0, '\xf201320a2430316132636265302d626161332d373330302d383432392d303634616636326363316531120a726566756e6465642031', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 29, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832423, 1, '\x8202a6010aa3010a2430316132636265302d626161332d373330302d383432392d303634616636326363316531180222120a10446f6e653a20726566756e6465642031320873637269707465643a087363726970746564420708b704100428015a2036646130383965643466343030633035393538636435326231313335313431366a2612203364363534393230303931396565613834396236366135363034623236613064181a2011', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 30, 'default', '\x01a2cbe0b9c9705a849dc79126c914f7', 1798716832423, 0, '\x82011b0a10446f6e653a20726566756e6465642031120708e00810082801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 1, 'default', '\x', 1798716832509, 1, '\x8202770a750a2430316132636265302d623831622d373339622d626461392d653032656336353131353635122430316132636265302d623831342d373364652d613365342d333330316638643566393431180122170a15566f7563686572732c20e8b0a2e8b0a220f09f99824a0c089ffbd8d9061080809bee02', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 2, 'default', '\x', 1798716832509, 1, '\x8202f9010af6010a2430316132636265302d623861612d373033352d393537632d613333313564383661663938122430316132636265302d623831342d373364652d613365342d33333031663864356639343118022211120f4120706c61696e2072656d61726b2e221e0a1c4e6f7465643a20566f7563686572732c20e8b0a2e8b0a220f09f9982320873637269707465643a087363726970746564420708e501100b28014a0c089ffbd8d90610c0b98fb8035a2034366266653633316235376230613431316162643336376231646134353332306a261220343639323130623064363132313461313831646535313162366566383366636618042004', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 3, 'default', '\x', 1798716832509, 1, '\x8202690a670a2430316132636265302d623964362d373330342d623037312d616535636365666163313361122430316132636265302d623963392d373035612d383439642d6337393132366339313466371801220a0a08726566756e6420314a0b08a0fbd8d90610809f9d62', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 4, 'default', '\x', 1798716832509, 1, '\x820287020a84020a2430316132636265302d626131612d373239612d396262392d316162316232353638346538122430316132636265302d623963392d373035612d383439642d6337393132366339313466371802223f1a3d0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0d7b226f72646572223a2231227d320873637269707465643a087363726970746564420708a904100428014a0c08a0fbd8d906108087b088015a2036646130383965643466343030633035393538636435326231313335313431366a261220336436353439323030393139656561383439623636613536303462323661306418112011', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 5, 'default', '\x', 1798716832509, 1, '\x8202a1010a9e010a2430316132636265302d626139302d373236662d383965622d626564323563366261646364122430316132636265302d623963392d373035612d383439642d63373931323663393134663718032240223e0a2430316132636265302d626131612d373239612d396262392d3165633932386637386633391206726566756e641a0c0a0a726566756e646564203128014a0c08a0fbd8d90610c0f1acbc01', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 6, 'default', '\x', 1798716832509, 1, '\x8202da010ad7010a2430316132636265302d626161332d373330302d383432392d303634616636326363316531122430316132636265302d623963392d373035612d383439642d633739313236633931346637180222120a10446f6e653a20726566756e6465642031320873637269707465643a087363726970746564420708b704100428014a0c08a0fbd8d90610c0efd9c9015a2036646130383965643466343030633035393538636435326231313335313431366a2612203364363534393230303931396565613834396236366135363034623236613064181a2011', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 7, 'default', '\x', 1798716832509, 0, '\xb204e4010ae1010a2432323431656333392d393333392d343536332d383539312d646431643665333234303130122430316132636265302d626165662d373062302d613737652d6365306563333330303334311a0b6e6f7465732f612e74787420062a4031363336376161636236376134613031376338646138616239353638326363623339303836333738306637313134646461306130653063353536343463376334320a746578742f706c61696e422430316132636265302d626166362d373334352d396532662d6530363139383266343562384807520c08a0fbd8d90610c0f2daf2016801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0baef70b0a77ece0ec3300341', 8, 'default', '\x', 1798716832509, 0, '\xc204620a600a2430316132636265302d626166362d373334352d396532662d653036313938326634356238122430316132636265302d626165662d373062302d613737652d6365306563333330303334311808200128063a0c08a0fbd8d90610c0f2daf201', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 31, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716832858, 0, '\x52480a0473686f70122034353662613439323163396531646131333830666231346566393161616261341a0a0a08726566756e6420323208120473686f7018023a08083222040880e101', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 32, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716832858, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 33, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716832858, 1, '\x8202360a340a2430316132636265302d626335652d373139362d616131642d6465643163383966313633391801220a0a08726566756e642032', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 34, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716833172, 0, '\xb2027f0a7d0a2430316132636265302d623763302d373138652d393766312d32396135353963306132353410031a03752d3122215072656665727320636166c3a920766f75636865727320746f20726566756e64732a04666163743207726566756e64734801620c089ffbd8d9061080f49fc4026a0c089ffbd8d9061080f49fc402', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 35, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716833401, 1, '\x8202d3010ad0010a2430316132636265302d626535372d373330342d386430642d3732376664623162623066321802223f1a3d0a2430316132636265302d626535382d373166352d616339612d3935306162633739653066341206726566756e641a0d7b226f72646572223a2232227d320873637269707465643a087363726970746564420708c504100428015a2036646130383965643466343030633035393538636435326231313335313431366a261220336436353439323030393139656561383439623636613536303462323661306418222022', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 36, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716833401, 0, '\x920398020a95020a2430316132636265302d626537632d373163382d383234652d363731343163633161396436122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d626333302d373035652d393139392d32376132643266343738303120012801323d0a2430316132636265302d626535382d373166352d616339612d3935306162633739653066341206726566756e641a0d7b226f72646572223a2232227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a1fbd8d90610c08c9bbf01', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 37, 'default', '\x01a2cbe0bc30705e919927a2d2f47801', 1798716833401, 0, '\x62020801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 1, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833489, 0, '\x52510a0473686f70122034353662613439323163396531646131333830666231346566393161616261341a130a1164656c656761746520726566756e6420333208120473686f7018043a08083222040880e101', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 2, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833489, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 3, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833489, 1, '\x82023f0a3d0a2430316132636265302d626564342d373332612d396538322d636635626438346632636164180122130a1164656c656761746520726566756e642033', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 4, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833546, 0, '\xb20200', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bf24714cba28885e5cc1c4ab', 4, 'default', '\x01a2cbe0bf24714cba288e5a2338563c', 1798716833591, 1, '\x8202d0010acd010a2430316132636265302d626633362d373331342d383764382d3032373131623534656138321802223f1a3d0a2430316132636265302d626633362d373331342d383764382d3037303666316366336666361206726566756e641a0d7b226f72646572223a2233227d320873637269707465643a08736372697074656442060822100428015a2063303333393833626461366236663833656437356634613236383462383961356a24122039663561616466623336343365363863626431373435613864313066623037651803', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bf24714cba28885e5cc1c4ab', 5, 'default', '\x01a2cbe0bf24714cba288e5a2338563c', 1798716833591, 0, '\x920398020a95020a2430316132636265302d626634312d373333652d386534362d393764636565366562396461122430316132636265302d626632342d373134632d626132382d3838356535636331633461621a2430316132636265302d626632342d373134632d626132382d38653561323333383536336320012801323d0a2430316132636265302d626633362d373331342d383764382d3037303666316366336666361206726566756e641a0d7b226f72646572223a2233227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a1fbd8d90610c0e3e79902', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bf24714cba28885e5cc1c4ab', 6, 'default', '\x01a2cbe0bf24714cba288e5a2338563c', 1798716833591, 0, '\x62020801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 9, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833591, 0, '\xea02300a2430316132636265302d626631662d373331352d616465662d33396163643562353565303110011a06082210042801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 1, 'acme', '\x', 1798716834953, 1, '\x8202380a360a2430316132636265302d633437622d373132372d613266312d6137343531383833643165391801220a0a08496d706f727465646001', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 2, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834953, 0, '\x527b0a0763617368696572122063306264376136636338363265363330383832363834373961633634323336651a070a0568656c6c6f32140a076361736869657212076361736869657218013a08083222040880e10182012430316132636265302d633265622d373331612d616131392d313463336365353261656333', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 3, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834953, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 4, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834953, 1, '\x8202330a310a2430316132636265302d633438622d373234392d626332382d323237363661663262643733180122070a0568656c6c6f', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 5, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834999, 0, '\xfa012a0a2430316132636265302d633461622d373138392d626437642d35653762333139626262646312024120', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 6, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834999, 0, '\xfa01350a2430316132636265302d633461622d373138392d626437642d356537623331396262626463120d706c61696e2072656d61726b2e', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 7, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834999, 0, '\xf201340a2430316132636265302d633461622d373138392d626437642d356537623331396262626463120c4e6f7465643a2068656c6c6f', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 8, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834999, 1, '\x8202b2010aaf010a2430316132636265302d633461622d373138392d626437642d35653762333139626262646318022211120f4120706c61696e2072656d61726b2e220e0a0c4e6f7465643a2068656c6c6f320873637269707465643a0873637269707465644206087f100728015a2034363331323436326433356561373463633634383832653532316330363630666a24122062333032313364306539333763316631633862313738643564363435376136621804', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 9, 'acme', '\x01a2cbe0c47a7067a33ff7355db5c59b', 1798716834999, 0, '\x8201160a0c4e6f7465643a2068656c6c6f1206087f10072801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 10, 'acme', '\x', 1798716835171, 0, '\xb204e3010ada010a2462383533636461302d663732342d343033372d623061302d333139313765346661333433122430316132636265302d633437612d373036372d613333662d6662626561376332656539371a05612e74787420062a4034613363646661653666323931633866353434646165613562373239303563663965373463316564343237643833316164306437636130306337336337393464320a746578742f706c61696e422430316132636265302d633536352d373266632d626433662d643837633834306264653734480a520b08a3fbd8d90610c081c55168011a046465736b', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 11, 'acme', '\x', 1798716835171, 0, '\xc204610a5f0a2430316132636265302d633536352d373266632d626433662d643837633834306264653734122430316132636265302d633437612d373036372d613333662d666262656137633265653937180b200128063a0b08a3fbd8d90610c081c551', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 1, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835273, 0, '\x528d020a0763617368696572122063306264376136636338363265363330383832363834373961633634323336651a080a067765656b6c791a640a620a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e2932140a076361736869657212076361736869657218013a08083222040880e10182012430316132636265302d633265622d373331612d616131392d3134633363653532616563339201280801122430316132636265302d633538652d373232622d393630632d333762616139366631346438', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 2, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835273, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 3, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835273, 1, '\x82029b010a98010a2430316132636265302d633563652d373236392d396635642d643732383564373937336131180122080a067765656b6c7922640a620a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e29', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 12, 'acme', '\x', 1798716835335, 0, '\xba030c0a0773686970706564120131', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 13, 'acme', '\x01a2cbe0c62172838bcd334b2bc813f1', 1798716835363, 0, '\x52710a0763617368696572122063306264376136636338363265363330383832363834373961633634323336651a060a0477616974320b12076361736869657218023a08083222040880e10182012430316132636265302d633265622d373331612d616131392d313463336365353261656333', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 14, 'acme', '\x01a2cbe0c62172838bcd334b2bc813f1', 1798716835363, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 15, 'acme', '\x01a2cbe0c62172838bcd334b2bc813f1', 1798716835363, 1, '\x8202320a300a2430316132636265302d633633312d373066372d623061362d333436616430356431316363180122060a0477616974', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 5, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833568, 1, '\x8202e9010ae6010a2430316132636265302d626631652d373366632d383436642d313833323039616437393363180222581a560a2430316132636265302d626631662d373331352d616465662d333961636435623535653031120864656c65676174651a247b226167656e74223a22636c65726b222c22696e707574223a22726566756e642033227d320873637269707465643a0873637269707465644206087f100928015a2034366266653633316235376230613431316162643336376231646134353332306a24122034363932313062306436313231346131383164653531316236656638336663661804', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 6, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833568, 0, '\xc2025a0a560a2430316132636265302d626631662d373331352d616465662d333961636435623535653031120864656c65676174651a247b226167656e74223a22636c65726b222c22696e707574223a22726566756e642033227d1001', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 7, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833568, 0, '\xe202790a2430316132636265302d626631662d373331352d616465662d333961636435623535653031122430316132636265302d626632342d373134632d626132382d3838356535636331633461621a2430316132636265302d626632342d373134632d626132382d3865356132333338353633632205636c65726b', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bec971ec80f03995b5517b8c', 8, 'default', '\x01a2cbe0bec971ec80f03444e35ca1ed', 1798716833568, 0, '\x62020803', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bf24714cba28885e5cc1c4ab', 1, 'default', '\x01a2cbe0bf24714cba288e5a2338563c', 1798716833568, 0, '\x52f4010a05636c65726b122066396635313932363830353133386461373538363830633835316537343832351a0a0a08726566756e64203332100a05636c65726b1205636c65726b18013a0e0832220a08ffe00110c0b095b7035a9a010a2430316132636265302d626563392d373165632d383066302d333939356235353137623863122430316132636265302d626563392d373165632d383066302d3334343465333563613165641a2430316132636265302d626631662d373331352d616465662d333961636435623535653031220473686f702a203435366261343932316339653164613133383066623134656639316161626134', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bf24714cba28885e5cc1c4ab', 2, 'default', '\x01a2cbe0bf24714cba288e5a2338563c', 1798716833568, 0, '\x5a00', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0bf24714cba28885e5cc1c4ab', 3, 'default', '\x01a2cbe0bf24714cba288e5a2338563c', 1798716833568, 1, '\x8202360a340a2430316132636265302d626632352d373231612d623865322d3762626638323462626261611801220a0a08726566756e642033', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 4, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835298, 0, '\xfa012a0a2430316132636265302d633564392d373363622d626566312d65303166663963326336316112024120', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 5, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835298, 0, '\xfa01350a2430316132636265302d633564392d373363622d626566312d653031666639633263363161120d706c61696e2072656d61726b2e', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 6, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835298, 0, '\xf20197010a2430316132636265302d633564392d373363622d626566312d653031666639633263363161126f4e6f7465643a207765656b6c790a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e29', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 7, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835298, 1, '\x820296020a93020a2430316132636265302d633564392d373363622d626566312d65303166663963326336316118022211120f4120706c61696e2072656d61726b2e22710a6f4e6f7465643a207765656b6c790a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e29320873637269707465643a0873637269707465644207089201102028015a2034363331323436326433356561373463633634383832653532316330363630666a24122062333032313364306539333763316631633862313738643564363435376136621803', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c5bf706b97c34a8cb837ee0f', 8, 'acme', '\x01a2cbe0c5bf706b97c3456e9a7f8eef', 1798716835298, 0, '\x82017a0a6f4e6f7465643a207765656b6c790a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e29120708920110202801', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 16, 'acme', '\x01a2cbe0c62172838bcd334b2bc813f1', 1798716835432, 1, '\x8202dc010ad9010a2430316132636265302d633634622d373363352d393366332d3566393334356532323162331802224a1a480a2430316132636265302d633634622d373363352d393366332d363339616137313361636132120f776169745f666f725f7369676e616c1a0f7b226e616d65223a2270616964227d320873637269707465643a087363726970746564420708be03100428015a2035373662366232353038316537383461333265663536393363313565613463336a2412203965633066616234326132623066356339646336373037643161316635353534180f', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 17, 'acme', '\x01a2cbe0c62172838bcd334b2bc813f1', 1798716835432, 0, '\xb2032c0a2430316132636265302d633634622d373363352d393366332d3633396161373133616361321a0470616964', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c47a7067a33ffbbea7c2ee97', 18, 'acme', '\x01a2cbe0c62172838bcd334b2bc813f1', 1798716835432, 0, '\x62020807', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0b81473dea3e4347341f77126', 38, 'default', '\x01a2cbe0c97c70a69fa42996ce237aff', 1798716836227, 0, '\x52460a0473686f70122034353662613439323163396531646131333830666231346566393161616261341a080a06626568696e643208120473686f7018023a08083222040880e101', NULL);
INSERT INTO public.events VALUES ('\x01a2cbe0c9e573409dbb7c63225197ca', 1, 'default', '\x01a2cbe0c9e573409dbb7ab472bd0627', 1798716836334, 0, '\x52450a0473686f70122034353662613439323163396531646131333830666231346566393161616261341a070a05616c6f6e653208120473686f7018043a08083222040880e101', NULL);


--
-- Data for Name: files; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.files VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126/10', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 'notes/a.txt', 10, '588e35fe-03a6-448a-b3c5-8220fe31745f', 'a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e', 5, 'text/plain', 0, NULL, '', '01a2cbe0-b962-70d1-b7fd-69cc5bdb2d67', 1798716832096, 12, '', 1798716832168);
INSERT INTO public.files VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126/12', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 'notes/a.txt', 12, '588e35fe-03a6-448a-b3c5-8220fe31745f', '16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4', 6, 'text/plain', 0, NULL, '', '01a2cbe0-b9ad-712e-ba9d-60fe9c23631a', 1798716832168, NULL, NULL, NULL);
INSERT INTO public.files VALUES ('01a2cbe0-baef-70b0-a77e-ce0ec3300341/7', 'default', '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 'notes/a.txt', 7, '2241ec39-9339-4563-8591-dd1d6e324010', '16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4', 6, 'text/plain', 0, NULL, '', '01a2cbe0-baf6-7345-9e2f-e061982f45b8', 1798716832509, NULL, NULL, NULL);
INSERT INTO public.files VALUES ('01a2cbe0-c47a-7067-a33f-fbbea7c2ee97/10', 'acme', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 'a.txt', 10, 'b853cda0-f724-4037-b0a0-31917e4fa343', '4a3cdfae6f291c8f544daea5b72905cf9e74c1ed427d831ad0d7ca00c73c794d', 6, 'text/plain', 0, NULL, '', '01a2cbe0-c565-72fc-bd3f-d87c840bde74', 1798716835171, NULL, NULL, NULL);


--
-- Data for Name: formations; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: garbage; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: holds; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: labels; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.labels VALUES ('01a2cbe0-b814-73de-a3e4-3301f8d5f941', 'default', '["kind","remark"]');
INSERT INTO public.labels VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126', 'default', '["desk","north"]');
INSERT INTO public.labels VALUES ('01a2cbe0-baef-70b0-a77e-ce0ec3300341', 'default', '["desk","north"]');
INSERT INTO public.labels VALUES ('01a2cbe0-bf41-733e-8e46-97dcee6eb9da', 'default', '["","01a2cbe0-bec9-71ec-80f0-3995b5517b8c"]');
INSERT INTO public.labels VALUES ('01a2cbe0-bf41-733e-8e46-97dcee6eb9da', 'default', '["","01a2cbe0-bec9-71ec-80f0-3444e35ca1ed"]');


--
-- Data for Name: memories; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.memories VALUES (1, '01a2cbe0-b7c0-718e-97f1-29a559c0a254', 'default', '6586e355f203', 3, 'u-1', 'fact', '
refunds
', '', '', '', 1, '', NULL, 1798716831680, 1798716831680, 'cbe2d3311fe380fe32ed8dd79614a92d', 1, '', 'Prefers café vouchers to refunds', '6586e355f203prefer 6586e355f203prefe… 6586e355f203cafe 6586e355f203voucher 6586e355f203vouch… 6586e355f203refund 6586e355f203refun…', NULL, DEFAULT);


--
-- Data for Name: memory_jobs; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: migrations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.migrations VALUES (1, 1);
INSERT INTO public.migrations VALUES (2, 1);
INSERT INTO public.migrations VALUES (3, 1);
INSERT INTO public.migrations VALUES (4, 1);
INSERT INTO public.migrations VALUES (5, 1);
INSERT INTO public.migrations VALUES (6, 1);
INSERT INTO public.migrations VALUES (7, 1);
INSERT INTO public.migrations VALUES (8, 1);
INSERT INTO public.migrations VALUES (9, 1);
INSERT INTO public.migrations VALUES (10, 1);
INSERT INTO public.migrations VALUES (11, 1);
INSERT INTO public.migrations VALUES (12, 1);


--
-- Data for Name: model_keys; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: nodes; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: oauth_clients; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: offered_calls; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: pending_sign_ins; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: purges; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: ratings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.ratings VALUES ('01a2cbe0-c509-71dd-9535-f41757d32d44', 'acme', '01a2cbe0-c47a-7067-a33f-f7355db5c59b', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 'u-2', 'cashier', '01a2cbe0-c2eb-731a-aa19-14c3ce52aec3', -1, 1798716835071, 'Too curt');


--
-- Data for Name: records; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.records VALUES ('01a2cbe0-bbb0-720d-be37-b824ad12e165', 'default', '', 4, 9, 'internal/1080a60800d9e5bddc69f51489c636a7/usage/01a2cbe0-bbb0-720d-be37-b824ad12e165.ndjson', 1026, 'application/x-ndjson', 1798716832733, '44e45bf0be91b11cbca27c55302104d900e5f38d1adc1b5fa6966a50f21a0cb6', '\x', '');


--
-- Data for Name: remote_cancels; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: requests; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.requests VALUES ('default', '"request-1"', '55f42a8c587774b73a59e18dd2f7448e', '01a2cbe0-c9e5-7340-9dbb-7ab472bd0627', 1798716836334);


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.revisions VALUES ('456ba4921c9e1da1380fb14ef91aaba4', '{"instructions":"","mcpServers":[],"builtins":[],"skills":[],"memory":{"recall":8,"scopes":["session","agent","user","project","tenant"],"writeScopes":["user","session"],"form":false,"mem0":false},"planMode":false,"delegates":["clerk"],"handoffs":[],"maxSteps":50,"maxRunDuration":28800000,"maxDepth":3,"maxChildren":16,"maxWakes":32,"onUnknownOutcome":"ask","models":[{"name":"main","provider":"scripted","model":"scripted"}],"functions":["refund"],"rules":[]}', 1);
INSERT INTO public.revisions VALUES ('f9f51926805138da758680c851e74825', '{"instructions":"","mcpServers":[],"builtins":[],"skills":[],"planMode":false,"delegates":[],"handoffs":[],"maxSteps":50,"maxRunDuration":28800000,"maxDepth":3,"maxChildren":16,"maxWakes":32,"onUnknownOutcome":"ask","models":[{"name":"main","provider":"scripted","model":"scripted"}],"functions":["refund"],"rules":[]}', 1);
INSERT INTO public.revisions VALUES ('46bfe631b57b0a411abd367b1da45320', '[{"name":"refund","description":"Refunds an order","inputSchema":{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]},"rule":{"approval":"required","retrySafe":false,"readOnly":false,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"c79f84d752bf25e3cf8c71dc3eac6287","traits":{}},{"name":"delegate","description":"Gives a task to another agent and returns its answer. Several calls run in parallel.\n- clerk: ","inputSchema":{"type":"object","properties":{"agent":{"type":"string","enum":["clerk"]},"input":{"type":"string","pattern":"\\S","description":"The whole task; the agent sees nothing of this conversation"}},"required":["agent","input"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":false,"readOnly":false,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"39643795fef054b46a5f11f1d0e54a76","traits":{"hints":{"readOnly":false,"idempotent":false},"origin":"builtin"}}]', 1);
INSERT INTO public.revisions VALUES ('469210b0d61214a181de511b6ef83fcf', '{"name":"main","model":"scripted","instructions":"","providerTools":true,"isNudged":false,"toolsetRevision":"46bfe631b57b0a411abd367b1da45320","offered":["refund","delegate"],"edits":[]}', 1);
INSERT INTO public.revisions VALUES ('6da089ed4f400c05958cd52b11351416', '[{"name":"read_file","description":"Reads a text file of this session. A long one comes in parts, each of which says how to go on.","inputSchema":{"type":"object","properties":{"path":{"type":"string","description":"Such as notes/plan.md"},"start_line":{"type":"integer","minimum":1,"description":"The first line to read, from 1"},"max_lines":{"type":"integer","minimum":1},"offset":{"type":"integer","minimum":0,"description":"Bytes to skip first"}},"required":["path"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"d6643b4fe3bfb55ad8d4162bffce71cd","traits":{"hints":{"readOnly":true,"idempotent":true},"origin":"builtin"}},{"name":"list_files","description":"Lists this session''s files with their sizes, those in folders included.","inputSchema":{"type":"object","properties":{"path":{"type":"string","description":"A folder or a file; all files if left out"},"skip":{"type":"integer","minimum":0,"description":"Files to pass over first"}},"required":[],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"f0bfd2e4b407a6bf1c4f111ae548c067","traits":{"hints":{"readOnly":true,"idempotent":true},"origin":"builtin"}},{"name":"search_files","description":"Finds lines in this session''s text files. Each match is given as path:line:byte offset: text.","inputSchema":{"type":"object","properties":{"pattern":{"type":"string","minLength":1,"maxLength":1000,"description":"A JavaScript regular expression"},"path":{"type":"string","description":"A folder or a file; all files if left out"},"ignore_case":{"type":"boolean"}},"required":["pattern"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":60000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"b3e203130d59e67ad89bfffa7411e85e","traits":{"hints":{"readOnly":true,"idempotent":true,"timeoutMs":60000},"origin":"builtin"}},{"name":"refund","description":"Refunds an order","inputSchema":{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]},"rule":{"approval":"required","retrySafe":false,"readOnly":false,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"c79f84d752bf25e3cf8c71dc3eac6287","traits":{}},{"name":"delegate","description":"Gives a task to another agent and returns its answer. Several calls run in parallel.\n- clerk: ","inputSchema":{"type":"object","properties":{"agent":{"type":"string","enum":["clerk"]},"input":{"type":"string","pattern":"\\S","description":"The whole task; the agent sees nothing of this conversation"}},"required":["agent","input"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":false,"readOnly":false,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"39643795fef054b46a5f11f1d0e54a76","traits":{"hints":{"readOnly":false,"idempotent":false},"origin":"builtin"}}]', 0);
INSERT INTO public.revisions VALUES ('3d6549200919eea849b66a5604b26a0d', '{"name":"main","model":"scripted","instructions":"","providerTools":true,"isNudged":false,"toolsetRevision":"6da089ed4f400c05958cd52b11351416","offered":["read_file","list_files","search_files","refund","delegate"],"edits":[]}', 0);
INSERT INTO public.revisions VALUES ('c033983bda6b6f83ed75f4a2684b89a5', '[{"name":"refund","description":"Refunds an order","inputSchema":{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]},"rule":{"approval":"required","retrySafe":false,"readOnly":false,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"c79f84d752bf25e3cf8c71dc3eac6287","traits":{}}]', 0);
INSERT INTO public.revisions VALUES ('9f5aadfb3643e68cbd1745a8d10fb07e', '{"name":"main","model":"scripted","instructions":"","providerTools":true,"isNudged":false,"toolsetRevision":"c033983bda6b6f83ed75f4a2684b89a5","offered":["refund"],"edits":[]}', 0);
INSERT INTO public.revisions VALUES ('c0bd7a6cc862e63088268479ac64236e', '{"instructions":"","mcpServers":[],"builtins":["wait_for_signal"],"skills":[],"planMode":false,"delegates":[],"handoffs":[],"maxSteps":50,"maxRunDuration":28800000,"maxDepth":3,"maxChildren":16,"maxWakes":32,"onUnknownOutcome":"ask","models":[{"name":"main","provider":"scripted","model":"scripted"}],"functions":[],"rules":[],"versionId":"01a2cbe0-c2eb-731a-aa19-14c3ce52aec3","borrowed":[]}', 1);
INSERT INTO public.revisions VALUES ('46312462d35ea74cc64882e521c0660f', '[{"name":"wait_for_signal","description":"Waits, at no cost, until another system sends this conversation the named signal, and returns what came with it. A new message wakes you early.","inputSchema":{"type":"object","properties":{"name":{"type":"string","pattern":"\\S","description":"The signal''s exact name","maxLength":256},"timeout_seconds":{"type":"number","exclusiveMinimum":0,"maximum":31622400,"description":"Give up after this long"}},"required":["name"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"be1237c2fa9f0e3087988f2859b19f09","traits":{"hints":{"readOnly":true,"idempotent":false},"origin":"builtin"}}]', 1);
INSERT INTO public.revisions VALUES ('b30213d0e937c1f1c8b178d5d6457a6b', '{"name":"main","model":"scripted","instructions":"","providerTools":true,"isNudged":false,"toolsetRevision":"46312462d35ea74cc64882e521c0660f","offered":["wait_for_signal"],"edits":[]}', 1);
INSERT INTO public.revisions VALUES ('576b6b25081e784a32ef5693c15ea4c3', '[{"name":"read_file","description":"Reads a text file of this session. A long one comes in parts, each of which says how to go on.","inputSchema":{"type":"object","properties":{"path":{"type":"string","description":"Such as notes/plan.md"},"start_line":{"type":"integer","minimum":1,"description":"The first line to read, from 1"},"max_lines":{"type":"integer","minimum":1},"offset":{"type":"integer","minimum":0,"description":"Bytes to skip first"}},"required":["path"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"d6643b4fe3bfb55ad8d4162bffce71cd","traits":{"hints":{"readOnly":true,"idempotent":true},"origin":"builtin"}},{"name":"list_files","description":"Lists this session''s files with their sizes, those in folders included.","inputSchema":{"type":"object","properties":{"path":{"type":"string","description":"A folder or a file; all files if left out"},"skip":{"type":"integer","minimum":0,"description":"Files to pass over first"}},"required":[],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"f0bfd2e4b407a6bf1c4f111ae548c067","traits":{"hints":{"readOnly":true,"idempotent":true},"origin":"builtin"}},{"name":"search_files","description":"Finds lines in this session''s text files. Each match is given as path:line:byte offset: text.","inputSchema":{"type":"object","properties":{"pattern":{"type":"string","minLength":1,"maxLength":1000,"description":"A JavaScript regular expression"},"path":{"type":"string","description":"A folder or a file; all files if left out"},"ignore_case":{"type":"boolean"}},"required":["pattern"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":60000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"b3e203130d59e67ad89bfffa7411e85e","traits":{"hints":{"readOnly":true,"idempotent":true,"timeoutMs":60000},"origin":"builtin"}},{"name":"wait_for_signal","description":"Waits, at no cost, until another system sends this conversation the named signal, and returns what came with it. A new message wakes you early.","inputSchema":{"type":"object","properties":{"name":{"type":"string","pattern":"\\S","description":"The signal''s exact name","maxLength":256},"timeout_seconds":{"type":"number","exclusiveMinimum":0,"maximum":31622400,"description":"Give up after this long"}},"required":["name"],"additionalProperties":false},"rule":{"approval":"never","retrySafe":true,"readOnly":true,"timeoutMs":300000,"askWhen":[],"denyWhen":[],"approveWhen":[],"forSession":true},"revision":"be1237c2fa9f0e3087988f2859b19f09","traits":{"hints":{"readOnly":true,"idempotent":false},"origin":"builtin"}}]', 0);
INSERT INTO public.revisions VALUES ('9ec0fab42a2b0f5c9dc6707d1a1f5554', '{"name":"main","model":"scripted","instructions":"","providerTools":true,"isNudged":false,"toolsetRevision":"576b6b25081e784a32ef5693c15ea4c3","offered":["read_file","list_files","search_files","wait_for_signal"],"edits":[]}', 0);


--
-- Data for Name: runnable; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runnable VALUES ('01a2cbe0-c9e5-7340-9dbb-7c63225197ca', 'default shop', 0, '01a2cbe0-c9e5-7340-9dbb-7ab472bd0627', 1, NULL, NULL, NULL, 2, NULL);


--
-- Data for Name: schedule_counts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schedule_counts VALUES ('acme', 1);


--
-- Data for Name: schedule_runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schedule_runs VALUES ('01a2cbe0-c58e-722b-960c-37baa96f14d8/1', '01a2cbe0-c58e-722b-960c-37baa96f14d8', 1, 1, 0, 1798716835273, 1798716835273, 1, 0, 1, '01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', '01a2cbe0-c5bf-706b-97c3-456e9a7f8eef', 1798716835273, '');


--
-- Data for Name: schedules; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schedules VALUES ('01a2cbe0-c58e-722b-960c-37baa96f14d8', 'acme', NULL, NULL, NULL, '01a2cbe0-c1ce-72e7-8118-059b004b09e7', 1798716835218, 0, NULL, 0, '01a2cbe0-c595-7068-b9d4-a7e2dd230462', 1, '', 1, 0, '\x1209302039202a202a2031220b4575726f70652f4f736c6f3207636173686965723a080a067765656b6c7968017001');


--
-- Data for Name: search_backlog; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: search_entries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.search_entries VALUES (1, '01a2cbe0-baef-70b0-a77e-ce0ec3300341', -2, 0, 'fkugpzxzm o199befu2');
INSERT INTO public.search_entries VALUES (2, '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 0, 0, 'wgfzobdhv higpmvhts');
INSERT INTO public.search_entries VALUES (3, '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 1, 0, 'fz0olsb8j fenewju0r x0foknppp fenewju0r tql1vruqs');
INSERT INTO public.search_entries VALUES (4, '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 2, 0, 'skwkfiqzl fz0olsb8j fenewju0r x0foknppp fenewju0r tql1vruqs');
INSERT INTO public.search_entries VALUES (5, '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 3, 0, 'pewjb3hba o199befu2');
INSERT INTO public.search_entries VALUES (6, '01a2cbe0-baef-70b0-a77e-ce0ec3300341', 6, 0, 'n798gkukz pewjb3hba o199befu2');
INSERT INTO public.search_entries VALUES (7, '01a2cbe0-b814-73de-a3e4-347341f77126', -1, 0, 'wgfzobdhv higpmvhts');
INSERT INTO public.search_entries VALUES (8, '01a2cbe0-b814-73de-a3e4-347341f77126', -2, 0, 'fkugpzxzm o199befu2');
INSERT INTO public.search_entries VALUES (9, '01a2cbe0-b814-73de-a3e4-347341f77126', 0, 0, 'wgfzobdhv higpmvhts');
INSERT INTO public.search_entries VALUES (10, '01a2cbe0-b814-73de-a3e4-347341f77126', 3, 0, 'fz0olsb8j fenewju0r x0foknppp fenewju0r tql1vruqs');
INSERT INTO public.search_entries VALUES (11, '01a2cbe0-b814-73de-a3e4-347341f77126', 8, 0, 'skwkfiqzl fz0olsb8j fenewju0r x0foknppp fenewju0r tql1vruqs');
INSERT INTO public.search_entries VALUES (12, '01a2cbe0-b814-73de-a3e4-347341f77126', 16, 0, 'pewjb3hba o199befu2');
INSERT INTO public.search_entries VALUES (13, '01a2cbe0-b814-73de-a3e4-347341f77126', 29, 0, 'n798gkukz pewjb3hba o199befu2');
INSERT INTO public.search_entries VALUES (14, '01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', 3, 0, 'o5l2uune0 c8xzabaa7');
INSERT INTO public.search_entries VALUES (15, '01a2cbe0-bec9-71ec-80f0-3995b5517b8c', 3, 0, 'fmve5pupu pewjb3hba i36tgw281');
INSERT INTO public.search_entries VALUES (16, '01a2cbe0-b814-73de-a3e4-347341f77126', 33, 0, 'pewjb3hba 277pdp7o3');
INSERT INTO public.search_entries VALUES (17, '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', -2, 0, 'rn8dabzpr 6piewyueg');
INSERT INTO public.search_entries VALUES (18, '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 1, 0, 'pw1m3j2y7');
INSERT INTO public.search_entries VALUES (19, '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 4, 0, 'as1dlrr9m');
INSERT INTO public.search_entries VALUES (20, '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 8, 0, '6jt6ivdew as1dlrr9m');
INSERT INTO public.search_entries VALUES (21, '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 15, 0, 'v7kklq57s');
INSERT INTO public.search_entries VALUES (22, '01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', 3, 0, 'yp7cq9sb7 03ijm6oiu v2oyhd3sq f7gw9dbnk r9csnhkjy ftgj3ey2n em1bzrq7u okbposwjr llbhf60ox j6z21ybo4 mwlkb36w1 q7f52opg7 y7ma7zq35 o08ruzg5d prtece2wo zi0ja70eg d3ddxf9eb 4wm3b3wvx qbnr6yjf9');
INSERT INTO public.search_entries VALUES (23, '01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', 7, 0, '6jt6ivdew yp7cq9sb7 03ijm6oiu v2oyhd3sq f7gw9dbnk r9csnhkjy ftgj3ey2n em1bzrq7u okbposwjr llbhf60ox j6z21ybo4 mwlkb36w1 q7f52opg7 y7ma7zq35 o08ruzg5d prtece2wo zi0ja70eg d3ddxf9eb 4wm3b3wvx qbnr6yjf9');


--
-- Data for Name: search_sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.search_sessions VALUES ('01a2cbe0-baef-70b0-a77e-ce0ec3300341', 8, 'cd483a13676be655');
INSERT INTO public.search_sessions VALUES ('01a2cbe0-bec9-71ec-80f0-3995b5517b8c', 9, '12ae32cb1ec02d01');
INSERT INTO public.search_sessions VALUES ('01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', 6, '12ae32cb1ec02d01');
INSERT INTO public.search_sessions VALUES ('01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 18, '12ae32cb1ec02d01');
INSERT INTO public.search_sessions VALUES ('01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', 8, '12ae32cb1ec02d01');
INSERT INTO public.search_sessions VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126', 38, 'cd483a13676be655');
INSERT INTO public.search_sessions VALUES ('01a2cbe0-c9e5-7340-9dbb-7c63225197ca', 1, '12ae32cb1ec02d01');


--
-- Data for Name: secrets; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sessions VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126', 'default', 'shop', 'u-1', '', 'ticket-7', 'Ticket 7', '{"desk":"north"}', 1798716831768, 1798716836227, 38, 38, '01a2cbe0-bc30-705e-9199-27a2d2f47801', 4, '{"format":2,"turn":{"id":"01a2cbe0-bc30-705e-9199-27a2d2f47801","agentId":"shop","agentRevision":"456ba4921c9e1da1380fb14ef91aaba4","priority":0,"state":3,"createMs":1798716832858,"startMs":1798716832858,"budget":{"steps":50,"tokens":0,"cost":0,"runMs":28800000},"steps":1,"modelCalls":1,"tokens":{"input":581,"output":4,"cachedInput":0,"cacheWrite":0,"reasoning":0,"cost":0,"estimated":true},"runMs":543,"clockMs":1798716833401,"calls":[{"id":"01a2cbe0-be58-71f5-ac9a-950abc79e0f4","name":"refund","argumentsJson":"{\"order\":\"2\"}","attempts":0,"awaits":{"from":"person","id":"01a2cbe0-be7c-71c8-824e-67141cc1a9d6","kind":1,"reason":"The agent''s rules require approval for refund.","toolRevision":"c79f84d752bf25e3cf8c71dc3eac6287","createMs":1798716833401,"prompt":"","choices":[]}}],"losses":0,"recalled":{"sequence":34,"forms":false,"ingests":false},"stepCalls":1,"waitReason":1},"queued":1,"lastTurnId":"01a2cbe0-c97c-70a6-9fa4-2996ce237aff","grants":[],"contextFrom":0,"hasSetup":false,"files":{"count":1,"bytes":6}}', 'shop', NULL, '\x', '', 179871683, '{"turns":4,"messages":8,"preview":"refund 2","pending":1}');
INSERT INTO public.sessions VALUES ('01a2cbe0-baef-70b0-a77e-ce0ec3300341', 'default', 'shop', 'u-1', '', NULL, 'Ticket 7', '{"desk":"north"}', 1798716832509, 1798716832509, 8, 8, '', 0, '{"format":2,"queued":0,"lastTurnId":"","grants":[],"contextFrom":0,"hasSetup":false,"files":{"count":1,"bytes":6}}', 'shop', NULL, '\x7a4e0801122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d623963392d373035612d383439642d633739313236633931346637', '', 179871683, '{"turns":0,"messages":6,"preview":"Done: refunded 1","pending":0}');
INSERT INTO public.sessions VALUES ('01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 'acme', 'cashier', 'u-2', '', NULL, '', '{}', 1798716834953, 1798716835432, 18, 18, '01a2cbe0-c621-7283-8bcd-334b2bc813f1', 2, '{"format":2,"turn":{"id":"01a2cbe0-c621-7283-8bcd-334b2bc813f1","agentId":"cashier","agentRevision":"c0bd7a6cc862e63088268479ac64236e","agentVersionId":"01a2cbe0-c2eb-731a-aa19-14c3ce52aec3","priority":0,"state":3,"createMs":1798716835363,"startMs":1798716835363,"budget":{"steps":50,"tokens":0,"cost":0,"runMs":28800000},"steps":1,"modelCalls":1,"tokens":{"input":446,"output":4,"cachedInput":0,"cacheWrite":0,"reasoning":0,"cost":0,"estimated":true},"runMs":69,"clockMs":1798716835432,"calls":[{"id":"01a2cbe0-c64b-73c5-93f3-639aa713aca2","name":"wait_for_signal","argumentsJson":"{\"name\":\"paid\"}","attempts":0,"awaits":{"from":"sleep","signal":"paid"}}],"losses":0,"stepCalls":1,"waitReason":7},"queued":0,"lastTurnId":"01a2cbe0-c621-7283-8bcd-334b2bc813f1","signals":[{"sequence":12,"name":"shipped","payloadJson":"1","timeMs":1798716835335}],"grants":[],"contextFrom":0,"hasSetup":false,"files":{"count":1,"bytes":6}}', 'cashier', NULL, '\x', '', 179871683, '{"turns":2,"messages":5,"preview":"wait","pending":0}');
INSERT INTO public.sessions VALUES ('01a2cbe0-c9e5-7340-9dbb-7c63225197ca', 'default', 'shop', '', '', NULL, '', '{}', 1798716836334, 1798716836334, 1, 1, '01a2cbe0-c9e5-7340-9dbb-7ab472bd0627', 0, '{"format":2,"turn":{"id":"01a2cbe0-c9e5-7340-9dbb-7ab472bd0627","agentId":"shop","agentRevision":"456ba4921c9e1da1380fb14ef91aaba4","priority":0,"state":1,"createMs":1798716836334,"input":[{"text":"alone"}],"budget":{"steps":50,"tokens":0,"cost":0,"runMs":28800000},"steps":0,"modelCalls":0,"tokens":{"input":0,"output":0,"cachedInput":0,"reasoning":0,"cost":0,"estimated":false},"runMs":0,"clockMs":1798716836334,"calls":[],"losses":0},"queued":0,"lastTurnId":"01a2cbe0-c9e5-7340-9dbb-7ab472bd0627","grants":[],"contextFrom":0,"hasSetup":false}', 'shop', NULL, '\x', '', 179871683, '{"turns":1,"messages":0,"preview":"","pending":0}');
INSERT INTO public.sessions VALUES ('01a2cbe0-bec9-71ec-80f0-3995b5517b8c', 'default', 'shop', '', '', NULL, '', '{}', 1798716833489, 1798716833591, 9, 9, '01a2cbe0-bec9-71ec-80f0-3444e35ca1ed', 1, '{"format":2,"turn":{"id":"01a2cbe0-bec9-71ec-80f0-3444e35ca1ed","agentId":"shop","agentRevision":"456ba4921c9e1da1380fb14ef91aaba4","priority":0,"state":3,"createMs":1798716833489,"startMs":1798716833489,"budget":{"steps":50,"tokens":0,"cost":0,"runMs":28800000},"steps":1,"modelCalls":2,"tokens":{"input":161,"output":13,"cachedInput":0,"cacheWrite":0,"reasoning":0,"cost":0,"estimated":true},"runMs":79,"clockMs":1798716833591,"calls":[{"id":"01a2cbe0-bf1f-7315-adef-39acd5b55e01","name":"delegate","argumentsJson":"{\"agent\":\"clerk\",\"input\":\"refund 3\"}","attempts":1,"started":true,"awaits":{"from":"child","sessionId":"01a2cbe0-bf24-714c-ba28-885e5cc1c4ab","turnId":"01a2cbe0-bf24-714c-ba28-8e5a2338563c"}}],"losses":0,"recalled":{"sequence":4,"forms":false,"ingests":false},"stepCalls":1,"children":1,"waitReason":3},"queued":0,"lastTurnId":"01a2cbe0-bec9-71ec-80f0-3444e35ca1ed","grants":[],"contextFrom":0,"hasSetup":false}', 'shop', NULL, '\x', '', 179871683, '{"turns":1,"messages":2,"preview":"delegate refund 3","pending":0}');
INSERT INTO public.sessions VALUES ('01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', 'default', 'clerk', '', '', NULL, '', '{}', 1798716833568, 1798716833591, 6, 6, '01a2cbe0-bf24-714c-ba28-8e5a2338563c', 1, '{"format":2,"turn":{"id":"01a2cbe0-bf24-714c-ba28-8e5a2338563c","agentId":"clerk","agentRevision":"f9f51926805138da758680c851e74825","priority":0,"state":3,"createMs":1798716833568,"startMs":1798716833568,"ancestors":[{"sessionId":"01a2cbe0-bec9-71ec-80f0-3995b5517b8c","turnId":"01a2cbe0-bec9-71ec-80f0-3444e35ca1ed","toolCallId":"01a2cbe0-bf1f-7315-adef-39acd5b55e01","agentId":"shop","agentRevision":"456ba4921c9e1da1380fb14ef91aaba4","formerAgentIds":[],"replaceTurnId":"","background":false}],"budget":{"steps":50,"tokens":0,"cost":0,"runMs":28799921},"steps":1,"modelCalls":1,"tokens":{"input":34,"output":4,"cachedInput":0,"cacheWrite":0,"reasoning":0,"cost":0,"estimated":true},"runMs":23,"clockMs":1798716833591,"calls":[{"id":"01a2cbe0-bf36-7314-87d8-0706f1cf3ff6","name":"refund","argumentsJson":"{\"order\":\"3\"}","attempts":0,"awaits":{"from":"person","id":"01a2cbe0-bf41-733e-8e46-97dcee6eb9da","kind":1,"reason":"The agent''s rules require approval for refund.","toolRevision":"c79f84d752bf25e3cf8c71dc3eac6287","createMs":1798716833591,"prompt":"","choices":[]}}],"losses":0,"stepCalls":1,"waitReason":1},"queued":0,"lastTurnId":"01a2cbe0-bf24-714c-ba28-8e5a2338563c","grants":[],"contextFrom":0,"hasSetup":false}', 'clerk', '01a2cbe0-bec9-71ec-80f0-3995b5517b8c', '\x7a4e0803122430316132636265302d626563392d373165632d383066302d3339393562353531376238631a2430316132636265302d626563392d373165632d383066302d333434346533356361316564', '', 179871683, '{"turns":1,"messages":2,"preview":"refund 3","pending":1}');
INSERT INTO public.sessions VALUES ('01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', 'acme', 'cashier', '', '', NULL, '', '{}', 1798716835273, 1798716835298, 8, 8, '', 1, '{"format":2,"queued":0,"lastTurnId":"01a2cbe0-c5bf-706b-97c3-456e9a7f8eef","grants":[],"contextFrom":0,"hasSetup":false}', 'cashier', NULL, '\x', '', 179871683, '{"turns":1,"messages":2,"preview":"Noted: weekly\n\n(This message is from a schedule. It is now Thursday, 31 December 2026 at 12:33 in Europe/Oslo.)","pending":0}');


--
-- Data for Name: settings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.settings VALUES ('blob_store', '01a2cbe0-b5d3-738e-b173-938c94a273e1');
INSERT INTO public.settings VALUES ('database_identity', '16384/16667');
INSERT INTO public.settings VALUES ('spending_caps', '01a2cbe0-bf8f-7347-832f-3f4cf63ca91c');
INSERT INTO public.settings VALUES ('credentials', '01a2cbe0-c1d1-72df-9ffc-ea493dd23623');
INSERT INTO public.settings VALUES ('catalog acme', '01a2cbe0-c334-720a-a5c1-703d88ab6c75');
INSERT INTO public.settings VALUES ('signing_key', 'ECgMfBIufQNuDf3yYRfgWT3XMgr+b+g8gRxppkm1hsY=');


--
-- Data for Name: sign_ins; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: skills; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: spending_alerts; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: spending_caps; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.spending_caps VALUES ('capped', 50, 0);


--
-- Data for Name: spending_totals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.spending_totals VALUES ('default', '2026-12', '', 0, 1798761600000);


--
-- Data for Name: toolset_uses; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.toolset_uses VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126', '6da089ed4f400c05958cd52b11351416');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-b814-73de-a3e4-347341f77126', '3d6549200919eea849b66a5604b26a0d');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-baef-70b0-a77e-ce0ec3300341', '46bfe631b57b0a411abd367b1da45320');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-baef-70b0-a77e-ce0ec3300341', '6da089ed4f400c05958cd52b11351416');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', 'c033983bda6b6f83ed75f4a2684b89a5');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', '9f5aadfb3643e68cbd1745a8d10fb07e');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', '576b6b25081e784a32ef5693c15ea4c3');
INSERT INTO public.toolset_uses VALUES ('01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', '9ec0fab42a2b0f5c9dc6707d1a1f5554');


--
-- Data for Name: turns; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.turns VALUES ('01a2cbe0-b814-73de-a3e4-3301f8d5f941', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 'shop', 1, 5, '\x1a0473686f70222034353662613439323163396531646131333830666231346566393161616261343a170a15566f7563686572732c20e8b0a2e8b0a220f09f9982720e0a046b696e64120672656d61726b80010192010c089ffbd8d9061080809bee02c20108120473686f701804ca0108083222040880e101', '\x2805421c4e6f7465643a20566f7563686572732c20e8b0a2e8b0a220f09f99825a0708e501100b280160018801099a010c089ffbd8d9061080809bee02a2010c089ffbd8d90610c0b98fb803', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-c621-7283-8bcd-334b2bc813f1', 'acme', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 'cashier', 13, 3, '\x1a0763617368696572222063306264376136636338363265363330383832363834373961633634323336653a060a047761697480010d92010c08a3fbd8d90610c0e18bad01c2010b1207636173686965721802ca0108083222040880e101b2022430316132636265302d633265622d373331612d616131392d313463336365353261656333', '\x280330075a0708be031004280160018801129a010c08a3fbd8d90610c0e18bad01d2020470616964', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-c97c-70a6-9fa4-2996ce237aff', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 'shop', 38, 1, '\x1a0473686f70222034353662613439323163396531646131333830666231346566393161616261343a080a06626568696e6480012692010b08a4fbd8d90610c0fd9e6cc20108120473686f701802ca0108083222040880e101', '\x28015a00880126', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-b9c9-705a-849d-c79126c914f7', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 'shop', 14, 5, '\x1a0473686f70222034353662613439323163396531646131333830666231346566393161616261343a0a0a08726566756e64203180010e92010b08a0fbd8d90610809f9d62c20108120473686f701802ca0108083222040880e101', '\x28054210446f6e653a20726566756e64656420315a0708e00810082801600288011e9a010b08a0fbd8d90610809f9d62a2010c08a0fbd8d90610c0efd9c901', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-bc30-705e-9199-27a2d2f47801', 'default', '01a2cbe0-b814-73de-a3e4-347341f77126', 'shop', 31, 3, '\x1a0473686f70222034353662613439323163396531646131333830666231346566393161616261343a0a0a08726566756e64203280011f92010c08a0fbd8d906108095909903c20108120473686f701802ca0108083222040880e101', '\x280330015a0708c5041004280160016a95020a2430316132636265302d626537632d373163382d383234652d363731343163633161396436122430316132636265302d623831342d373364652d613365342d3334373334316637373132361a2430316132636265302d626333302d373035652d393139392d32376132643266343738303120012801323d0a2430316132636265302d626535382d373166352d616339612d3935306162633739653066341206726566756e641a0d7b226f72646572223a2232227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a1fbd8d90610c08c9bbf018801259a010c08a0fbd8d906108095909903', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-bec9-71ec-80f0-3444e35ca1ed', 'default', '01a2cbe0-bec9-71ec-80f0-3995b5517b8c', 'shop', 1, 3, '\x1a0473686f70222034353662613439323163396531646131333830666231346566393161616261343a130a1164656c656761746520726566756e64203380010192010c08a1fbd8d90610c09896e901c20108120473686f701804ca0108083222040880e101', '\x280330035a0708a101100d280160018801099a010c08a1fbd8d90610c09896e901', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-bf24-714c-ba28-8e5a2338563c', 'default', '01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', 'clerk', 1, 3, '\x1a05636c65726b222066396635313932363830353133386461373538363830633835316537343832353a0a0a08726566756e64203380010192010c08a1fbd8d9061080fceb8e02c201100a05636c65726b1205636c65726b1801ca010e0832220a08ffe00110c0b095b703ea019a010a2430316132636265302d626563392d373165632d383066302d333939356235353137623863122430316132636265302d626563392d373165632d383066302d3334343465333563613165641a2430316132636265302d626631662d373331352d616465662d333961636435623535653031220473686f702a203435366261343932316339653164613133383066623134656639316161626134', '\x280330015a0608221004280160016a95020a2430316132636265302d626634312d373333652d386534362d393764636565366562396461122430316132636265302d626632342d373134632d626132382d3838356535636331633461621a2430316132636265302d626632342d373134632d626132382d38653561323333383536336320012801323d0a2430316132636265302d626633362d373331342d383764382d3037303666316366336666361206726566756e641a0d7b226f72646572223a2233227d3a2e546865206167656e7427732072756c6573207265717569726520617070726f76616c20666f7220726566756e642e422063373966383464373532626632356533636638633731646333656163363238374a0c08a1fbd8d90610c0e3e799028801069a010c08a1fbd8d9061080fceb8e02', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-c47a-7067-a33f-f7355db5c59b', 'acme', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', 'cashier', 2, 5, '\x1a0763617368696572222063306264376136636338363265363330383832363834373961633634323336653a070a0568656c6c6f80010292010c08a2fbd8d90610c0c0b6c603c201140a07636173686965721207636173686965721801ca0108083222040880e101b2022430316132636265302d633265622d373331612d616131392d313463336365353261656333', '\x2805420c4e6f7465643a2068656c6c6f5a06087f1007280160018801099a010c08a2fbd8d90610c0c0b6c603a2010c08a2fbd8d90610c08faedc03', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-c5bf-706b-97c3-456e9a7f8eef', 'acme', '01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', 'cashier', 1, 5, '\x1a0763617368696572222063306264376136636338363265363330383832363834373961633634323336653a080a067765656b6c793a640a620a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e2980010192010c08a3fbd8d90610c0cc968201c201140a07636173686965721207636173686965721801ca0108083222040880e101b2022430316132636265302d633265622d373331612d616131392d313463336365353261656333c202280801122430316132636265302d633538652d373232622d393630632d333762616139366631346438', '\x1a0763617368696572222063306264376136636338363265363330383832363834373961633634323336652805426f4e6f7465643a207765656b6c790a0a2854686973206d6573736167652069732066726f6d2061207363686564756c652e204974206973206e6f772054687572736461792c20333120446563656d62657220323032362061742031323a333320696e204575726f70652f4f736c6f2e295a070892011020280160018801089a010c08a3fbd8d90610c0cc968201a2010c08a3fbd8d9061080bd8c8e01b2022430316132636265302d633265622d373331612d616131392d313463336365353261656333', NULL);
INSERT INTO public.turns VALUES ('01a2cbe0-c9e5-7340-9dbb-7ab472bd0627', 'default', '01a2cbe0-c9e5-7340-9dbb-7c63225197ca', 'shop', 1, 1, '\x1a0473686f70222034353662613439323163396531646131333830666231346566393161616261343a070a05616c6f6e6580010192010c08a4fbd8d9061080dfa19f01c20108120473686f701804ca0108083222040880e101', '\x28015a00880101', NULL);


--
-- Data for Name: uploads; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: usage_days; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.usage_days VALUES ('2026-12-31', 'default', 'shop', 3, 3, 1349, 19, 0, 0, 0, 0, 3);


--
-- Data for Name: usage_outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.usage_outbox VALUES ('01a2cbe0-be7d-7018-856a-7e6de36c6ad6', 'default', '2026-12-31T11:33:53.401Z', '01a2cbe0-b814-73de-a3e4-347341f77126', '01a2cbe0-bc30-705e-9199-27a2d2f47801', 35, 'shop', 'u-1', 'reply', 'scripted', 581, 4, 0, 0, 0, 1, 0, 0, NULL);
INSERT INTO public.usage_outbox VALUES ('01a2cbe0-bf25-721a-b8e2-7464c359286e', 'default', '2026-12-31T11:33:53.568Z', '01a2cbe0-bec9-71ec-80f0-3995b5517b8c', '01a2cbe0-bec9-71ec-80f0-3444e35ca1ed', 5, 'shop', '', 'reply', 'scripted', 127, 9, 0, 0, 0, 1, 0, 0, NULL);
INSERT INTO public.usage_outbox VALUES ('01a2cbe0-bf41-733e-8e46-9a677ec854be', 'default', '2026-12-31T11:33:53.591Z', '01a2cbe0-bf24-714c-ba28-885e5cc1c4ab', '01a2cbe0-bf24-714c-ba28-8e5a2338563c', 4, 'clerk', '', 'reply', 'scripted', 34, 4, 0, 0, 0, 1, 0, 0, NULL);
INSERT INTO public.usage_outbox VALUES ('01a2cbe0-c4c8-7095-8c14-303071735535', 'acme', '2026-12-31T11:33:54.999Z', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', '01a2cbe0-c47a-7067-a33f-f7355db5c59b', 8, 'cashier', 'u-2', 'reply', 'scripted', 127, 7, 0, 0, 0, 1, 0, 0, '01a2cbe0-c2eb-731a-aa19-14c3ce52aec3');
INSERT INTO public.usage_outbox VALUES ('01a2cbe0-c5eb-72f9-9ae8-a5e25ddbcc95', 'acme', '2026-12-31T11:33:55.298Z', '01a2cbe0-c5bf-706b-97c3-4a8cb837ee0f', '01a2cbe0-c5bf-706b-97c3-456e9a7f8eef', 7, 'cashier', '', 'reply', 'scripted', 146, 32, 0, 0, 0, 1, 0, 0, '01a2cbe0-c2eb-731a-aa19-14c3ce52aec3');
INSERT INTO public.usage_outbox VALUES ('01a2cbe0-c671-72c6-bed4-59514062221e', 'acme', '2026-12-31T11:33:55.432Z', '01a2cbe0-c47a-7067-a33f-fbbea7c2ee97', '01a2cbe0-c621-7283-8bcd-334b2bc813f1', 16, 'cashier', 'u-2', 'reply', 'scripted', 446, 4, 0, 0, 0, 1, 0, 0, '01a2cbe0-c2eb-731a-aa19-14c3ce52aec3');


--
-- Data for Name: usage_user_days; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.usage_user_days VALUES ('default', '2026-12-31', 'u-1', 3, 3, 3, 1349, 19, 0, 0, 0, 0);


--
-- Data for Name: usage_version_days; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Name: memories_serial_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.memories_serial_seq', 1, true);


--
-- Name: search_backlog_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.search_backlog_id_seq', 22, true);


--
-- Name: search_entries_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.search_entries_id_seq', 23, true);


--
-- Name: agent_versions agent_versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.agent_versions
    ADD CONSTRAINT agent_versions_pkey PRIMARY KEY (id);


--
-- Name: approvals approvals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);


--
-- Name: assets assets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.assets
    ADD CONSTRAINT assets_pkey PRIMARY KEY (tenant, sha256);


--
-- Name: blobs blobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (sha256, tenant);


--
-- Name: checkpoints checkpoints_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (id);


--
-- Name: commit_marks commit_marks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.commit_marks
    ADD CONSTRAINT commit_marks_pkey PRIMARY KEY (id);


--
-- Name: credentials credentials_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_hash_key UNIQUE (hash);


--
-- Name: credentials credentials_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (id);


--
-- Name: deliveries deliveries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);


--
-- Name: erased_ids erased_ids_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.erased_ids
    ADD CONSTRAINT erased_ids_pkey PRIMARY KEY (erasure_id, id);


--
-- Name: erasures erasures_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (id);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (session_id, sequence);


--
-- Name: files files_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (id);


--
-- Name: formations formations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.formations
    ADD CONSTRAINT formations_pkey PRIMARY KEY (id);


--
-- Name: garbage garbage_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.garbage
    ADD CONSTRAINT garbage_pkey PRIMARY KEY (id);


--
-- Name: holds holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (id);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


--
-- Name: memories memories_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.memories
    ADD CONSTRAINT memories_id_key UNIQUE (id);


--
-- Name: memories memories_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (serial);


--
-- Name: memory_jobs memory_jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.memory_jobs
    ADD CONSTRAINT memory_jobs_pkey PRIMARY KEY (id);


--
-- Name: migrations migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


--
-- Name: model_keys model_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.model_keys
    ADD CONSTRAINT model_keys_pkey PRIMARY KEY (id);


--
-- Name: nodes nodes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);


--
-- Name: oauth_clients oauth_clients_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (id);


--
-- Name: offered_calls offered_calls_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.offered_calls
    ADD CONSTRAINT offered_calls_pkey PRIMARY KEY (id);


--
-- Name: pending_sign_ins pending_sign_ins_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pending_sign_ins
    ADD CONSTRAINT pending_sign_ins_pkey PRIMARY KEY (id);


--
-- Name: purges purges_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.purges
    ADD CONSTRAINT purges_pkey PRIMARY KEY (id);


--
-- Name: ratings ratings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.ratings
    ADD CONSTRAINT ratings_pkey PRIMARY KEY (id);


--
-- Name: records records_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (id);


--
-- Name: remote_cancels remote_cancels_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.remote_cancels
    ADD CONSTRAINT remote_cancels_pkey PRIMARY KEY (id);


--
-- Name: requests requests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (tenant, request_id);


--
-- Name: revisions revisions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (id);


--
-- Name: runnable runnable_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runnable
    ADD CONSTRAINT runnable_pkey PRIMARY KEY (id);


--
-- Name: schedule_counts schedule_counts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schedule_counts
    ADD CONSTRAINT schedule_counts_pkey PRIMARY KEY (id);


--
-- Name: schedule_runs schedule_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schedule_runs
    ADD CONSTRAINT schedule_runs_pkey PRIMARY KEY (id);


--
-- Name: schedules schedules_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (id);


--
-- Name: search_backlog search_backlog_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.search_backlog
    ADD CONSTRAINT search_backlog_pkey PRIMARY KEY (id);


--
-- Name: search_entries search_entries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.search_entries
    ADD CONSTRAINT search_entries_pkey PRIMARY KEY (id);


--
-- Name: search_sessions search_sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.search_sessions
    ADD CONSTRAINT search_sessions_pkey PRIMARY KEY (id);


--
-- Name: secrets secrets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (id);


--
-- Name: sessions sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);


--
-- Name: settings settings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (id);


--
-- Name: sign_ins sign_ins_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (id);


--
-- Name: skills skills_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.skills
    ADD CONSTRAINT skills_pkey PRIMARY KEY (tenant, name);


--
-- Name: spending_alerts spending_alerts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spending_alerts
    ADD CONSTRAINT spending_alerts_pkey PRIMARY KEY (tenant, period, user_id, cap, type);


--
-- Name: spending_caps spending_caps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spending_caps
    ADD CONSTRAINT spending_caps_pkey PRIMARY KEY (tenant);


--
-- Name: spending_totals spending_totals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spending_totals
    ADD CONSTRAINT spending_totals_pkey PRIMARY KEY (tenant, period, user_id);


--
-- Name: toolset_uses toolset_uses_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.toolset_uses
    ADD CONSTRAINT toolset_uses_pkey PRIMARY KEY (session_id, revision_id);


--
-- Name: turns turns_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (id);


--
-- Name: uploads uploads_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (id);


--
-- Name: usage_days usage_days_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage_days
    ADD CONSTRAINT usage_days_pkey PRIMARY KEY (day, tenant, agent_id);


--
-- Name: usage_outbox usage_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage_outbox
    ADD CONSTRAINT usage_outbox_pkey PRIMARY KEY (id);


--
-- Name: usage_user_days usage_user_days_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage_user_days
    ADD CONSTRAINT usage_user_days_pkey PRIMARY KEY (tenant, day, user_id);


--
-- Name: usage_version_days usage_version_days_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.usage_version_days
    ADD CONSTRAINT usage_version_days_pkey PRIMARY KEY (day, tenant, agent_id, agent_version_id);


--
-- Name: webhooks webhooks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);


--
-- Name: agent_versions_by_agent; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX agent_versions_by_agent ON public.agent_versions USING btree (tenant, agent_id, id);


--
-- Name: agent_versions_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX agent_versions_by_tenant ON public.agent_versions USING btree (tenant, id);


--
-- Name: agent_versions_published; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX agent_versions_published ON public.agent_versions USING btree (tenant, agent_id) WHERE (published = 1);


--
-- Name: approvals_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX approvals_by_session ON public.approvals USING btree (session_id, id);


--
-- Name: approvals_by_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX approvals_by_state ON public.approvals USING btree (state, tenant, id);


--
-- Name: approvals_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX approvals_by_tenant ON public.approvals USING btree (tenant, id);


--
-- Name: blobs_damaged; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blobs_damaged ON public.blobs USING btree (damage_time) WHERE (damage_time IS NOT NULL);


--
-- Name: blobs_touched; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blobs_touched ON public.blobs USING btree (touch_time) WHERE (touch_time IS NOT NULL);


--
-- Name: checkpoints_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX checkpoints_by_session ON public.checkpoints USING btree (session_id, through_sequence);


--
-- Name: credentials_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX credentials_by_expiry ON public.credentials USING btree (expire_time) WHERE (expire_time IS NOT NULL);


--
-- Name: credentials_keys; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX credentials_keys ON public.credentials USING btree (id) WHERE (expire_time IS NULL);


--
-- Name: credentials_keys_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX credentials_keys_by_tenant ON public.credentials USING btree (tenant, id) WHERE (expire_time IS NULL);


--
-- Name: deliveries_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_by_session ON public.deliveries USING btree (session_id) WHERE (give_up_time IS NOT NULL);


--
-- Name: deliveries_by_webhook; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_by_webhook ON public.deliveries USING btree (webhook_id, id);


--
-- Name: deliveries_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_due ON public.deliveries USING btree (webhook_id, due_time, id);


--
-- Name: deliveries_given_up; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_given_up ON public.deliveries USING btree (give_up_time) WHERE (give_up_time IS NOT NULL);


--
-- Name: deliveries_given_up_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_given_up_by_tenant ON public.deliveries USING btree (tenant, id) WHERE (give_up_time IS NOT NULL);


--
-- Name: deliveries_pending_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_pending_by_session ON public.deliveries USING btree (session_id) WHERE (give_up_time IS NULL);


--
-- Name: deliveries_pending_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_pending_by_tenant ON public.deliveries USING btree (tenant, id) WHERE (give_up_time IS NULL);


--
-- Name: erasures_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX erasures_by_user ON public.erasures USING btree (tenant, user_id);


--
-- Name: erasures_ended; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX erasures_ended ON public.erasures USING btree (end_time);


--
-- Name: events_context; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_context ON public.events USING btree (session_id, sequence) WHERE (context > 0);


--
-- Name: files_by_blob; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX files_by_blob ON public.files USING btree (sha256, tenant);


--
-- Name: files_by_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX files_by_id ON public.files USING btree (artifact_id, session_id);


--
-- Name: files_by_path; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX files_by_path ON public.files USING btree (session_id, path, from_sequence);


--
-- Name: files_of_skills; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX files_of_skills ON public.files USING btree (session_id, path) WHERE ((skill IS NOT NULL) AND (to_sequence IS NULL));


--
-- Name: files_superseded; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX files_superseded ON public.files USING btree (end_time) WHERE (end_time IS NOT NULL);


--
-- Name: formations_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX formations_by_session ON public.formations USING btree (session_id, id);


--
-- Name: formations_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX formations_by_user ON public.formations USING btree (tenant, user_id) WHERE (user_id <> ''::text);


--
-- Name: garbage_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX garbage_due ON public.garbage USING btree (due_time);


--
-- Name: holds_by_blob; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX holds_by_blob ON public.holds USING btree (sha256, tenant);


--
-- Name: jobs_by_lane; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_by_lane ON public.jobs USING btree (lane, id);


--
-- Name: jobs_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_by_session ON public.jobs USING btree (session_id);


--
-- Name: jobs_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_due ON public.jobs USING btree (kind, due_time) WHERE (due_time IS NOT NULL);


--
-- Name: jobs_due_by_lane; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_due_by_lane ON public.jobs USING btree (lane, due_time, id);


--
-- Name: jobs_given_up; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_given_up ON public.jobs USING btree (kind, give_up_time) WHERE (give_up_time IS NOT NULL);


--
-- Name: jobs_given_up_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_given_up_by_tenant ON public.jobs USING btree (tenant, kind, id) WHERE (give_up_time IS NOT NULL);


--
-- Name: jobs_pending_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_pending_by_tenant ON public.jobs USING btree (tenant, kind, id) WHERE (give_up_time IS NULL);


--
-- Name: labels_by_label; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX labels_by_label ON public.labels USING btree (tenant, label, id);


--
-- Name: labels_by_owner; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX labels_by_owner ON public.labels USING btree (id);


--
-- Name: memories_by_hash; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_by_hash ON public.memories USING btree (space, hash) WHERE (status = 1);


--
-- Name: memories_by_space; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_by_space ON public.memories USING btree (space, id);


--
-- Name: memories_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_by_tenant ON public.memories USING btree (tenant, id);


--
-- Name: memories_by_term; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_by_term ON public.memories USING gin (lexemes) WITH (fastupdate=off);


--
-- Name: memories_by_turn; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_by_turn ON public.memories USING btree (turn_id, id) WHERE (turn_id <> ''::text);


--
-- Name: memories_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_by_user ON public.memories USING btree (tenant, user_id) WHERE (user_id <> ''::text);


--
-- Name: memories_expiring; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_expiring ON public.memories USING btree (expire_time) WHERE ((status = 1) AND (expire_time IS NOT NULL));


--
-- Name: memories_retired; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_retired ON public.memories USING btree (update_time) WHERE (status >= 3);


--
-- Name: memories_uncompared; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_uncompared ON public.memories USING btree (serial) WHERE (compared = 0);


--
-- Name: memories_unembedded; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memories_unembedded ON public.memories USING btree (serial) WHERE ((status = 1) AND (embedded_by = ''::text));


--
-- Name: memory_jobs_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memory_jobs_by_session ON public.memory_jobs USING btree (session_id);


--
-- Name: memory_jobs_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX memory_jobs_due ON public.memory_jobs USING btree (kind, due_time);


--
-- Name: model_keys_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX model_keys_by_key ON public.model_keys USING btree (substr(sealed, 1, 9));


--
-- Name: model_keys_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX model_keys_by_tenant ON public.model_keys USING btree (tenant, id);


--
-- Name: offered_calls_by_name; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX offered_calls_by_name ON public.offered_calls USING btree (tenant, name, id);


--
-- Name: offered_calls_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX offered_calls_by_session ON public.offered_calls USING btree (session_id, id);


--
-- Name: offered_calls_by_tool; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX offered_calls_by_tool ON public.offered_calls USING btree (name, id);


--
-- Name: pending_sign_ins_by_link; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pending_sign_ins_by_link ON public.pending_sign_ins USING btree (link_hash);


--
-- Name: pending_sign_ins_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pending_sign_ins_by_session ON public.pending_sign_ins USING btree (session_id);


--
-- Name: pending_sign_ins_by_sign_in; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pending_sign_ins_by_sign_in ON public.pending_sign_ins USING btree (sign_in_id);


--
-- Name: pending_sign_ins_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pending_sign_ins_by_user ON public.pending_sign_ins USING btree (tenant, user_id);


--
-- Name: purges_by_root; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX purges_by_root ON public.purges USING btree (root_id);


--
-- Name: ratings_by_rater; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ratings_by_rater ON public.ratings USING btree (tenant, rater, id);


--
-- Name: ratings_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ratings_by_session ON public.ratings USING btree (session_id, id);


--
-- Name: ratings_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ratings_by_tenant ON public.ratings USING btree (tenant, id, score);


--
-- Name: ratings_by_turn; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX ratings_by_turn ON public.ratings USING btree (turn_id, rater);


--
-- Name: ratings_by_version; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ratings_by_version ON public.ratings USING btree (tenant, agent_id, agent_version_id, score);


--
-- Name: ratings_of_turns; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ratings_of_turns ON public.ratings USING btree (tenant, turn_id, score);


--
-- Name: records_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX records_by_age ON public.records USING btree (retention_class, create_time);


--
-- Name: records_by_kind; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX records_by_kind ON public.records USING btree (tenant, kind, id);


--
-- Name: records_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX records_by_session ON public.records USING btree (session_id, retention_class);


--
-- Name: records_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX records_by_tenant ON public.records USING btree (tenant, id);


--
-- Name: requests_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX requests_by_age ON public.requests USING btree (create_time);


--
-- Name: revisions_unsorted; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX revisions_unsorted ON public.revisions USING btree (id) WHERE (shared IS NULL);


--
-- Name: runnable_held; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runnable_held ON public.runnable USING btree (hold) WHERE (hold IS NOT NULL);


--
-- Name: runnable_leased; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runnable_leased ON public.runnable USING btree (wake_time) WHERE (owner IS NOT NULL);


--
-- Name: runnable_ready; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runnable_ready ON public.runnable USING btree (lane, priority DESC, turn_id) WHERE (ready = 1);


--
-- Name: runnable_timed; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runnable_timed ON public.runnable USING btree (timer_time) WHERE (timer_time IS NOT NULL);


--
-- Name: schedule_runs_by_schedule; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX schedule_runs_by_schedule ON public.schedule_runs USING btree (schedule_id, sequence);


--
-- Name: schedule_runs_by_turn; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX schedule_runs_by_turn ON public.schedule_runs USING btree (turn_id) WHERE (turn_id IS NOT NULL);


--
-- Name: schedules_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX schedules_by_session ON public.schedules USING btree (session_id, tenant, id) WHERE (session_id IS NOT NULL);


--
-- Name: schedules_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX schedules_by_tenant ON public.schedules USING btree (tenant, id);


--
-- Name: schedules_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX schedules_by_user ON public.schedules USING btree (tenant, user_id, id) WHERE (user_id IS NOT NULL);


--
-- Name: schedules_configured; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX schedules_configured ON public.schedules USING btree (config_name) WHERE (config_name IS NOT NULL);


--
-- Name: search_backlog_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX search_backlog_by_session ON public.search_backlog USING btree (session_id);


--
-- Name: search_entries_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX search_entries_by_session ON public.search_entries USING btree (session_id, sequence);


--
-- Name: search_entries_by_term; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX search_entries_by_term ON public.search_entries USING gin (string_to_array(terms, ' '::text) COLLATE "C") WITH (gin_pending_list_limit='512');


--
-- Name: secrets_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX secrets_by_key ON public.secrets USING btree (substr(sealed, 1, 9));


--
-- Name: secrets_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX secrets_by_session ON public.secrets USING btree (session_id);


--
-- Name: sessions_by_activity; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_by_activity ON public.sessions USING btree (tenant, update_period);


--
-- Name: sessions_by_agent; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_by_agent ON public.sessions USING btree (tenant, agent_id, id);


--
-- Name: sessions_by_external_id; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX sessions_by_external_id ON public.sessions USING btree (tenant, external_id) WHERE (external_id IS NOT NULL);


--
-- Name: sessions_by_parent; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_by_parent ON public.sessions USING btree (parent_id, id) WHERE (parent_id IS NOT NULL);


--
-- Name: sessions_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_by_tenant ON public.sessions USING btree (tenant, id);


--
-- Name: sessions_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_by_user ON public.sessions USING btree (tenant, user_id, id) WHERE (user_id <> ''::text);


--
-- Name: sign_ins_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_ins_by_key ON public.sign_ins USING btree (substr(sealed, 1, 9));


--
-- Name: sign_ins_by_server; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_ins_by_server ON public.sign_ins USING btree (tenant, server, id);


--
-- Name: sign_ins_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_ins_by_session ON public.sign_ins USING btree (session_id);


--
-- Name: sign_ins_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_ins_by_tenant ON public.sign_ins USING btree (tenant, id);


--
-- Name: sign_ins_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_ins_by_user ON public.sign_ins USING btree (tenant, user_id, id);


--
-- Name: spending_alerts_by_reset; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX spending_alerts_by_reset ON public.spending_alerts USING btree (reset_time);


--
-- Name: spending_totals_by_reset; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX spending_totals_by_reset ON public.spending_totals USING btree (reset_time) WHERE (user_id <> ''::text);


--
-- Name: toolset_uses_by_revision; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX toolset_uses_by_revision ON public.toolset_uses USING btree (revision_id);


--
-- Name: turns_by_agent; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_by_agent ON public.turns USING btree (tenant, agent_id, id);


--
-- Name: turns_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_by_session ON public.turns USING btree (session_id, id);


--
-- Name: turns_by_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_by_state ON public.turns USING btree (state, tenant, id);


--
-- Name: turns_pending_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_pending_by_session ON public.turns USING btree (state, tenant, session_id) WHERE (state = ANY (ARRAY[1, 3]));


--
-- Name: turns_queued; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_queued ON public.turns USING btree (session_id, queue_order) WHERE (state = 1);


--
-- Name: uploads_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX uploads_by_expiry ON public.uploads USING btree (expire_time);


--
-- Name: usage_days_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_days_by_tenant ON public.usage_days USING btree (tenant, day, agent_id);


--
-- Name: usage_outbox_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_outbox_due ON public.usage_outbox USING btree (tenant, user_id) WHERE (tally = 1);


--
-- Name: usage_user_days_by_day; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_user_days_by_day ON public.usage_user_days USING btree (day);


--
-- Name: usage_user_days_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_user_days_by_user ON public.usage_user_days USING btree (user_id);


--
-- Name: usage_version_days_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX usage_version_days_by_tenant ON public.usage_version_days USING btree (tenant, day, agent_id, agent_version_id);


--
-- Name: webhooks_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX webhooks_by_key ON public.webhooks USING btree (substr(sealed, 1, 9));


--
-- Name: webhooks_by_tenant; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX webhooks_by_tenant ON public.webhooks USING btree (tenant, id);


--
-- Name: sessions search_session_added_or_removed; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER search_session_added_or_removed AFTER INSERT OR DELETE ON public.sessions FOR EACH ROW EXECUTE FUNCTION public.search_backlog_add();


--
-- Name: sessions search_session_changed; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER search_session_changed AFTER UPDATE OF overview, title ON public.sessions FOR EACH ROW WHEN (((new.overview <> old.overview) OR (new.title <> old.title))) EXECUTE FUNCTION public.search_backlog_add();


--
-- PostgreSQL database dump complete
--


