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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.nearwise_counts (
    page bigint NOT NULL,
    item text NOT NULL,
    slot integer NOT NULL,
    clicks double precision NOT NULL,
    impressions double precision NOT NULL
);
CREATE TABLE public.nearwise_pages (
    id bigint NOT NULL,
    name text NOT NULL,
    definition json NOT NULL,
    revision bigint NOT NULL,
    unfaded bigint NOT NULL
);
CREATE SEQUENCE public.nearwise_pages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.nearwise_pages_id_seq OWNED BY public.nearwise_pages.id;
CREATE TABLE public.nearwise_rates (
    page bigint NOT NULL,
    at bigint NOT NULL,
    clicks bigint NOT NULL,
    impressions bigint NOT NULL
);
CREATE TABLE public.nearwise_reactions (
    id bigint NOT NULL,
    person text NOT NULL,
    key text NOT NULL,
    item text NOT NULL,
    reward double precision NOT NULL,
    at bigint NOT NULL
);
CREATE SEQUENCE public.nearwise_reactions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.nearwise_reactions_id_seq OWNED BY public.nearwise_reactions.id;
CREATE TABLE public.nearwise_served (
    page bigint NOT NULL,
    at bigint NOT NULL,
    nonce bigint NOT NULL,
    shown json NOT NULL,
    clicks bigint NOT NULL,
    closes bigint
);
CREATE TABLE public.nearwise_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.nearwise_pages ALTER COLUMN id SET DEFAULT nextval('public.nearwise_pages_id_seq'::regclass);
ALTER TABLE ONLY public.nearwise_reactions ALTER COLUMN id SET DEFAULT nextval('public.nearwise_reactions_id_seq'::regclass);
INSERT INTO public.nearwise_counts VALUES (1, '1', 1, 0, 7);
INSERT INTO public.nearwise_counts VALUES (1, '"c"', 1, 0, 2);
INSERT INTO public.nearwise_counts VALUES (1, '"c"', 0, 2, 2);
INSERT INTO public.nearwise_counts VALUES (1, '1', 0, 2, 2);
INSERT INTO public.nearwise_counts VALUES (1, '2', 1, 0, 3);
INSERT INTO public.nearwise_counts VALUES (1, '2', 0, 8, 8);
INSERT INTO public.nearwise_pages VALUES (1, 'home', '{"slots": ["top", 2], "items": [1, 2, "c"], "wait": 0.3, "examination": null, "half_life": null}', 2, 0);
INSERT INTO public.nearwise_rates VALUES (1, 1798248960000000, 12, 24);
INSERT INTO public.nearwise_reactions VALUES (1, 'zoë', '0', '"01\u00e9"', 4.5, 1798248968819406);
INSERT INTO public.nearwise_reactions VALUES (2, 'zoë', '1', '"02\u00e9"', 4.5, 1798248968841019);
INSERT INTO public.nearwise_served VALUES (1, 1798248969135503, 499072551190880304, '[["c", 1], [0.25, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248968998026, 200328226790458319, '[[2, "c"], [0.39, 0.215]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969257174, 47405349049928904, '[[2, 1], [0.39, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969064028, 1036356166919702085, '[[2, 1], [0.39, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248968934950, 177184390490337830, '[["c", 2], [0.25, 0.345]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969201549, 942759510646513316, '[[1, 2], [0.36, 0.345]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969223376, 464309815010700097, '[[2, "c"], [0.39, 0.215]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969167706, 1091932985536996654, '[[2, 1], [0.39, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969096204, 471571425376015178, '[[2, 1], [0.39, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248968894390, 993879207036220364, '[[1, 2], [0.36, 0.345]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248968964329, 695276627176154586, '[[2, 1], [0.39, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969034107, 294272561280223272, '[[2, 1], [0.39, 0.44]]', 1, NULL);
INSERT INTO public.nearwise_served VALUES (1, 1798248969655575, 624158285834448202, '[[2, "c"], [0.79, 0.615]]', 0, 1798248969955575);
INSERT INTO public.nearwise_version VALUES ('1');
SELECT pg_catalog.setval('public.nearwise_pages_id_seq', 1, true);
SELECT pg_catalog.setval('public.nearwise_reactions_id_seq', 2, true);
ALTER TABLE ONLY public.nearwise_counts
    ADD CONSTRAINT nearwise_counts_pkey PRIMARY KEY (page, item, slot);
ALTER TABLE ONLY public.nearwise_pages
    ADD CONSTRAINT nearwise_pages_name UNIQUE (name);
ALTER TABLE ONLY public.nearwise_pages
    ADD CONSTRAINT nearwise_pages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.nearwise_rates
    ADD CONSTRAINT nearwise_rates_pkey PRIMARY KEY (page, at);
ALTER TABLE ONLY public.nearwise_reactions
    ADD CONSTRAINT nearwise_reactions_key UNIQUE (person, key);
ALTER TABLE ONLY public.nearwise_reactions
    ADD CONSTRAINT nearwise_reactions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.nearwise_served
    ADD CONSTRAINT nearwise_served_pkey PRIMARY KEY (page, at, nonce);
ALTER TABLE ONLY public.nearwise_version
    ADD CONSTRAINT nearwise_version_pkc PRIMARY KEY (version_num);
CREATE INDEX nearwise_served_waiting ON public.nearwise_served USING btree (page, closes) WHERE (closes IS NOT NULL);
