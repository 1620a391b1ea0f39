# Each user logs in, and then reads three pages with the token. The /echo of `weft origin` stands in
# for a login service, so the token is the user's own name.
target: http://127.0.0.1:8081
data: {users: users.csv}
ops:
  login:
    path: /echo
    headers: {Content-Type: application/json}
    body: '{"token": "{{users.name}}"}'
    capture: {token: {json: /token}}
  browse:
    ratio: 3
    delay: 5ms
    path: "/headers?city={{users.city}}"
    headers: {Authorization: "Bearer {{token}}"}
    verify: {body: "Bearer {{users.name}}"}
phases:
  - {name: main, cycles: 4000, concurrency: 20}
