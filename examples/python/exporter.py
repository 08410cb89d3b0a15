"""usage: python exporter.py memories.jsonl backup"""

import json
import sys

from hotmem_rs import RecordWriter

with open(sys.argv[1], encoding="utf-8") as lines, RecordWriter(sys.argv[2]) as writer:
    for line in filter(None, (line.lstrip("\ufeff").strip() for line in lines)):
        writer.add(json.loads(line))
