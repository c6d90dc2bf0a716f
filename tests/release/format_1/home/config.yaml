cache_dir: /tmp/toolkiln-00000000/cache
data:
  roots: [/tmp/toolkiln-00000000/data]
llm:
  base_url: http://127.0.0.1:54321
jobs:
  keep_days: 36500
retention:
  automatic: false
