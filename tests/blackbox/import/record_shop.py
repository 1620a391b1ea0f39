"""Records the samples beside it again. From tests/blackbox:

    PYTHONPATH=. python3 import/record_shop.py

Chromium visits the shop with its developer tools attached, and the tools' own code writes the HAR
and the commands of "Copy all as cURL"."""

import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

from support.browser import Tab, browsing
from support.shop import PASSWORD, Shop
from support.upstream import Upstream
from support.waiting import eventually

EXPORT = """(async () => {
  const [har, logs, network, common] = await Promise.all(
      ["models/har/har", "models/logs/logs", "panels/network/network", "core/common/common"]
      .map(name => import(`./${name}.js`)));
  const logged = logs.NetworkLog.NetworkLog.instance().requests();
  const requests = window.kept = [...new Set([...window.kept ?? [], ...logged])];
  const file = new common.StringOutputStream.StringOutputStream();
  await har.Writer.Writer.write(file, requests, {sanitize: false}, new common.Progress.Progress());
  const copy = async (platform, joint) => (await Promise.all(requests.map(request =>
      network.NetworkLogView.NetworkLogView.generateCurlCommand(request, platform)))).join(joint);
  return {"shop.har": file.data(), "shop_bash.txt": await copy("unix", " ;\\n"),
          "shop_cmd.txt": await copy("win", " &\\r\\n")};
})()"""


def record(profile: Path, url: str) -> dict[str, str]:
    with closing(Tab(profile)) as page:
        port = (profile / "DevToolsActivePort").read_text().split()[0]
        name = page.call("Target.getTargetInfo")["targetInfo"]["targetId"]
        address = f"127.0.0.1:{port}/devtools"
        page.call("Target.createTarget", newWindow=True,
                  url=f"http://{address}/inspector.html?ws={address}/page/{name}&panel=network")
        with closing(Tab(profile, "inspector.html")) as tools:
            time.sleep(8)  # the tools give no sign that they have attached
            page.open(f"{url}/")
            tools.run(EXPORT)  # keeps the requests and their bodies, which a navigation clears
            time.sleep(1)  # the user thinks
            page.run(f"document.forms[0].password.value = {json.dumps(PASSWORD)};"
                     "document.forms[0].submit()")
            eventually(lambda: page.run("typeof buy") == "function")
            assert page.run("buy()") == '"paid"'
            time.sleep(1)
            return dict(tools.run(EXPORT))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Upstream(Shop(7))) as shop, \
            browsing(Path(folder), "about:blank", "--remote-allow-origins=*"):
        for file, text in record(Path(folder), shop.url).items():
            (Path(__file__).parent / file).write_bytes(text.encode())
