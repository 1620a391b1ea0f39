# Retries hide a server that fails one request in twenty, while a probe runs in the background.
# Its target is `weft origin`.
target: http://127.0.0.1:8081
ops:
  order:
    path: /orders?status=200:95,503:5
    retries: {attempts: 5, backoff: {min: 2ms, max: 100ms}}
  probe: /healthz
phases:
  - {name: watch, ops: [probe], rate: 10, background: true}
  - name: main
    ops: [order]
    duration: 10s
    concurrency: 8
    errors:
      - timeout,status_5..: retry
      - .*: warn
    stop_when: [{when: "error_rate > 10%", then: fail}]
