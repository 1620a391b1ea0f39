"""Workload files: how they are read and refused, what flags do, and how shards split them."""

import json
import re
import time
from pathlib import Path

import pytest

from support.http1 import response
from support.tools import mpirun
from support.upstream import replies
from support.weft import WEFT, run_weft

EXAMPLES = sorted((Path(__file__).parents[3] / "docs/examples").glob("*.yaml"))
COUNTED = 'ops: {get: "/{{cycle}}"}\nphases: [{cycles: 30, concurrency: 5}]\n'


@pytest.fixture
def server(upstream):
    return upstream(replies())


@pytest.fixture
def write(tmp_path, server):
    def write_workload(text, target=server.url):
        file = tmp_path / "workload.yaml"
        file.write_text(f"target: {target}\n{text}")
        return file
    return write_workload


def load(*words, status=0, **options):
    done = run_weft("load", "--json", "-", *words, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def preview(file, count, *words, **options):
    done = run_weft("load", "-f", file, "--dry-run", count, *words, **options)
    assert done.returncode == 0, done.stderr
    return re.findall(r"^[A-Z]+ (\S+) HTTP/", done.stdout, re.M)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_runs_against_the_origin(launch, example):
    assert "valid workload" in run_weft("check", example).stdout
    result = load("-f", example, f"http://127.0.0.1:{launch.command('origin').port}", "-n200")
    assert result["phases"] and result["ops"]["ok"] >= 199


@pytest.mark.parametrize("phase, order", [
    ("sequencer: bucket", "ABCABAA"),
    ("sequencer: interval", "ABCAABA"),
    ("sequencer: concat", "AAAABBC"),
    ("ops: [C, B]", "CBB"),
    ("ops: {B: 1, C: 2, A: 0}", "BCC"),
])
def test_a_stanza_follows_the_ratios_and_the_sequencer(write, phase, order):
    file = write("ops: {A: {path: /A, ratio: 4}, B: {path: /B, ratio: 2}, C: /C}\n"
                 f"phases: [{{{phase}}}]")
    assert "".join(preview(file, 2 * len(order))).replace("/", "") == 2 * order


def test_a_dry_run_shows_what_a_run_sends(write, server):
    file = write('seed: 5\nops: {get: "/{{uuid()}}"}\n'
                 "phases: [{cycles: 2, concurrency: 1}, {cycles: 3, concurrency: 1}]")
    shown = preview(file, 100)
    assert len(shown) == 5 and not server.connections
    load("-f", file)
    assert [request.target for request in server.requests] == shown


def test_a_dry_run_shows_captures_as_placeholders(write):
    file = write('ops: {a: {capture: {id: {json: /id}}}, b: "/of/{{id}}"}')
    assert preview(file, 2) == ["/", "/of/{{id}}"]


def test_a_dry_run_takes_a_url(server):
    shown = run_weft("load", server.url, "--body", "hi", "-H", "X: y", "--dry-run", 1).stdout
    assert "POST / HTTP/1.1\n" in shown and "X: y\nContent-Length: 2\n\nhi\n" in shown
    assert not server.connections


def test_flags_override_the_file(write, server):
    file = write('params: {n: 1}\nops: {get: {path: "/{{n}}", headers: {X: file}}}\n'
                 "phases: [{duration: 1h, concurrency: 9}]")
    load("-f", file, "-n3", "-c1", "--set", "n=2", "-H", "x: flag")
    assert [(each.target, each.get("X")) for each in server.requests] == [("/2", "flag")] * 3
    assert len(server.connections) == 1


@pytest.mark.parametrize("errors, attempts", [
    ('"timeout,status_5..: retry,count; .*: warn"', 3),
    ('["status_503: count", "status_5[0-9]{1,2}: retry"]', 1),
    ("[{status_404: count}, {'.*': [retry, count]}]", 3),
    ("{status_500: retry}", 1),
])
def test_the_first_rule_that_matches_an_error_decides(write, upstream, errors, attempts):
    file = write("ops: {get: {retries: {attempts: 3, backoff: 1ms}}}\n"
                 f"phases: [{{cycles: 1, errors: {errors}}}]", upstream(replies(response(503))).url)
    assert load("-f", file, status=1)["attempts"]["total"] == attempts


@pytest.mark.parametrize("command", [["check"], ["load", "-f"]])
def test_every_mistake_is_listed_before_any_traffic(write, server, command):
    mistakes = {
        "streams: 4": "without protocol: h2",
        "timeot: 1s": 'did you mean "timeout"',
        'thresholds: ["p99 <"]': "",
        'ops: {get: "/{{nope}}"}': "nope",
        "phases:\n- {ops: [gte]}": 'no op "gte"',
        "- {cycles: 1, duration: 1s}": "either cycles or duration",
        "- {arrivals: poisson}": "without a rate",
        "- {errors: 'status_5: warn'}": "matches no whole error class",
        "- {errors: 'timeout: retry'}": "retry has no effect",
        "- {errors: 'timeout: shout'}": "unknown verb",
        "- {errors: '(: warn'}": "not a regular expression",
        "- {name: phase1}": "another phase",
        "- {rate: {from: 1, to: 9}, background: true}": "a ramp needs",
        "- {throttle: {max_failed: 1%, walks: rate}}": "needs a constant one",
    }
    done = run_weft(*command, write("\n".join(mistakes)))
    assert done.returncode == 2 and not server.connections
    line = 1
    for text, says in mistakes.items():
        line += 1 + text.count("\n")
        assert re.search(rf"yaml:{line}:\d+: .*{says}", done.stderr), (text, done.stderr)


@pytest.mark.parametrize("text", [
    "", "ops:", "ops: []", "ops: {a: []}", "ops: {'': /}", "ops: {a: /}\nphases: []",
    "ops: {a: /}\nphases: [7, ~, {ops: [], stop_when: [{}], errors: [[]]}]",
    "ops: {a: {ratio: 0}}", "ops: {a: /}\nparams: {'': [], b: ~}\ndata: {c: {}}\nheaders: {X: []}",
    "ops: {a: /}\nphases: [{record: no}]", "ops: {a: /}\nphases: [{background: yes}]",
])
def test_a_misshapen_workload_is_refused(write, text):
    done = run_weft("check", write(text))
    assert done.returncode == 2 and re.search(r"yaml:\d+:\d+: ", done.stderr), done.stderr


@pytest.mark.parametrize("flags, says", [
    ("-X PUT", "each op has its own"),
    ("--set n=1", 'no param "n"'),
    ("--find-max", "needs a threshold"),
    ("--threshold p99<<1", "--threshold"),
    ("--shard 3/3", "no shard 3 of 3"),
    ("--shard 0/6", "fewer connections"),
    ("--shard auto", "found no variable"),
    ("--start-at 30", "is not a time"),
    ("--start-at 2030-02-30T00:00:00Z", "is not a time"),
])
def test_bad_flags_are_refused_before_any_traffic(write, server, flags, says):
    done = run_weft("load", "-f", write(COUNTED), *flags.split())
    assert done.returncode == 2 and says in done.stderr and not server.connections


ROWS = "name,city\nann,Köln\nbob,Oslo\n"
WITH_DATA = 'data: {t: rows}\nops: {get: "/{{t.name}}/{{t.city}}"}'


@pytest.mark.parametrize("data", [
    ROWS.encode("utf-8-sig"), ROWS.encode("utf-16"), ROWS.encode("utf-16-be"),
    ROWS.encode("cp1252"),
    *(text.encode() for text in [
        ROWS.replace("\n", "\r\n"), ROWS.replace("\n", "\r"), ROWS.replace(",", ";"),
        ROWS.replace(",", "\t"), ROWS.replace("\n", ",\n,,\n\n"),
        "sep=:\n" + ROWS.replace(",", ":"),
        'name, city,"a;b;c;d"\n"ann", Köln,"x\n""y"""\nbob,Oslo,',
        '{"name": "ann", "city": "Köln"}\r\n\r\n{"city": "Oslo", "name": "bob"}']),
])
def test_data_is_read_as_people_save_it(write, tmp_path, data):
    (tmp_path / "rows").write_bytes(data)
    assert preview(write(WITH_DATA), 3) == ["/ann/K%C3%B6ln", "/bob/Oslo", "/ann/K%C3%B6ln"]


@pytest.mark.parametrize("data, says", [
    (ROWS + "\r\ncy\n", "rows:5:1: this row has 1 field"),
    (ROWS + "cy,Rome,Italy\n", "rows:4:1: this row has 3 fields"),
    (ROWS + 'cy,"Rome\ndi,Bern\n', "rows:4:1: a quote in this row is never closed"),
    ("name,name\na,b\n", 'rows:1:1: two columns are named "name"'),
    ("name,city\n\n", "no rows"),
    ("", "no rows"),
    ('{"name": 1, "city": 2}\n{"name": 3}\n', 'rows:2:1: row 2 lacks "city"'),
    ('{"name": 1}\n[1]', "one JSON object"),
    ("PK\3\4\0\0", "not text"),
])
def test_bad_data_is_refused_with_its_place(write, tmp_path, data, says):
    (tmp_path / "rows").write_text(data)
    done = run_weft("check", write(WITH_DATA))
    assert done.returncode == 2 and says in done.stderr, done.stderr


def test_settings_keep_the_workload_and_no_credential(write, server):
    file = write("""# hunter0
params: {password: hunter1, plain: hunter2, other: x, items: 7, api_key: x}
headers: {X-Api-Key: hunter3, X-Who: "${WHO}", X-Else: "${TOKEN:-hunter4}"}
ops:
  auth:
    path: /in?token=hunter5&page=2
    headers: {Authorization: "Bearer {{plain}}", Cookie: "{{other}}"}
    body: '{"user": "ann", "password": "hunter6 \\" hunter6"}'
  xml: {body: "<password>hunter7</password>"}
""", server.url + "/${WHO}")
    result = load("-f", file, "-n2", "--set", "api_key=hunter8", "--set", "other=hunter9",
                  "--set", "items=8", "-H", "X-Token: hunter10", env={"WHO": "hunter11"})
    assert "hunter" not in json.dumps(result)
    assert result["settings"]["set"]["items"] == "8"
    for kept in ["items: 7", "${WHO}", "&page=2", "Bearer {{plain}}", '"user": "ann"']:
        assert kept in result["settings"]["workload"]
    file.write_text(result["settings"]["workload"])
    assert run_weft("check", file, env={"WHO": "x"}).returncode == 0, file.read_text()


@pytest.mark.parametrize("flag, variables", [
    ("auto/3", "JOB_COMPLETION_INDEX=1"),
    ("auto", "JOB_COMPLETION_INDEX=1 JOB_COMPLETIONS=3"),
    ("auto", "SLURM_PROCID=1 SLURM_NTASKS=3"),
    ("auto", "SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_ARRAY_TASK_ID=15 SLURM_ARRAY_TASK_MIN=10 "
             "SLURM_ARRAY_TASK_STEP=5 SLURM_ARRAY_TASK_COUNT=3"),
    ("auto", "PMI_RANK=1 PMI_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=8"),
    ("auto/3", "PMIX_RANK=1"),
])
def test_a_shard_finds_its_place_in_the_environment(write, flag, variables):
    env = dict(pair.split("=") for pair in variables.split())
    assert preview(write(COUNTED), 2, "--shard", flag, env=env) == ["/1", "/4"]


def test_shards_under_mpirun_split_the_cycles_and_connections_once(write, server, tmp_path):
    mpirun(3, WEFT, "load", "-f", write(COUNTED), "--shard", "auto", "--json", "{shard}.json",
           cwd=tmp_path)
    assert sorted(int(request.target[1:]) for request in server.requests) == list(range(30))
    assert len(server.connections) == 5
    settings = [json.loads((tmp_path / f"{n}.json").read_text())["settings"] for n in range(3)]
    assert [each.pop("shard") for each in settings] == ["0/3", "1/3", "2/3"]
    assert settings[0] == settings[1] == settings[2]


@pytest.mark.parametrize("moment", ["2020-01-02T03:04:05.5Z", "2020-01-02T05:34:05.5+02:30",
                                    "2020-01-02 04:04:05.5", "1577934245.5"])
def test_a_start_time_has_several_forms(server, moment):
    result = load(server.url, "-n1", "--start-at", moment, env={"TZ": "CET-1"})
    assert result["settings"]["start_at"] == 1577934245.5


def test_nothing_is_sent_before_the_start_time(upstream):
    arrivals = []
    server = upstream(lambda connection, _: (arrivals.append(time.time()),
                                             connection.send(response())))
    start = time.time() + 0.3
    load(server.url, "-n1", "--start-at", f"{start:.3f}")
    assert arrivals[0] > start - 0.01
