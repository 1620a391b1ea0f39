# A shop. Each user logs in once, and then browses or buys until the run ends. The /echo of
# `weft origin` stands in for the shop's API, so an op that captures a value also sends it.
target: http://127.0.0.1:8081
params: {delay: 2ms}
data:
  people: {file: users.csv, per: user}
ops:
  login:
    path: /echo
    json: {name: "{{people.name}}", token: "{{uuid()}}"}
    capture: {token: {json: /token, required: true}}
  list:
    path: "/echo?delay={{delay}}"
    delay: {min: 100ms, max: 300ms}
    json: {items: [{id: 11}, {id: 12}, {id: 13}]}
    capture: {item: {json: /items/*/id, pick: random}}
  page: {parallel: [details, photo]}
  details: "/json?item={{item}}"
  photo: "/photos/{{item}}?size=20KiB"
  cart:
    path: /echo
    delay: {mean: 200ms}
    headers: {Authorization: "Bearer {{token}}"}
    json: {item: "{{item}}", count: "{{uniform(1, 3)}}"}
    verify: {json: {/item: "{{item}}"}}
    measure: {basket: {json: /count}}
  pay:
    path: "/pay?delay=20ms"
    let: {order: "{{uuid()}}"}
    headers: {Authorization: "Bearer {{token}}"}
    form: {order: "{{order}}", city: "{{people.city}}"}
  review:
    path: /echo
    chance: 30%
    multipart: {item: "{{item}}", text: "{{text(40)}}"}
phases:
  - name: main
    users: [{to: 20, over: 2s}, {hold: 6s}, {to: 0, over: 2s}]
    once: [login]
    journeys:
      browse: {weight: 3, ops: [list, page]}
      buy: {weight: 1, ops: [list, page, cart, pay, review]}
    on_failure: next_stanza
thresholds: [error_rate < 1%, pay.ok.p95 < 500ms, stanza.p95 < 5s]
