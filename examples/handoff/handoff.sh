#!/usr/bin/env bash
# Hands off a made-up Claude Code session whose agent says "all tests pass" after a failing run.
# It runs the hotmem on PATH, unless $HOTMEM names a binary, and needs git.
set -euo pipefail
hotmem=${HOTMEM:-hotmem}
session="$(cd "$(dirname "$0")" && pwd)/session.jsonl"
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

# show TEXT ARGUMENT... runs hotmem, and fails unless it prints the text.
show() {
  local printed
  printed=$("$hotmem" "${@:2}")
  printf '\n$ hotmem %s\n%s\n' "${*:2}" "$printed"
  grep -qF -- "$1" <<<"$printed" || { echo "expected to see: $1" >&2; exit 1; }
}

# The project as the agent left it, and the session with a password in its prompt.
git init -q -b main shop
echo 'def total(prices): return sum(prices[:-1])' >shop/cart.py
password="pw$RANDOM$RANDOM$RANDOM"
sed "s|@DATABASE@|postgres://app:$password@db.example/shop|" "$session" >session.jsonl

show mode=resume handoff prepare --source session.jsonl --project shop --out handoff --consent "I agree to capture this session"
show "Status: in_progress. Verification: failed." handoff inspect handoff --project shop
if grep -rq -e "$password" -e "probably starts" handoff; then
  echo "the password or the agent's reasoning is in the package" >&2
  exit 1
fi

# Someone mends the file by hand. The brief now says that the repository has moved on.
echo 'def total(prices): return sum(prices)' >shop/cart.py
show "## Drift" handoff inspect handoff --project shop --brief

show already_applied=False handoff hydrate handoff --db brain.db
show already_applied=True handoff hydrate handoff --db brain.db
show handoff/shop/resume-brief search cart --db brain.db --top-k 1
