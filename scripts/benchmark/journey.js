// The same journey as journey.yaml, for k6.
import http from 'k6/http';
import {sleep} from 'k6';

const {TARGET, THINK_MIN, THINK_MAX} = __ENV;
const json = {'Content-Type': 'application/json'};
let token;

export default function () {
  token ??= http.post(`${TARGET}/login`, JSON.stringify({name: `user${__VU}`, password: 'secret'}),
    {headers: json}).json('token');
  if (+THINK_MAX) sleep(+THINK_MIN + Math.random() * (THINK_MAX - THINK_MIN));
  const headers = {Authorization: `Bearer ${token}`};
  const ids = http.get(`${TARGET}/items`, {headers}).json('items.#.id');
  const item = ids[Math.floor(Math.random() * ids.length)];
  http.post(`${TARGET}/cart`, JSON.stringify({item, count: 1}), {headers: {...headers, ...json}});
}

export function handleSummary({metrics}) {
  return {stdout: JSON.stringify({
    requests: metrics.http_reqs.values.count, failed: metrics.http_req_failed.values.passes})};
}
