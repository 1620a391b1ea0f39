# The same journey as journey.js.
target: ${TARGET}
ops:
  login:
    path: /login
    json: {name: "user{{stanza}}", password: "secret"}
    capture: {token: {json: /token, required: true}}
  list:
    path: /items
    delay: {min: "${THINK_MIN}s", max: "${THINK_MAX}s"}
    headers: {Authorization: "Bearer {{token}}"}
    capture: {item: {json: /items/*/id, pick: random, required: true}}
  cart:
    path: /cart
    headers: {Authorization: "Bearer {{token}}"}
    json: {item: "{{item}}", count: 1}
phases:
  - {users: "${USERS}", once: [login], ops: [list, cart]}
