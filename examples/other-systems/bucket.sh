#!/usr/bin/env bash
# usage: bucket.sh STORE REMOTE:BUCKET/NAME.tar
# Streams a store to any remote of rclone's, restores it from there, and compares the two.
# It needs rclone on the PATH, and hotmem too unless $HOTMEM names a binary.
set -euo pipefail
hotmem=${HOTMEM:-hotmem} store=${1:?name a store} object=${2:?name an object, such as s3:backups/brain.tar}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# rclone keeps whatever a failed pipe gave it, so only a verified upload takes the last backup's name.
"$hotmem" snapshot --db "$store" --file - --package --gz | rclone rcat "$object.new"
rclone cat "$object.new" | "$hotmem" verify -
# hotmem cannot compare a pipe with what it replaces, so the last backup is kept under the time of this one.
if [ -n "$(rclone lsf "$object" 2>/dev/null)" ]; then
  rclone copyto "$object" "$object.before-$(date +%FT%H%M%S)"
fi
rclone moveto "$object.new" "$object"

rclone cat "$object" | "$hotmem" hydrate --file - --db "$work/restored.db"
"$hotmem" diff --exit-code "$store" "$work/restored.db"
