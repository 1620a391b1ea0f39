# Reads and writes at 9:1, at a fixed rate after a ramp. Its target is `weft origin`.
target: http://127.0.0.1:8081
params: {items: 10000}
ops:
  read:
    ratio: 9
    path: "/items/{{zipf(1, items)}}?delay=1ms:95,20ms:5"
  write:
    method: PUT
    path: "/items/{{uniform(1, items)}}"
    body: '{"id": "{{uuid()}}", "note": "{{text(64)}}"}'
phases:
  - {name: ramp, duration: 1s, rate: {from: 50, to: 500}, record: false}
  - {name: main, duration: 10s, rate: 500, arrivals: poisson, sequencer: interval}
thresholds: ["read.p99 < 1s"]
