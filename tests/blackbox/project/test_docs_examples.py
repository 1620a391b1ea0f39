"""Every block of code in the manual is taken from its page, and run."""

import contextlib
import json
import re

import pytest
import yaml

from support.access import basic
from support.grpc_shop import PROTO, Shop, Types, compile_proto
from support.http1 import request, response
from support.http3 import has_http3
from support.manual import BLOCKS, PAGES, blocks, prose, words_of
from support.ports import free_port
from support.reader import ISSUER, PASSWORD, USER, unverified
from support.reader import folder_fixture, reader_fixture  # noqa: F401
from support.terminal import Run
from support.tokens import bearer
from support.tools import run_tool
from support.upstream import replies
from support.waiting import eventually
from support.weft import ROOT, run_weft

# Why each of these is not run here. Its paths must still exist, and a script must know its flags.
NOT_RUN = {
    "scripts/": "they build weft, install packages or run these tests",
    "cmake": "it builds weft; test_packaging.py installs the build under test",
    "sudo": "it needs root and systemd; test_packaging.py checks the package and its units",
    "docker": "it needs a Docker daemon and an image registry",
    "kubectl": "it needs a cluster; test_packaging.py checks the configuration in the manifest",
    "prometheus": "its ports are fixed; test_monitoring.py runs the same file on free ones",
}


def check_without_running(words):
    for path in re.findall(r"\bscripts/[\w./-]+", " ".join(words)):
        assert (ROOT / path).exists()
    if words[0].startswith("scripts/") and (flags := [word for word in words if word[:2] == "--"]):
        usage = run_tool(str(ROOT / words[0]), "--help")
        assert [flag for flag in flags if flag not in usage] == []


def sessions():
    """A page is followed from top to bottom, but each example of the reference stands alone."""
    for name in PAGES:
        commands = [words for block in blocks("sh") if block.page == name
                    for words in block.commands()]
        if name == "reference/commands.md":
            yield from (pytest.param([words], id=" ".join(words)) for words in commands)
        elif commands and name != "guides/deploys.md":  # test_drain.py follows it, under load
            yield pytest.param(commands, id=name)


@pytest.mark.parametrize("commands", sessions())
def test_commands_run(reader, commands):
    for words in commands:
        while re.match(r"[A-Z_]+=", words[0]):
            words = words[1:]
        if words[0].startswith(tuple(NOT_RUN)):
            check_without_running(words)
        elif has_http3() or not {"--h3", "--http3"} & set(words):
            reader.run(*words)


def test_the_scripts_that_the_text_names_exist_and_take_those_flags():
    for name in PAGES:
        for line in re.findall(r"`(scripts/[^`]+)`", prose(name)):
            check_without_running(words_of(line))


def completed(block):
    """A file of which the example is a part, going by its first key."""
    key = re.match(r"\w+", block.text)[0]
    indented = "".join(f"    {line}" for line in block.text.splitlines(keepends=True))
    text = {"ejection": f"upstreams:\n  app:\n    servers: 3000\n{indented}",
            "verify": f"data: {{users: users.csv}}\nops:\n  get:\n{indented}"}.get(key, block.text)
    keys = yaml.load(text, yaml.BaseLoader).keys()
    usual = ({"target": "http://127.0.0.1:8080"} if "ops" in keys else
             {"listeners": 8080, "routes": {"proxy": "app"} if "upstreams" in keys
              else {"origin": True}})
    if re.search(r"\btcp:", text):
        return text
    return text + "".join(f"{key}: {json.dumps(usual[key])}\n" for key in usual.keys() - keys)


def request_for(routes):
    """One that the last route takes and admits."""
    route = routes[-1] if isinstance(routes, list) else routes
    auth, fields = route.get("auth", {}), []
    if "basic" in auth:
        fields = [basic(USER, PASSWORD)]
    elif "jwt" in auth:
        fields = [bearer(ISSUER.token(iss=auth["jwt"]["issuer"], aud=auth["jwt"]["audience"]))]
    match = route.get("match", {})
    host = match["host"] if isinstance(match.get("host"), str) else "weft.test"
    return request(f"GET {match.get('prefix', '').rstrip('/')}/", *fields, host=host)


def run_workload(file, document, upstream):
    """One server stands in for all the targets, and nobody thinks for long."""
    body = {"auth": {"token": "t"}, "token": "t", "total": 1, "user": {"name": "ada"}, "ok": True,
            "error": None, "items": [{"id": 1}]}
    answer = json.dumps(body)
    if "/chat/completions" in file.read_text():
        event = {"id": "1", "choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}
        answer = f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n"
    server = upstream(replies(response(200, "Content-Type: application/json", 'ETag: "1"',
                                       "X-Query-Count: 1", body=answer)))
    if "targets" in document:
        targets = dict.fromkeys(document["targets"], server.url)
        file.write_text(json.dumps({**document, "targets": targets}))
    text = re.sub(r"\b(min|max|mean): (\d+)m?s", r"\1: \2us", file.read_text())
    file.write_text(text)
    users = ["--users=2"] if "once:" in text else []
    done = run_weft("load", "-f", file, server.url, "-n", 10, *users, "--json", "-")
    ops = json.loads(done.stdout)["ops"]
    left_to_chance = ops["skipped"] if "chance:" in text else 0
    assert ops["ok"] + left_to_chance == ops["total"] >= 10, done.stderr


def run_websocket_workload(file, origin):
    """With few users, who do not think, and with no demands on the machine's speed."""
    text = re.sub(r"(?m)^ *(delay|thresholds):.*\n", "", file.read_text())
    file.write_text(re.sub(r"users: \d+", "users: 2", text))
    done = run_weft("load", "-f", file, origin.url, "-n", 12, "--json", "-")
    ops = json.loads(done.stdout)["ops"]
    assert ops["ok"] == ops["total"] >= 12, done.stderr


def run_grpc_workload(file):
    shop = Shop(Types(compile_proto(PROTO, file.with_name("shop.pb"), "--include_imports")))
    try:
        done = run_weft("load", "-f", file, shop.url, "-n", 10, "--json", "-")
    finally:
        shop.stop()
    assert done.returncode == 0 and json.loads(done.stdout)["ops"]["ok"] == 10, done.stderr


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_a_file_is_valid_and_runs(block, folder, reader, upstream, launch):
    if "http3: true" in block.text and not has_http3():
        pytest.skip("this build has no HTTP/3")
    (file := folder / "example.yaml").write_text(completed(block))
    if "descriptors:" in block.text:
        return run_grpc_workload(file)
    done = run_weft("check", file)
    assert done.returncode == 0, done.stderr
    document = yaml.load(file.read_text(), yaml.BaseLoader)
    if "websocket:" in block.text and "ops" in document:
        run_websocket_workload(file, launch.command("origin"))
    elif "ops" in document:
        run_workload(file, document, upstream)
    elif "routes" not in document:
        assert reader.serve({**document, "routes": []}).ask().status == 200
    else:
        weft = reader.serve(document)
        tls = unverified() if "tls" in document["listeners"][0] else None
        assert weft.connect(tls=tls).ask(request_for(document["routes"])).status in (200, 308)


@pytest.mark.parametrize("block", blocks("c"), ids=str)
def test_code_is_quoted_from_the_source(block):
    assert any(block.text in path.read_text() for path in (ROOT / "server").rglob("*.[ch]"))


def shape(text):
    """Without what differs from one run to the next."""
    return re.sub(r"\d+(\.\d+)*", "0", text)


def combined_log(shown, launch, folder, **_):
    (folder / "access.log").unlink()
    weft = launch.serve({"access_log": {"to": "access.log", "format": "combined"},
                         "upstreams": {"app": launch.command("origin").url},
                         "routes": [{"proxy": "app"}]})
    weft.ask(request("GET /a", "User-Agent: curl/7.88.1"))
    line = eventually((folder / "access.log").read_text)
    assert shape(re.sub(r"/[A-Z][a-z]{2}/", "/Jan/", line)) == shape(shown)


def mistakes(shown, folder, authority, **_):
    (folder / "old.key").write_bytes((key := authority.issue("old").key).read_bytes())
    (folder / "api.key").write_bytes(key.read_bytes())
    (folder / "weft.yaml").write_text("""
        listeners: {address: 1, tls: {certificates: [{cert: site.pem, key: old.key}, api.key]}}
        upstreams: {app: 3000}
        routes: {proxy: app}""" if ".key" in shown else """
        listeners: 1
        upstreams: {app: 3000}
        routes: {proxy: ap, deadline: 5}""")
    assert shape(shown) in shape(run_weft("check", "weft.yaml").stderr)


def live_view(shown, launch, folder, authority, **_):
    origin = launch.command("origin", "--cert", authority.localhost.cert,
                            "--key", authority.localhost.key)
    (file := folder / "live.yaml").write_text(f"""
        target: https://127.0.0.1:{origin.port}
        ops:
          cart: {{path: /echo, json: {{total: 42}}, measure: {{basket: {{json: /total}}}}}}
          pay: /?status=503:10&fault=hang:5""")
    flags = ["-f", str(file), "-k", "--users=20", "-R200", "-d1m", "--timeout=200ms"]

    def words(text):
        return set(re.findall(r"\b[a-z][\w/]+", text, re.I))

    with contextlib.closing(Run(flags, columns=80)) as run:
        eventually(lambda: words(shown) <= words("\n".join(run.last_frame())), "all that is shown")
        run.see(r"p99 +[▁-█]")
        run.interrupt()


def server_timing(shown, launch, **_):
    weft = launch.proxy(launch.command("origin").url, route={"server_timing": True})
    assert shape(f"Server-Timing: {weft.ask().get('Server-Timing')}\n") == shape(shown)


def server_timing_in_a_result(shown, upstream, **_):
    server = upstream(replies(response(200, "Server-Timing: queue;dur=0.1, db;dur=1.6")))
    result = json.loads(run_weft("load", server.url, "-n", 5, "--json", "-").stdout)
    assert shape(json.dumps({"server_timing": result["server_timing"]})) == shape(
        json.dumps(json.loads(f"{{{shown}}}")))


def measures_in_a_result(shown, upstream, folder, **_):
    (file := folder / "cart.yaml").write_text("ops: {cart: {measure: {basket: {json: /total}}}}")
    server = upstream(replies(response(200, body='{"total": 42.5}')))
    result = json.loads(run_weft("load", server.url, "-f", file, "-n", 5, "--json", "-").stdout)
    assert list(result["measures"]["basket"]) == list(
        json.loads(f"{{{shown}}}")["measures"]["basket"])


def refusal(shown, launch, **_):
    answer = launch.proxy(f"127.0.0.1:{free_port()}").ask()
    assert f"{answer.line}\nProxy-Status: {answer.get('Proxy-Status')}\n" == shown


def failed_attempt(shown, launch, upstream, **_):
    weft = launch.proxy(upstream().address, upstream(replies()).address,
                        upstream={"balance": "round_robin"},
                        route={"name": "shop", "timeouts": {"response": "500ms"},
                               "retries": {"when": "timeout"}})
    assert weft.ask().status == 200
    eventually(lambda: shape(shown) in shape(weft.log))


def alert(shown, folder, **_):
    rules = {"groups": [{"name": "weft", "rules": [{"alert": "Expiring", "expr": shown}]}]}
    (folder / "rules.yml").write_text(json.dumps(rules))
    run_tool("promtool", "check", "rules", "rules.yml")


def explanation(shown, folder, **_):
    (folder / "weft.yaml").write_text(
        next(block.text for block in blocks("yaml") if block.page == "proxy/routing.md"))
    command, _, output = shown.partition("\n")
    done = run_weft(*words_of(command)[2:])
    assert re.sub(r"(?<=X-Request-Id: )\w+", "...", done.stdout) == output


def trace(shown, launch, **_):
    done = run_weft("load", "-f", "docs/examples/shop.yaml", launch.command("origin").url,
                    "--trace=1")
    words = [re.sub(r"in 0\w+", "in 0", shape(text)).splitlines() for text in (shown, done.stdout)]
    assert [line for line in words[0] if line not in words[1]] == []


def test_the_shop_runs_every_op_and_logs_each_user_in_once(folder, launch):
    done = run_weft("load", "-f", "docs/examples/shop.yaml", launch.command("origin").url,
                    "--users=5", "-n600", "--seed=1", "--json=-")
    result = json.loads(done.stdout)
    counts = {name: op["ops"]["ok"] for name, op in result["phases"][0]["by_op"].items()}
    assert result["ops"]["failed"] == 0 and counts["login"] == 5
    assert counts["list"] > counts["pay"] > counts["review"] > 0 and counts["photo"] > 0


# What is shown and not typed, by how it begins.
SHOWN = {"127.0.0.1 - -": combined_log, "weft.yaml:": mistakes, "main  ": live_view,
         "Server-Timing:": server_timing, '"server_timing"': server_timing_in_a_result,
         "HTTP/1.1 502": refusal, "weft_tls_": alert, "2030-01-31T": failed_attempt,
         "$ weft check": explanation, "# main, stanza": trace,
         '"measures"': measures_in_a_result}


@pytest.mark.parametrize(
    "block", [each for each in BLOCKS if each.language not in ("sh", "yaml", "c")], ids=str)
def test_output_is_as_shown(block, folder, launch, upstream, authority):
    checks = [check for start, check in SHOWN.items() if block.text.startswith(start)]
    assert checks, "no test produces this block"
    checks[0](block.text, folder=folder, launch=launch, upstream=upstream, authority=authority)
