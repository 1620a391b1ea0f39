"""`weft import`. The samples are Chromium's own: see record_shop.py."""

import base64
import json
import re
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from support.http1 import response
from support.shop import API_KEY, PASSWORD, Shop
from support.upstream import Upstream, replies
from support.weft import run_weft
from support.workloads import write_workload

SAMPLES = Path(__file__).parent
ENTRIES = [entry for entry in json.loads((SAMPLES / "shop.har").read_bytes())["log"]["entries"]
           if entry["request"]["url"].startswith("http://127.0.0.1")]
SITE = "https://shop.example.com"


def attempt(folder, kind, content, *flags):
    (file := folder / "recording").write_bytes(
        content.encode() if isinstance(content, str) else content)
    return run_weft("import", kind, file, *flags)


def imported(folder, kind, content, *flags):
    done = attempt(folder, kind, content, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def checked(folder, text):
    """The workload, once `weft check` has passed it without a warning."""
    env = dict.fromkeys(re.findall(r"variable (\w+)", text), "x")
    done = run_weft("check", write_workload(folder, text), env=env)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return yaml.safe_load(text)


def sent(folder, text, script=None, *flags, **env):
    """What a server of ours gets from the workload, with short pauses."""
    file = write_workload(folder, re.sub(r"delay: \w+", "delay: 1ms", text))
    with closing(Upstream(script or replies())) as server:
        done = run_weft("load", "-f", file, server.url, "-t", 1, "--json", "-",
                        *(flags if "phases:" in text else ("-n", 1)),
                        "--threshold", "error_rate <= 0%", env=env)
        assert done.returncode == 0, done.stderr
        return server.requests


def pairs(headers):
    return [{"name": name, "value": value} for name, value in dict(headers).items()]


def entry(url, second=0, *, body=None, headers=(), answer="", given=(), status=200,
          kind="application/json", **more):
    """As Firefox writes one, with no `_resourceType`."""
    request = {"method": "GET", "url": SITE + url if url[0] == "/" else url,
               "httpVersion": "HTTP/1.1", "headers": pairs(headers)}
    if body is not None:
        request |= {"method": "POST", "postData": {"mimeType": "application/json", "text": body}}
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return {"startedDateTime": f"2030-01-31T14:30:{second:06.3f}+01:00", "time": 20,
            "request": request, **more,
            "response": {"status": status, "headers": pairs(given),
                         "content": {"mimeType": kind, "text": text}}}


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}})


def test_a_recorded_journey_runs_with_new_tokens(tmp_path):
    text = imported(tmp_path, "har", (SAMPLES / "shop.har").read_bytes())
    shop = Shop(order_id=4711)
    requests = sent(tmp_path, text, shop, "-n", 2 * len(ENTRIES), PASSWORD=PASSWORD)
    assert shop.payments == 2 and len(requests) == 2 * len(ENTRIES)
    assert not re.search(f"sesame|{API_KEY}|[0-9a-f]{{16}}", text)

    by_path = {request.target: request for request in requests}
    for recorded in (each["request"] for each in ENTRIES):
        path = re.sub(r"http://[^/]+", "", recorded["url"]).replace("/7?", "/4711?")
        request = by_path[re.sub(r"visit=\w+", f"visit={shop.visit}", path)]
        headers = {each["name"]: each["value"] for each in recorded["headers"]}
        assert request.method == recorded["method"]
        assert {name for name, _ in request.fields} == headers.keys() - {"Connection"}
        for name in headers.keys() & {"Accept", "User-Agent", "Sec-Fetch-Site", "sec-ch-ua"}:
            assert request.get(name) == headers[name]
        if path == "/api/orders":
            assert request.body.decode() == recorded["postData"]["text"]


def test_a_recorded_journey_is_tidy(tmp_path):
    text = imported(tmp_path, "har", (SAMPLES / "shop.har").read_bytes())
    workload = checked(tmp_path, text)
    ops = workload["ops"]
    assert "# Left out 1 request to the third party ads.tracker.test" in text
    assert workload["params"] == {"password": "${PASSWORD}"} and "User-Agent" in workload["headers"]
    assert ops["home_assets"] == {"parallel": ["get_site_css", "get_shop_js", "get_logo_svg"]}
    assert "delay" in ops["post_login"] and "delay" not in ops["get_account"]
    assert ops["get_api_orders"]["path"] == "/api/orders/{{orders_id}}?page=1&tags[]={x}"


@pytest.mark.parametrize("sample", ["shop_bash.txt", "shop_cmd.txt"])
def test_all_that_chromium_copied_is_sent(tmp_path, sample):
    text = imported(tmp_path, "curl", (SAMPLES / sample).read_bytes())
    requests = sent(tmp_path, text, **dict.fromkeys(re.findall(r"variable (\w+)", text), "x"))
    assert sorted(request.target for request in requests) == sorted(
        re.sub(r"http://[^/]+", "", each["request"]["url"]) for each in ENTRIES)
    [order] = [request for request in requests if request.target == "/api/orders"]
    [recorded] = [each["request"] for each in ENTRIES if each["request"]["url"].endswith("orders")]
    is_lossy = sample == "shop_cmd.txt"
    assert ("copy for bash" in text) == is_lossy
    assert order.body.decode() == recorded["postData"]["text"].replace(
        "é😀", "   " if is_lossy else "é😀")
    assert {"name": "sec-ch-ua", "value": order.get("sec-ch-ua")} in recorded["headers"]
    assert order.get("Authorization") == "Bearer x"


@pytest.mark.parametrize("command, line, headers, body", [
    (r"curl 'http://a.test/' -X POST -H 'Empty;' --data-raw $'caf\xe9\041\r\n\ud83d\ude00'",
     "POST /", {"Empty": ""}, "café!\r\n😀"),
    ("curl 'http://a.test/p' \\\r\n-X 'PUT' \\\r\n-H 'Host: a.test' \\\r\n-H 'A: null' \\\r\n"
     "-H 'B: 1' -H 'b: 2' --data-binary 'it'\\''s'", "PUT /p", {"A": "null", "B": "1, 2"}, "it's"),
    ('curl.exe "http://a.test/?a=1&b=2" --data-raw "{""a"":\\"b\\"}"^\r\n\r\n"c"',
     "POST /?a=1&b=2", {}, '{"a":"b"}\nc'),
    ('curl ^"http://a.test/^" ^\n  --data-raw ^"a^\n\nb^"', "POST /", {}, "a\nb"),
    ("$ curl -sSG a.test/s --data-urlencode 'q=a b' -d n=1 # search", "GET /s?q=a%20b&n=1", {}, ""),
    ("curl -g 'a.test/{{a}}?${b}' -H 'A: {{{a}}} $${b}' -d '{{{{a}}=${{b}}'",
     "POST /{{a}}?${b}", {"A": "{{{a}}} $${b}"}, "{{{{a}}=${{b}}"),
    ("curl a.test --json ' [1] '", "POST /", {"Content-Type": "application/json"}, " [1] "),
])
def test_a_command_is_sent_as_it_was_written(tmp_path, command, line, headers, body):
    [request] = sent(tmp_path, run_weft("import", "curl", "-", input=command).stdout)
    assert (f"{request.method} {request.target}", request.body.decode()) == (line, body)
    assert {name: request.get(name) for name in headers} == headers


def test_a_form_is_sent_with_its_file(tmp_path):
    (tmp_path / "a.txt").write_text("contents")
    text = imported(tmp_path, "curl", "curl a.test -F 'note={{a}}' -F 'f=@a.txt;type=text/x-a'")
    [request] = sent(tmp_path, text)
    assert b"\r\n\r\n{{a}}\r\n" in request.body and b"text/x-a\r\n\r\ncontents" in request.body


def test_credentials_come_from_the_environment(tmp_path):
    text = imported(tmp_path, "curl", """curl 'http://ada:hush1@a.test/?api_key=hush2&keyword=a' \\
        -b 'theme=dark; sid=hush%3A3' --json '{"author": "b", "password": "hush\\"4"}'""")
    assert "hush" not in text
    [request] = sent(tmp_path, text, AUTHORIZATION="a:b", API_KEY="c&d", SID="e%3A", PASSWORD='"')
    assert request.target == "/?api_key=c%26d&keyword=a"
    assert request.get("Authorization") == "Basic " + base64.b64encode(b"a:b").decode()
    assert request.get("Cookie") == "theme=dark; sid=e%3A"
    assert json.loads(request.body) == {"author": "b", "password": '"'}


@pytest.mark.parametrize("answer, given", [
    ('{"a/b": [{"c": "x"}, {"c": "@"}]}', {}),
    ("<input value='x' name='a'><input value='@' type=hidden name='b'>", {}),
    ('<meta content="x" name="a"><meta name="b" content="@">', {}),
    ('<a href="/p?t=first">it\'s</a><a href="/p?t=@&amp;u=1">', {}),
    ("<script>start({t: '@'})</script>", {}),
    ("@\n", {}),
    ("", {"X-Next": "@"}),
    ("", {"Location": "/back?code=@&a=1"}),
    ("", {"Set-Cookie": "a=b\nt=@%3D; Path=/"}),
])
def test_a_value_that_an_answer_gave_is_captured(tmp_path, answer, given):
    old, new = "old1234567", "new7654321"
    text = imported(tmp_path, "har", har(
        entry("/first", answer=answer.replace("@", old),
              given={name: value.replace("@", old) for name, value in given.items()}),
        entry(f"/a/{old}?b={old}", headers={"C": f"{old}="}, body=json.dumps({"d": [old]}))))
    fields = [f"{name}: {line}".replace("@", new) for name in given
              for line in given[name].split("\n")]
    script = replies(response(200, *fields, body=answer.replace("@", new)))
    request = sent(tmp_path, text, script)[1]
    assert (request.target, request.get("C")) == (f"/a/{new}?b={new}", f"{new}=")
    assert json.loads(request.body) == {"d": [new]}


def test_a_coincidence_or_an_echo_is_no_capture(tmp_path):
    text = imported(tmp_path, "har", har(
        entry("/a?mail=ada1815@example.com",
              answer={"mail": "ada1815@example.com", "id": 1, "total": 2, "kind": "items"}),
        entry("/items/2?page=1&mail=ada1815@example.com", answer={"id": "later123456"})))
    assert "capture" not in text


def test_what_is_left_out_is_listed(tmp_path):
    recording = har(
        entry("https://api.example.com/late", 3.02), entry("/", 1, kind="text/html"),
        entry("https://cdn.other.example/a.js", 1), entry("https://example.org/b", 1),
        entry("/cached", 1, _fromCache="disk"), entry("/blocked", 1, status=0),
        entry("wss://shop.example.com/", 1, status=101), entry("/binary", 1, body="\0"),
        entry("/events", 1, kind="text/event-stream"), entry("data:,", 1),
        entry("/upload", 1, body="a", headers={"Content-Length": "9"}, answer="\ud800"))
    done = attempt(tmp_path, "har", recording)
    assert done.stderr.count("Left out 1 request") == 8 and "body of post_upload" in done.stderr
    workload = checked(tmp_path, done.stdout)
    assert (workload["target"], workload["targets"]) == (SITE, {"api": "https://api.example.com"})
    assert list(workload["ops"]) == ["get_home", "post_upload", "get_late"]
    assert workload["ops"]["get_late"] == {"delay": "2s", "target": "api", "path": "/late"}
    assert "cdn: https://cdn.other.example" in imported(tmp_path, "har", recording,
                                                        "--include", "other.example")


def test_a_long_recording_is_cut_to_what_a_workload_holds(tmp_path):
    text = imported(tmp_path, "har", har(
        *(entry(f"/{number}.png", kind="image/png") for number in range(250)),
        *(entry(f"/step?t=token{number:06}", answer={"t": f"token{number + 1:06}"})
          for number in range(3800))))
    assert "Left out 50 requests after the first 4,000" in text
    assert (text.count("parallel:"), text.count("json: /t")) == (3, 3749)
    assert run_weft("check", write_workload(tmp_path, text)).returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind, sample", [("har", "shop.har"), ("curl", "shop_bash.txt")])
def test_a_file_that_windows_saved_gives_the_same(tmp_path, kind, sample, encoding):
    text = (SAMPLES / sample).read_bytes().decode()
    assert imported(tmp_path, kind, text.replace("\n", "\r\n").encode(encoding)) == imported(
        tmp_path, kind, text)


@pytest.mark.parametrize("kind, content, message", [
    ("curl", "", "no request"),
    ("curl", "curl a.test \\\n -H 'a: b\n", "line 2: a quote is never closed"),
    ("curl", "curl a.test\ncurl a.test \\\n --proxy b", "line 3: the option --proxy"),
    ("curl", 'curl a.test -H "a: $TOKEN"', "only a shell"),
    ("curl", "curl a.test -H $'a: b\\nc: d'", "control character"),
    ("curl", "curl a.test -H", "-H needs a value"),
    ("curl", "Invoke-WebRequest a.test", "expected a curl command"),
    ("har", '{"log":\n {"entries": [}', "line 2, column 15"),
    ("har", "[]", "no list log.entries"),
    ("har", har(entry("/"), {"request": {}}), "log.entries[1]: request.url is missing"),
    ("har", har(entry("/", startedDateTime="noon")), "log.entries[0]: startedDateTime"),
    ("xml", "", "write curl or har"),
])
def test_a_mistake_is_named_with_its_place(tmp_path, kind, content, message):
    done = attempt(tmp_path, kind, content)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr, done.stderr
