"""From a log to a chart for a capacity review: python review.py LOG"""

import sys

import prefixsim

result = prefixsim.replay(sys.argv[1])
print(result.to_pandas()[["case", "hit_ratio", "ttft_s.p95", "usd_per_1k_requests"]])
next(iter(result.charts.values())).save("review.png")
