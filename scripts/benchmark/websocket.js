// The same echoes as websocket.py asks of weft, for k6: each user has one message under way.
import {WebSocket} from 'k6/experimental/websockets';

const {TARGET, ECHOES} = __ENV;

export default function () {
  const socket = new WebSocket(`${TARGET.replace('http', 'ws')}/ws`);
  let count = 0;
  socket.onopen = () => socket.send('ping 0');
  socket.onmessage = ({data}) => {
    if (data !== `ping ${count}`) throw new Error(`unexpected: ${data}`);
    if (++count < +ECHOES) socket.send(`ping ${count}`);
    else socket.close();
  };
}

export function handleSummary({metrics}) {
  return {stdout: JSON.stringify({echoes: metrics.ws_msgs_received.values.count})};
}
