"""Large files are read, and those past a limit are refused, under a cap on CPU time and memory."""

import re
import resource

import pytest

from support.weft import SANITIZED, run_weft

TARGET = "target: http://127.0.0.1:1\n"
ONE_OP = TARGET + "ops: {a: /}\n"
ROUTES = "routes: [{origin: true}]\n"


def numbered(line, count):
    return "".join(line.replace("#", str(i)) for i in range(count))


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if not SANITIZED:  # a sanitizer maps terabytes
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))


@pytest.fixture
def check(tmp_path):
    def run(text):
        (tmp_path / "f.yaml").write_text(text)
        return run_weft("check", "f.yaml", cwd=tmp_path, preexec_fn=cap)
    return run


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))

PAST_A_LIMIT = {
    "larger than 16 MiB": lambda: "#" * (17 << 20),
    "1:65: lists and maps are nested too deeply": lambda: "[" * 1000000,
    "over 2 million, with aliases expanded": lambda: LAUGHS,
    "1001:1: more than 1000 lines start with %TAG": lambda: numbered("%TAG !t#! x\n", 100000),
    "\nand at least ": lambda: ONE_OP + numbered("key#: 1\n", 20000),
    "4099:3: too many listeners: the most is 4096":
        lambda: ROUTES + "listeners:\n" + numbered("- address: unix:/s#\n", 5000),
    "4099:2: too many ops": lambda: TARGET + "ops:\n" + numbered(" o#: /\n", 5000),
    "too many phases": lambda: ONE_OP + "phases:\n" + "- {}\n" * 5000,
    "too many thresholds": lambda: ONE_OP + "thresholds:\n" + "- p99<1s\n" * 5000,
    "too many headers": lambda: ONE_OP + "headers:\n" + numbered(" h#: x\n", 300),
    "too many captures":
        lambda: TARGET + "ops:\n a:\n  capture:\n" + numbered("   c#: {header: h}\n", 5000),
    "add up to more than 10M":
        lambda: TARGET + "ops:\n" + numbered(" o#: {ratio: 1M}\n", 11) + "phases:\n" + "- {}\n" * 9,
    "nests more than 48 deep": lambda: ONE_OP + f"thresholds: '{'(' * 100000}'",
    "the most is 64MiB": lambda: TARGET + "ops: {a: {body: 'x{{text(1GiB)}}'}}",
    "with its params filled in, this is larger":
        lambda: TARGET + f"params: {{p: {'x' * 1000000}}}\nops:\n a:\n  body: x" + "{{p}}" * 9999,
    "too many patterns": lambda: ONE_OP + "errors:\n" + "- 'timeout: warn'\n" * 50000,
    "too much work to match": lambda: ONE_OP + f"errors: '{'(.*)*' * 9}[!?]: warn'",
}

WITHIN_THE_LIMITS = {
    "routes":
        lambda: "listeners: [{address: ':80'}]\nroutes:\n"
        + numbered("- {match: {host: h#.test}, origin: true}\n", 10000),
    "ops": lambda: TARGET + "ops:\n" + numbered(" o#: /#\n", 4096),
    "params":
        lambda: TARGET + "params:\n" + numbered(" p#: x\n", 20000) + "ops:\n"
        + numbered(" o#: /" + "{{p1#}}" * 20 + "\n", 1000),
    "calls": lambda: TARGET + "ops:\n a: /" + ("{{choice(" + "1," * 30 + "2)}}") * 3000,
    "captures in a long stanza":
        lambda: TARGET + "ops:\n a:\n  ratio: 100k\n  capture:\n"
        + numbered("   c#: {header: h}\n", 500),
}


def listed(item, count):
    return ", ".join(item.replace("#", str(i)) for i in range(count))


def op(settings):
    return TARGET + f"ops: {{a: {{{settings}}}}}\n"


def phase(settings):
    return ONE_OP + f"phases: [{{{settings}}}]\n"


# The limit, and a file with that many.
COUNTED = {
    "index names": (8, lambda n: "listeners: 8080\nroutes:\n"
                    f"- files: {{root: /usr/share, index: [{listed('i#', n)}]}}"),
    "users": (1_000_000, lambda n: phase(f"users: {n}")),
    "stages": (4096, lambda n: phase(f"users: [{listed('{to: 1, over: 1s}', n)}]")),
    "journeys": (4096, lambda n: phase(f"journeys: {{{listed('j#: [a]', n)}}}")),
    "setup": (4096, lambda n: TARGET + f"ops: {{a: /, b: /}}\nsetup: [{listed('b', n)}]"),
    "form fields": (4096, lambda n: op(f"form: {{{listed('f#: x', n)}}}")),
    "parts": (4096, lambda n: op(f"multipart: {{{listed('f#: x', n)}}}")),
    "parallel": (100, lambda n: TARGET + f"ops: {{{listed('o#: /', n)}, "
                 f"all: {{parallel: [{listed('o#', n)}]}}}}"),
    "targets": (64, lambda n: ONE_OP + f"targets: {{{listed('t#: http://127.0.0.1:1', n)}}}"),
    "let": (256, lambda n: op(f"let: {{{listed('v#: x', n)}}}")),
    "measures": (32, lambda n: op(f"measure: {{{listed('m#: {header: h}', n)}}}")),
    "wildcards": (8, lambda n: op(f"capture: {{c: {{json: '{'/*' * n}', pick: all}}}}")),
    "calls": (8, lambda n: op("path: '/{{" + "base64(" * n + "cycle" + ")" * n + "}}'")),
    "redirects": (100, lambda n: op(f"redirects: {n}")),
    "protocols": (32, lambda n: op(f"websocket: {{connect: /, protocols: [{listed('p#', n)}]}}")),
}


def field(number, content):
    """Of protobuf, with a length."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def descriptor_set(names=(), padding=0):
    """The method S/M, and more messages with those names."""
    method = field(1, b"M") + field(2, b".T") + field(3, b".T")
    messages = b"".join(field(4, field(1, name.encode())) for name in ("T", *names))
    service = field(6, field(1, b"S") + field(2, method))
    return field(1, messages + service + field(15, bytes(padding)))


def padded_descriptor_set(size):
    return descriptor_set(padding=2 * size - len(descriptor_set(padding=size)))


CALL = op("grpc: {method: S/M, descriptors: named}")

# The limit, a file that names another, and that other with so many.
NAMED = {
    "message": (8 << 20, op("websocket: {connect: /, send: {file: named}}"), bytes),
    "error page": (1 << 20, "listeners: 8080\nroutes: [{origin: true}]\n"
                   "defaults: {errors: {pages: {502: named.html}}}", lambda n: b"x" * n),
    "passwords": (64 << 20, "listeners: 8080\nroutes: [{origin: true, auth: {basic: named}}]",
                  lambda n: b"a:{SHA}EfatjsUqKYSrqv18O1FlA3hcIHI=\n".ljust(n, b"#")),
    "descriptor set": (32 << 20, CALL, padded_descriptor_set),
    "name in a descriptor set": (511, CALL, lambda n: descriptor_set(["N" * n])),
    "declarations": (500_000, CALL, lambda n: descriptor_set(f"N{i}" for i in range(n - 5))),
}


@pytest.mark.parametrize("limit", COUNTED)
def test_a_file_at_a_limit_is_valid_and_one_past_it_is_not(check, limit):
    most, make = COUNTED[limit]
    assert (done := check(make(most))).returncode == 0, done.stderr
    assert check(make(most + 1)).returncode == 2


@pytest.mark.parametrize("limit", NAMED)
def test_a_named_file_at_a_limit_is_valid_and_one_past_it_is_not(check, tmp_path, limit):
    most, text, make = NAMED[limit]
    named = tmp_path / re.search(r"named[.\w]*", text)[0]
    for count, status in (most, 0), (most + 1, 2):
        named.write_bytes(make(count))
        assert (done := check(text)).returncode == status, done.stderr
    named.unlink()


@pytest.mark.parametrize("kind, mib", [("har", 512), ("curl", 64)])
def test_a_recording_past_its_limit_is_refused_unread(tmp_path, kind, mib):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate((mib << 20) + 1)
    done = run_weft("import", kind, tmp_path / "huge", preexec_fn=cap)
    assert done.returncode == 2 and f"larger than {mib} MiB" in done.stderr


@pytest.mark.parametrize("flag, most, make", [
    ("--source", 1024, lambda n: ",".join(["127.0.0.1"] * n)), ("--streams", 10_000, str),
    ("--shard", 100_000, lambda n: f"0/{n}")])
def test_a_flag_at_a_limit_is_valid_and_one_past_it_is_not(flag, most, make):
    for count, status in (most, 0), (most + 1, 2):
        done = run_weft("load", "http://127.0.0.1:1", "--h2", "--dry-run", 1, flag, make(count),
                        preexec_fn=cap)
        assert done.returncode == status, done.stderr


def log_line(target="/", agent=""):
    return f'::1 - - [31/Jan/2030:12:00:00 +0000] "GET {target} HTTP/1.1" 200 2 "-" "{agent}"\n'


@pytest.mark.parametrize("most, make", [
    (64 << 10, lambda n: log_line("/last".ljust(n, "a"))),
    (256 << 10, lambda n: log_line("/last", "a" * (n + 1 - len(log_line("/last"))))),
    (999, lambda n: "nonsense\n" * n + log_line("/last"))], ids=["target", "line", "malformed"])
def test_a_log_at_a_limit_is_replayed_and_one_past_it_is_not(tmp_path, most, make):
    for count in most, most + 1:
        (tmp_path / "log").write_text(make(count))
        done = run_weft("load", "http://127.0.0.1:1", "--replay", tmp_path / "log", "--dry-run", 1,
                        preexec_fn=cap)
        assert done.returncode == (0 if count == most else 2), done.stderr
        assert ("/last" in done.stdout) == (count == most)


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(check, cause):
    done = check(PAST_A_LIMIT[cause]())
    assert done.returncode == 2 and cause in done.stderr
    assert done.stderr.count("\n") <= 1001


@pytest.mark.parametrize("kind", WITHIN_THE_LIMITS)
def test_a_large_file_is_valid(check, kind):
    done = check(WITHIN_THE_LIMITS[kind]())
    assert done.returncode == 0, done.stderr


def test_a_huge_data_file_is_refused_unread(check, tmp_path):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(2 << 30)
    said = check(TARGET + "data: {u: huge}\nops: {a: /}").stderr
    assert "huge" in said and "larger than 1024 MiB" in said


def test_deep_json_in_data_is_refused(check, tmp_path):
    (tmp_path / "rows").write_text('{"a": ' + "[" * 1000000)
    assert "unexpected end of data" in check(ONE_OP + "data: {u: rows}").stderr


@pytest.mark.parametrize("size, cause", [(1 << 30, "larger than 256 MiB"), (9999, "parsing depth")])
def test_a_result_past_a_limit_is_refused(tmp_path, size, cause):
    with open(tmp_path / "result", "w") as file:
        file.write("[" * 9999)
        file.truncate(size)
    done = run_weft("report", tmp_path / "result", preexec_fn=cap)
    assert done.returncode == 2 and cause in done.stderr
