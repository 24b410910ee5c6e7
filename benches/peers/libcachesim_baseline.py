#!/usr/bin/env python3
"""A Mooncake trace through libCacheSim's LRU. Time `run` only.

libcachesim_baseline.py convert TRACE.jsonl TRACE.bin
libcachesim_baseline.py run TRACE.bin BLOCKS
"""

import array
import json
import sys


def convert(source: str, target: str) -> None:
    import numpy

    ids = array.array("Q")
    with open(source) as file:
        for line in file:
            ids.extend(json.loads(line)["hash_ids"])
    records = numpy.zeros(len(ids), dtype=[("time", "<u4"), ("id", "<u8"), ("size", "<u4"), ("next", "<i8")])
    records["id"], records["size"], records["next"] = ids, 1, -1
    records.tofile(target)


def run(trace: str, blocks: str) -> None:
    import libcachesim

    reader = libcachesim.TraceReader(trace, libcachesim.TraceType.ORACLE_GENERAL_TRACE)
    miss_ratio = libcachesim.LRU(cache_size=int(blocks), hashpower=16).process_trace(reader)[0]
    print(f"block hit ratio {1 - miss_ratio:.4f}")


(convert if sys.argv[1] == "convert" else run)(*sys.argv[2:])
