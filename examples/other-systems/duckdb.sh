#!/usr/bin/env bash
# usage: duckdb.sh STORE
# Queries a store's gzip payload where it lies, and shows that DuckDB reads every record of it.
# It needs duckdb on the PATH, and hotmem too unless $HOTMEM names a binary.
set -euo pipefail
hotmem=${HOTMEM:-hotmem}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$hotmem" snapshot --db "${1:?name a store}" --file "$work/backup" --package --gz
# DuckDB checks no digest.
"$hotmem" verify "$work/backup"

cd "$work"
duckdb -bail <<'SQL'
-- Named columns spare DuckDB its guess from the first lines. A record may be as long as 64 MiB.
CREATE VIEW memories AS FROM read_ndjson('backup/memories.jsonl.gz', maximum_object_size = 67108864,
  columns = {id: 'TEXT', namespace: 'TEXT', identifier: 'TEXT', fact_text: 'TEXT', importance: 'DOUBLE', tags: 'TEXT[]'});

SELECT namespace, count(*) AS memories, round(avg(importance), 2) AS importance
FROM memories GROUP BY namespace ORDER BY memories DESC, namespace LIMIT 10;

SELECT if(found = record_count, format('all {} records were read', found), error('some records were not read')) AS result
FROM (SELECT count(DISTINCT id) AS found FROM memories), 'backup/manifest.json';
SQL
