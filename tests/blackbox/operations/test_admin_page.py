"""The admin port's live page, as Chromium shows it."""

import contextlib
import signal

import pytest

from support.admin import TOKEN, serve_with_token
from support.browser import DESKTOP, PHONE, borrowing, driving
from support.http1 import request, response
from support.lifecycle import config_file, editing, handing_over, reload
from support.ports import free_port
from support.waiting import eventually

UPGRADE = ("Connection: Upgrade", "Upgrade: websocket")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with driving(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    with borrowing(browser):
        yield browser


def watch(tab, weft, width=DESKTOP):
    """Opens the page, and waits until it has rates."""
    tab.open(f"http://127.0.0.1:{weft.admin_port}/", width)
    tab.await_text("#age", "of the last")


def await_row(tab, table, condition, poke=lambda: None):
    """`poke` keeps up the traffic, which would leave the page's window on a slow machine."""
    def probe():
        poke()
        return next(filter(condition, tab.rows(table)), None)
    return eventually(probe, f"a row of {table}")


def await_poll(tab):
    before = tab.run("stats.reply.clock_s")
    eventually(lambda: tab.run("stats.reply.clock_s") != before, "a poll")


def tile(tab, name):
    return dict(tab.each("#tiles > div", "[...node.children].map(part => part.innerText)"))[name]


def hang(weft, server, path, *fields):
    """The two ends of a request that has reached the server."""
    (client := weft.connect()).send(request(f"GET {path}", *fields))
    (far := server.accept()).read_head()
    return client, far


def finish(ends):
    client, far = ends
    far.send(response(200, "Connection: close"))
    assert client.read().status == 200


def button(path):
    return f"#requests button[aria-label$='{path}']"


def test_the_page_shows_traffic_as_text_and_cancels_a_request(launch, tab):
    dead = f"127.0.0.1:{free_port()}"
    weft = launch.serve({"upstreams": {"app": dead},
                         "routes": [{"name": "broken", "match": {"prefix": "/app"}, "proxy": "app"},
                                    {"name": "rest", "origin": {}}]})
    policy = weft.ask_admin("GET /").get("Content-Security-Policy")
    assert "default-src 'none'" in policy and "unsafe" not in policy
    (client := weft.connect()).send(request("GET /<i>slow</i>?delay=1m"))

    watch(tab, weft)
    tab.await_text("#requests", "/<i>slow</i>")
    assert "request: sleep" in tab.text("#requests")
    assert weft.ask(request("GET /app")).status == 502
    tab.await_text("#routes", "connection_refused")
    assert dead in tab.text("#servers")
    assert "%" in tab.text("#workers")
    tab.mouse(tab.centre("#requests button"), "Moved", "Pressed", "Released")
    assert client.read().proxy_error == "cancelled"
    tab.await_text("#toast", "Cancelled GET")


def test_the_page_asks_for_the_token(launch, tab, tmp_path):
    tab.open(f"http://127.0.0.1:{serve_with_token(launch, tmp_path).admin_port}/")
    tab.await_text("#state", "needs the token")
    for attempt, state in [("open", "wrong token"), (TOKEN, "live")]:
        assert tab.text("#routes") == ""
        tab.run(f"document.getElementById('token').value = '{attempt}';"
                "document.querySelector('#login button').click()")
        tab.await_text("#state", state)
    assert "rest" in tab.text("#routes")


def test_percentiles_are_within_a_fine_bucket_of_the_truth(launch, tab):
    weft = launch.serve({"routes": [{"name": "slow", "origin": {}}]})
    watch(tab, weft)
    weft.ask(request("GET /?delay=110ms"))
    row = await_row(tab, "#routes", lambda row: row["p50"] != "–")
    truth = weft.metrics().total("weft_request_duration_seconds_sum")
    for shown in (row["p50"], row["p99"]):
        number, unit = shown.split()
        assert float(number) * {"ms": 1e-3, "s": 1}[unit] == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("answer, is_5xx", [
    (response(503, "Connection: close"), True),
    (b"nonsense\r\n\r\n", True),
    (response(200, "Content-Length: 9", body=None), False)], ids=["relayed", "own", "cut"])
def test_a_5xx_or_an_error_counts_as_one_error(proxied, tab, answer, is_5xx):
    weft, server = proxied()
    watch(tab, weft)
    client, far = hang(weft, server, "/")
    far.send(answer)
    client.read_head()
    far.close()
    row = await_row(tab, "#routes", lambda row: row["Errors/s"] == row["Requests/s"] != "0")
    assert row["5xx/s"] == (row["Errors/s"] if is_5xx else "0")
    assert tile(tab, "Errors/s") != "0"


def test_a_server_is_up_only_on_evidence(launch, tab):
    dead, alive = f"127.0.0.1:{free_port()}", launch.command("origin").url
    health = {"path": "/", "interval": "100ms"}
    upstreams = {"dead": dead, "idle": dead, "used": alive,
                 "passing": {"servers": [alive], "health": health},
                 "sick": {"servers": [dead], "health": health}}
    weft = launch.serve({"upstreams": upstreams, "routes": [
        {"match": {"prefix": f"/{name}"}, "proxy": name} for name in upstreams]})
    assert weft.ask(request("GET /dead")).status == 502
    watch(tab, weft)
    await_row(tab, "#servers", lambda row: row["Health"] == "down")
    await_row(tab, "#servers", lambda row: row["Successes/s"] != "0",
              lambda: weft.ask(request("GET /used")))
    assert {row["Upstream"]: row["Health"] for row in tab.rows("#servers")} == {
        "dead": "failing", "idle": "unchecked", "used": "up", "passing": "up", "sick": "down"}


def test_a_server_is_drained_and_resumed_by_its_button(proxied, tab):
    weft, server = proxied()
    ends = hang(weft, server, "/")
    watch(tab, weft)
    tab.each("#servers button", "node.click()")
    await_row(tab, "#servers", lambda row: (row["Health"], row["In flight"]) == ("draining", "1"))
    finish(ends)
    await_row(tab, "#servers", lambda row: row["Health"] == "drained")
    tab.each("#servers button", "node.click()")
    weft.await_metric("weft_upstream_server_draining", 0)


def test_reloads_are_told_and_a_refusal_stays_until_one_succeeds(launch, tab):
    weft = launch.serve({"routes": [{"name": "old", "origin": {}}]})
    reload(weft, 422, routes=[{"<b>proxi": "app"}])
    watch(tab, weft)
    tab.await_text("#refusal", "Generation 1 keeps serving")
    assert "<b>proxi" in tab.text("#refusal") and "refused" in tab.text("#events")
    with editing(weft) as config:
        config["routes"] = [{"name": "new", "origin": {}}]
    weft.process.send_signal(signal.SIGHUP)
    tab.await_text("#events", "Reloaded: generation 2")
    assert tab.text("#refusal") == ""
    eventually(lambda: {row["Route"] for row in tab.rows("#routes")} == {"new", "unmatched"})


@contextlib.contextmanager
def paused(weft):
    weft.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        weft.process.send_signal(signal.SIGCONT)


def is_dimmed(tab):
    return float(tab.each("#view", "getComputedStyle(node).opacity")[0]) < 0.5


def test_figures_are_dimmed_while_weft_is_silent(launch, tab):
    watch(tab, weft := launch.command("origin"))
    with paused(weft):
        tab.await_text("#age", "Stale since")
        assert is_dimmed(tab) and tab.text("#state") == "no answer"
    tab.await_text("#state", "live")
    assert not is_dimmed(tab)


def test_a_restart_is_told_and_no_rate_spans_it(launch, tab):
    weft = launch.serve({"routes": [{"name": "all", "origin": {}}]})
    watch(tab, weft)
    weft.ask()
    await_row(tab, "#routes", lambda row: row["Requests/s"] != "0")

    # The page sleeps through the restart, so only the new process's figures can tell it.
    tab.call("Page.setWebLifecycleState", state="frozen")
    weft.stop()
    weft = launch.start("serve", config_file(weft), ports=weft.ports, admin_port=weft.admin_port)
    for _ in range(5):
        weft.ask()
    weft.await_metric("weft_requests_total", 5)
    tab.call("Page.setWebLifecycleState", state="active")

    tab.await_text("#events", "weft restarted")
    row = await_row(tab, "#routes", lambda row: row["Requests/s"] != "–")
    assert (row["Requests/s"], row["p50"]) == ("0", "–")


def test_the_page_follows_an_upgrade_while_the_old_process_drains(proxied, tab):
    weft, server = proxied()
    ends = hang(weft, server, "/old")
    watch(tab, weft)
    with handing_over(weft):
        tab.await_text("#events", "weft restarted")
        tab.await_text("#age", "of the last")
        assert tab.text("#state") == "live" and tab.rows("#requests") == []
        assert tab.text("#events").count("restarted") == 1
        finish(ends)


def test_rows_hold_still_under_the_pointer_and_a_slow_click_lands(proxied, tab):
    weft, server = proxied()
    first, second, third = [hang(weft, server, path) for path in ("/first", "/second", "/third")]
    watch(tab, weft)
    place = tab.centre(button("/second"))
    tab.mouse(place, "Moved", "Pressed")

    finish(first)
    reload(weft, 422, mistake=1)
    tab.await_text("#refusal", "mistake")
    tab.await_text(button("/first"), "Ended")
    assert tab.centre(button("/second")) == place
    tab.mouse(place, "Released")
    assert second[0].read().proxy_error == "cancelled"

    tab.mouse({"x": 1, "y": 1}, "Moved")
    eventually(lambda: len(tab.rows("#requests")) == 1)
    finish(third)


def test_a_click_on_a_row_that_has_just_moved_cancels_nothing(proxied, tab):
    weft, server = proxied()
    first, second = hang(weft, server, "/first"), hang(weft, server, "/second")
    watch(tab, weft)
    tab.run(f"""new MutationObserver(() => {{
        const aim = {tab.centre(button("/first"))};
        document.elementFromPoint(aim.x, aim.y).dispatchEvent(
            new MouseEvent("click", {{detail: 1, clientX: aim.x, clientY: aim.y}}));
    }}).observe(document.querySelector("#requests tbody"), {{childList: true}})""")
    finish(first)
    tab.await_text("#toast", "nothing was cancelled")
    finish(second)


def test_the_focus_stays_on_its_request(proxied, tab):
    weft, server = proxied()
    first, second = hang(weft, server, "/first"), hang(weft, server, "/second")
    watch(tab, weft)
    tab.each(button("/second"), "node.focus()")
    finish(first)
    tab.await_text(button("/first"), "Ended")
    await_poll(tab)
    tab.press_enter()
    assert second[0].read().proxy_error == "cancelled"


def test_websockets_and_streams_hide_no_hung_request(proxied, tab):
    weft, server = proxied()
    for fields, head in 55 * [(UPGRADE, response(101, *UPGRADE, body=None)),
                              ((), response(200, "Content-Length: 9", body=None))]:
        client, far = hang(weft, server, "/long", *fields)
        far.send(head)
        client.read_head()
    hang(weft, server, "/hung")
    watch(tab, weft)
    top = tab.rows("#requests")[0]
    assert top["Request"].endswith("/hung")
    assert top["Server"] == tab.rows("#tunnels")[0]["Server"] == server.address
    assert (tab.text("#requests-shown"), tab.text("#tunnels-shown")) == ("50 of 56", "50 of 55")
    server.close()


def test_among_many_upstreams_trouble_comes_first_and_the_filter_finds_the_rest(launch, tab):
    names, dead = [f"site{n}" for n in range(1200)], f"127.0.0.1:{free_port()}"
    weft = launch.serve({"upstreams": dict.fromkeys(names, dead), "routes": [
        {"name": name, "match": {"host": name}, "proxy": name} for name in names]})
    watch(tab, weft)
    await_row(tab, "#routes", lambda row: row["Route"] == "site1100",
              lambda: weft.ask(request(host="site1100")))
    assert tab.rows("#routes")[0]["Route"] == tab.rows("#servers")[0]["Upstream"] == "site1100"
    assert tab.text("#servers-shown") == "50 of 1,200"
    tab.each("#filter", "node.focus()")
    tab.call("Input.insertText", text="SITE777")
    assert [row["Upstream"] for row in tab.rows("#servers")] == ["site777"]


@pytest.mark.parametrize("width", [PHONE, 800, DESKTOP])
def test_long_names_wrap_no_number_and_widen_no_page(proxied, tab, width):
    weft, server = proxied(route={"name": "r" * 60, "deadline": "100s"})
    hang(weft, server, "/" + "x" * 500)
    watch(tab, weft, width)
    assert tab.most_lines("td.number, td.word, td.address, #tiles b") == 1
    assert not tab.scrolls_sideways()
    assert not any(tab.each("section, td.number, td.address",
                            "node.scrollWidth > node.clientWidth"))
    assert tab.centre("#requests button")["x"] < width
