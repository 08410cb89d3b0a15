#!/usr/bin/env bash
# From a problem to a decision to stale evidence, in a scratch repository.
# It runs the hotmem on PATH, unless $HOTMEM names a binary, and needs git.
set -euo pipefail
binary=$(command -v "${HOTMEM:-hotmem}")
[[ $binary == /* ]] || binary=$PWD/$binary
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git init -q "$scratch/shop"
cd "$scratch/shop"

# hotmem STATUS TEXT ARGUMENT... runs hotmem as a person with a scratch home. It fails unless
# hotmem exits with the status and prints the text. The id of a new record is left in $id.
hotmem() {
  local printed status=0
  printed=$(env -i HOME="$scratch/home" PATH="$PATH" "$binary" "${@:3}" 2>&1) || status=$?
  printf '\n$ hotmem %s\n%s\n' "${*:3}" "$printed"
  [[ $status == "$1" && $printed == *"$2"* ]] || { echo "expected status $1 and: $2" >&2; exit 1; }
  id=$(sed -n 's/.*: id=\([^,]*\),.*/\1/p' <<<"$printed")
}

mkdir src
printf 'def push(job):\n    sqs.send(job)\n' >src/queue.py
hotmem 0 project= init --consent "I agree to local capture"
hotmem 0 id=queue entity add queue --alias jobs

hotmem 0 kind=problem record add problem "Jobs are lost on deploy" --about jobs \
  --constraint "No new servers" --acceptance "No job is lost in 50 deploys"
hotmem 0 kind=options record add options "Where to keep jobs" --based-on "$id" \
  --option SQS --weakest-link "SQS: a round trip for each job" --option Redis --weakest-link "Redis: it is a new server"

# An agent can only propose. The decision is a person's.
hotmem 0 status=proposed record add decision "Queue jobs in SQS" --agent --link "selects:$id" --about queue \
  --chosen SQS --rationale "It keeps a job until it is done" --scope src --revisit "A job must start within 10 ms"
decision=$id
hotmem 0 status=active record confirm "$decision"

hotmem 0 kind=code_link record add code_link --file src/queue.py --symbol push --implements "$decision"
hotmem 1 "does not prove an implementation" record link "$decision" supports "$id"
hotmem 0 kind=evidence record add evidence "No job was lost in 50 deploys" --supports "$decision" \
  --use "the 2.0 release" --valid-until 30d
hotmem 0 ok=True record check
hotmem 0 "current, governs src/queue.py" ask "why SQS?" --top-k 1

# Two months on, the evidence is stale and the code has changed.
printf 'def push(job):\n    redis.push(job)\n' >src/queue.py
hotmem 1 expired_evidence record check --as-of 60d
hotmem 1 code_changed record check

file=$(echo ".hotmem/records/$decision"-*.md)
printf '\n$ cat %s\n' "$file"
cat "$file"
