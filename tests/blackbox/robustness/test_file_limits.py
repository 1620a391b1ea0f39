"""Large files are read, and those past a limit are refused, under a cap on CPU time and memory."""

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
