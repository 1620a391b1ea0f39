"""Files as editors, spreadsheets and shells save them: the same result, or the cause and place."""

import json
import os
import re

import pytest

from support.http1 import connect, request
from support.ports import free_port
from support.upstream import replies
from support.weft import run_weft

WORKLOAD = """\
target: http://127.0.0.1:1
ops:
  greet:
    path: /Zoë
    body: |
      one
      two
"""
CSV = 'id,name\n1,Zoë\n2,"Lee, Ann"\n'
ROWS = [{"id": 1, "name": "Zoë"}, {"id": 2, "name": "Lee, Ann"}]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
PATHS = ["/1/Zo%C3%AB", "/2/Lee%2C%20Ann"]

SAVINGS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
}
each_saving = pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)


@pytest.fixture
def weft(tmp_path):
    """Runs it in a folder with these files, whose names have _ for the dot."""
    def run(*words, **files):
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / name.replace("_", ".")).write_bytes(data)
        return run_weft(*words, cwd=tmp_path)
    return run


@pytest.fixture
def with_data(weft):
    workload = "target: http://127.0.0.1:1\ndata: {u: rows}\nops: {a: '/{{u.id}}/{{u.name}}'}"
    return lambda **rows: weft("load", "-f", "w.yaml", "--dry-run", 2, w_yaml=workload, **rows)


def paths_of(done):
    assert done.returncode == 0, done.stderr
    return re.findall(r"^[A-Z]+ (\S+) HTTP/", done.stdout, re.M)


def refusal(done):
    assert done.returncode == 2
    return done.stderr


@each_saving
def test_a_workload_gives_the_same_request(weft, save):
    done = weft("load", "-f", "w.yaml", "--dry-run", 1, w_yaml=save(WORKLOAD))
    assert paths_of(done) == ["/Zo%C3%AB"]
    assert "content-length: 8\n" in done.stdout.lower()


@each_saving
def test_a_slip_in_yaml_is_found_however_the_file_is_saved(weft, save):
    done = weft("check", "c.yaml", c_yaml=save("listeners: []\nroutes:\n\t- origin: true\n"))
    assert re.search(r"c\.yaml:[35]:1: .*indent with spaces", refusal(done))


@pytest.mark.parametrize("line, cause", [
    ("user: \u201cwww\u201d", "2:7: this starts with the curly quote"),
    ("user: [\u201ca\u201d: b: c]", "2:.*curly quote"),
    ("user:\u00a0www", "no-break space"),
    ("\u00a0\u00a0user: www", "2:1: .*no-break space"),
    ("user: www\u200b", "2:7: .*zero-width space"),
    ("user: Zo\udceb", "2:.*UTF-8"),
])
def test_typography_in_yaml_is_named(weft, line, cause):
    text = f"listeners: [{{address: ':80'}}]\r{line}\rroutes: [{{origin: true}}]\r"
    done = weft("check", "c.yaml", c_yaml=text.encode(errors="surrogateescape"))
    assert re.search(cause, refusal(done))


def test_curly_quotes_are_text_inside_a_value_or_in_quotes(weft):
    text = "target: http://127.0.0.1:1\nops: {a: {path: /it\u2019s, body: '\u201chi\u201d'}}"
    assert paths_of(weft("load", "-f", "w.yaml", "--dry-run", 1, w_yaml=text)) == ["/it%E2%80%99s"]


@each_saving
@pytest.mark.parametrize("text", [CSV, JSON_LINES, json.dumps(ROWS, indent=2)],
                         ids=["csv", "lines", "array"])
def test_data_gives_the_same_rows(with_data, text, save):
    assert paths_of(with_data(rows=save(text))) == PATHS


@pytest.mark.parametrize("rows", [
    CSV.encode("latin-1"),
    "id;name\n1;Zoë\n2;Lee, Ann",
    "sep=;\r\nid;name;;\r\n1;Zoë;;\r\n;;;\r\n2;Lee, Ann;;\r\n",
    "id\tname\n1\tZoë\n2\tLee, Ann\n".encode("utf-16"),
    ' id , name\n1, Zoë \n2, "Lee, Ann"\n',
    "id,name,note\n1,Zoë," + "é€😀" * 999 + '\n2,"Lee, Ann",\n',
], ids=["latin-1", "semicolons", "sep", "tabs", "spaces", "long"])
def test_csv_dialects_give_the_same_rows(with_data, rows):
    assert paths_of(with_data(rows=rows)) == PATHS


@pytest.mark.parametrize("rows", [
    '# "users"\n// exported\n' + JSON_LINES.replace("\n", " // it's {one}\n# more\n"),
    '/* "users\n*/ [ // all\n' + json.dumps(ROWS, indent=2)[1:].replace('1,', '1, /* } */'),
    "".join(json.dumps(row | {"x": '"}\\'}, indent=2) for row in ROWS),
    CSV.replace("id,name", "ID,Name"),
    JSON_LINES.replace("name", "NAME"),
    'id,NAME,name\n1,x,Zoë\n2,y,"Lee, Ann"\n',
], ids=["comments", "array with comments", "jq", "case", "case in JSON", "exact case wins"])
def test_comments_layout_and_case_give_the_same_rows(with_data, rows):
    assert paths_of(with_data(rows=rows)) == PATHS


def test_columns_that_differ_only_in_case_are_named(with_data):
    done = with_data(rows="id,Name,NAME\n1,a,b")
    assert '"u.name" could be "u.NAME" or "u.Name"' in refusal(done)


def test_numbers_in_data_keep_their_digits(with_data):
    rows = '{"id": 18000000000000000077, "name": 19.90}\n{"id": 1e400, "name": [-0.10]}'
    assert paths_of(with_data(rows=rows)) == ["/18000000000000000077/19.90", "/1e400/%5B-0.10%5D"]


def test_null_in_data_is_empty_except_where_json_takes_a_value(weft):
    op = {"path": "/{{u.a}}/{{u.a | default('none')}}/{{u.b}}",
          "body": '{"text": "\\"{{u.a}}", "value": {{u.a}}}'}
    workload = json.dumps({"target": "http://127.0.0.1:1", "data": {"u": "rows"}, "ops": {"a": op}})
    done = weft("load", "-f", "w.yaml", "--dry-run", 1, rows='{"a": null, "b": "null"}',
                w_yaml=workload)
    assert paths_of(done) == ["//none/null"] and '{"text": "\\"", "value": null}' in done.stdout


@pytest.mark.parametrize("rows, cause", [
    ("", "1:1: there are no rows"),
    ("Customers\n" + CSV, "2:1: .*if that line is a title, remove it"),
    (CSV.encode() + "3,René\n".encode("latin-1"), "4:6: it is not text in one encoding"),
    (b"PK\x03\x04\x14\x00", "1:6: .*save it as CSV"),
    (f"```json\n{JSON_LINES}```\n", "1:1: remove the Markdown fence"),
    (JSON_LINES + "Total: 2\n", "3:1: each line must be one JSON object"),
    ('{"id": 1}\n{"id": 2,}', "2:9: each line must be one JSON object: trailing comma"),
    ('{"id": 1, "id": 2}', '1:1: row 1 has "id" twice'),
    ('[{"id": 1} {"id": 2}]', "1:12: not a JSON array of rows: expected , or ]"),
    ('[{"id": 1}]\n[{"id": 2}]', "2:1: .*more after its end"),
    ('["a", "b"]', "1:2: not a JSON array of rows"),
    ("[]", "1:1: there are no rows"),
    ('[{"id": 1},\r {"id": 2},\r]', "3:1: not a JSON array of rows: trailing comma"),
    ('[{"id": 1}, {}]', '1:13: row 2 lacks "id"'),
])
def test_a_fault_in_data_has_its_cause_and_place(with_data, rows, cause):
    assert re.match("rows:" + cause, refusal(with_data(rows=rows)))


def test_a_body_file_is_sent_byte_for_byte(weft, upstream):
    server, body = upstream(replies()), b"\xef\xbb\xbf\xff\r\n\0\r"
    workload = f"target: {server.url}\nops: {{a: {{body_file: body}}}}\n"
    assert weft("load", "-f", "w.yaml", "-n1", w_yaml=workload, body=body).returncode == 0
    assert server.requests[0].body == body


def test_a_folder_is_named_as_one(with_data, weft, tmp_path):
    (tmp_path / "rows").mkdir()
    for done in with_data(), weft("check", "rows"), weft("report", "rows"):
        assert re.search("rows: .*directory", refusal(done))


def test_a_pipe_is_read_to_its_end():
    done = run_weft("load", "-f", "/dev/stdin", "--dry-run", 1, input="#\n" * 99999 + WORKLOAD)
    assert paths_of(done) == ["/Zo%C3%AB"]


def test_a_pipe_with_no_writer_is_refused(with_data, tmp_path):
    os.mkfifo(tmp_path / "rows")
    assert "rows: cannot read it: it is a pipe that no program writes to" in refusal(with_data())


def test_a_missing_header_shows_what_was_taken_for_it(with_data):
    assert 'the first row of u names "7", "Ann"' in refusal(with_data(rows="7,Ann\n8,Bob\n"))


@each_saving
def test_a_result_gives_the_same_report_and_is_not_overwritten(weft, upstream, save):
    saved = weft("load", "-n1", upstream(replies()).url, "--json", "-").stdout
    assert json.loads(weft("report", "r", "--json", "-", r=save(saved)).stdout) == json.loads(saved)
    assert "give --force" in refusal(weft("report", "r", "--html", "r"))


@each_saving
def test_pem_files_are_understood(weft, authority, save):
    issued = authority.issue("localhost")
    config = ("listeners: [{address: ':443', tls: {certificates: {cert: cert, key: key}}}]\n"
              "routes: [{origin: true}]")
    done = weft("check", "c.yaml", c_yaml=config, cert=save(issued.cert.read_text()),
                key=save(issued.key.read_text()))
    assert done.returncode == 0, done.stderr


def test_a_token_in_utf_16_opens_the_admin_port(launch, tmp_path):
    (tmp_path / "token").write_text("s3cret\r\n", encoding="utf-16")
    port, admin_port = free_port(), free_port()
    (tmp_path / "c.yaml").write_text(
        f"admin: {{address: '127.0.0.1:{admin_port}', token_file: token}}\n"
        f"listeners: [{{address: '127.0.0.1:{port}'}}]\nroutes: [{{origin: true}}]\nworkers: 1")
    launch.start("serve", tmp_path / "c.yaml", ports=[port], admin_port=admin_port)
    with connect(admin_port) as client:
        assert client.ask(request("GET /components", "Authorization: Bearer s3cret")).status == 200
