"""usage: python exporter.py memories.jsonl backup"""

import json
import sys

from hotmem_rs import RecordWriter

with open(sys.argv[1], encoding="utf-8-sig", newline="\n") as lines, RecordWriter(sys.argv[2]) as writer:
    for line in filter(str.strip, lines):
        writer.add(json.loads(line))
