#!/usr/bin/env bash
# Backs up a small company brain, restores it, and shows that a damaged copy changes nothing.
# It builds hotmem from this checkout, unless $HOTMEM names a binary.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
if [ -z "${HOTMEM:-}" ]; then
  # With --examples, the dependencies are built as `cargo test` needs them, so that it can reuse them.
  cargo build --locked --bins --examples --manifest-path "$here/../../Cargo.toml" --target-dir "$here/../../target"
  HOTMEM="$here/../../target/debug/hotmem"
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$here/brain.jsonl" "$work"
cd "$work"

step() { printf '\n== %s\n' "$1"; }
hotmem() {
  echo "\$ hotmem $*" >&2
  "$HOTMEM" "$@"
}
# Passes its input on, and fails unless it has this text.
expect() {
  local printed
  printed=$(cat)
  echo "$printed"
  [[ $printed == *"$1"* ]] || { echo "expected to see: $1" >&2; exit 1; }
}

step "Build a brain"
hotmem hydrate --file brain.jsonl --db brain.db | expect "loaded=5,"
hotmem add --db brain.db --namespace eng --identifier oncall/handover --fact "On-call changes hands on Mondays at 10:00."

step "Pack it and verify the package"
hotmem snapshot --db brain.db --file backup --package | expect "exported=6,"
hotmem verify backup --strict | expect "valid=True"

step "Restore it into a new store, and ask a question"
hotmem hydrate --file backup --db restored.db | expect "loaded=6,"
hotmem search "how long does a refund take?" --db restored.db --top-k 1 | expect "five working days"

step "Restore it again: nothing is loaded twice"
hotmem hydrate --file backup --db restored.db | expect "loaded=0, skipped_dupes=6,"

step "Damage a copy: it is refused, and the store is untouched"
cp -R backup damaged
sed 's/five working days/nine working days/' backup/memories.jsonl >damaged/memories.jsonl
cp restored.db before.db
if hotmem hydrate --file damaged --db restored.db; then
  echo "the damaged package was accepted" >&2
  exit 1
fi
cmp before.db restored.db
echo "restored.db is byte for byte as it was."
