"""Each recipe is taken from its page, and does what the page says."""

import re
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from support.access import basic
from support.codings import decoded
from support.file_roots import fill
from support.http1 import CHUNKED, chunk, request, response
from support.manual import page, words_of
from support.ports import free_port
from support.reader import PASSWORD, USER, folder_fixture, reader_fixture  # noqa: F401
from support.tools import find_tool
from support.upstream import replies
from support.waiting import eventually

RECIPES = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", page("guides/recipes.md"), re.M | re.S))
TEXT = b"long enough to be compressed\n" * 100
GZIP = "Accept-Encoding: gzip"


def name_of_test(title):
    return "test_" + re.sub(r"\W", "_", title.lower())


@pytest.fixture
def recipe(request):
    """The section that the test is named after."""
    return next(text for title, text in RECIPES.items() if name_of_test(title) == request.node.name)


@pytest.fixture
def serve(recipe, reader):
    config = yaml.load(re.search(r"```yaml\n(.*?)```", recipe, re.S)[1], yaml.BaseLoader)
    return lambda **servers: reader.serve(config, **servers)


def get(weft, target, *fields):
    return weft.ask(request(f"GET {target}", *fields))


def assert_compressed(answer):
    assert (answer.get("Content-Encoding"), decoded(answer)) == ("gzip", TEXT)


def test_every_recipe_has_a_test():
    assert RECIPES and [title for title in RECIPES if name_of_test(title) not in globals()] == []


def test_an_app_with_its_assets(serve, folder, upstream):
    fill(folder, {"public/assets/app.css": TEXT, "public/robots.txt": b"robots",
                  "maintenance.html": b"back soon"})
    app = upstream(replies(response(body="from the app")))
    weft = serve(app=app.address)
    assert_compressed(asset := get(weft, "/assets/app.css", GZIP))
    assert asset.get("Cache-Control") == "max-age=3600"
    assert get(weft, "/assets/gone.css").status == 404
    assert get(weft, "/robots.txt").body == b"robots"

    with weft.connect() as slow:
        slow.send(request("POST /upload", "Content-Length: 2") + b"a")
        assert get(weft, "/orders").body == b"from the app"
        assert [each.target for each in app.requests] == ["/orders"]
        assert slow.ask(b"b").body == b"from the app"

    app.close()
    down = get(weft, "/orders")
    assert (down.status, down.body) == (502, b"back soon")


def test_a_single_page_app(serve, folder, upstream):
    fill(folder / "dist", {"index.html": b"the page", "assets/app.js": TEXT})
    weft = serve(api=upstream(replies(response(404, body="no such order"))).address)
    for path in "/", "/orders/7":
        answer = get(weft, path)
        assert (answer.status, answer.body) == (200, b"the page")
    assert_compressed(get(weft, "/assets/app.js", GZIP))
    assert get(weft, "/assets/gone.js").status == 404
    assert get(weft, "/api/orders/7").body == b"no such order"


def test_a_sub_path(serve, recipe, folder):
    address, password = f"127.0.0.1:{free_port()}", basic(USER, PASSWORD)
    weft = serve(prometheus=address)
    command = re.search(r"`(prometheus .*)`", recipe)[1].replace("http://127.0.0.1:8080", weft.url)
    program, *flags = words_of(command)
    (folder / "prometheus.yml").write_text("{}")
    with subprocess.Popen([find_tool(program), *flags, f"--web.listen-address={address}",
                           "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                           "--log.level=warn"]) as process:
        try:
            eventually(lambda: get(weft, "/prometheus/-/ready", password).status == 200)
            query = "/prometheus/api/v1/query?query=6*7"
            assert get(weft, query).status == 401
            assert b'"42"' in get(weft, query, password).body
            assert re.match(r"/prometheus/(?!prometheus)\w",
                            get(weft, "/prometheus/", password).get("Location"))
        finally:
            process.kill()


def test_server_sent_events(serve, upstream):
    app = upstream()
    client = serve(app=app.address).connect()
    client.send(request("GET /", GZIP))
    server = app.accept()
    server.read_head()
    server.send(response(200, "Content-Type: text/html", "Connection: close", body=TEXT))
    assert_compressed(client.read())

    client.send(request("GET /events", GZIP))
    server = app.accept()
    server.read_head()
    server.send(response(200, "Content-Type: text/event-stream", CHUNKED, body=None))
    events = client.pieces(client.read_head())
    for event in b"data: 1\n\n", b"data: 2\n\n":
        server.send(chunk(event))
        assert next(events) == event


def test_php(serve, folder):
    script = b"<?php echo 6 * 7;"
    fill(folder / "var/www/blog", {"feed.php": script, "vendor/tool.php": script,
                                   "uploads/a.php": script, "uploads/a.txt": TEXT,
                                   "backup/blog.sql": b"passwords"})
    weft = serve()
    assert get(weft, "/feed.php").body == b"42"
    assert get(weft, "/posts/7?page=2").body == b"ran for /posts/7?page=2"
    assert_compressed(get(weft, "/uploads/a.txt", GZIP))
    for path in "/vendor/tool.php", "/uploads/a.php", "/backup/blog.sql":
        assert get(weft, path).status == 404, path


def oauth2_proxy(connection, asked):
    """With an identity provider that signs ada in at once."""
    url = urlsplit(asked.target)
    if url.path == "/oauth2/start":
        connection.send(response(302, "Set-Cookie: _oauth2_proxy=ada",
                                 f"Location: {parse_qs(url.query)['rd'][0]}"))
    elif (url.path, asked.get("Cookie")) == ("/oauth2/auth", "_oauth2_proxy=ada"):
        connection.send(response(202, "X-Auth-Request-User: ada"))
    else:
        connection.send(response(401))


def test_single_sign_on(serve, upstream):
    app, sso = upstream(replies()), upstream(oauth2_proxy)
    weft = serve(app=app.address, sso=sso.address)
    wanted, forged = "/orders?page=2&by=date", "X-Auth-Request-User: root"
    refused = get(weft, wanted, forged)
    assert (refused.status, app.requests) == (302, [])

    signed_in = get(weft, refused.get("Location"))
    assert signed_in.get("Location") == wanted
    cookie = f"Cookie: {signed_in.get('Set-Cookie')}"
    assert get(weft, wanted, cookie, forged).status == 200
    assert [each.get("X-Auth-Request-User") for each in app.requests] == ["ada"]

    sso.close()
    assert get(weft, wanted, cookie).status == 503


def test_micro_caching(serve, upstream):
    def renders(connection, asked):
        connection.send(response(200, "Content-Type: text/html", body=asked.get("Cookie") or TEXT))
    app = upstream(renders)
    weft = serve(app=app.address)
    eventually(lambda: "; hit" in get(weft, "/", GZIP).get("Cache-Status"))
    assert get(weft, "/", "Cookie: session=ada").body == b"session=ada"

    app.close()
    eventually(lambda: get(weft, "/", GZIP)
               and weft.metrics().total("weft_cache_requests_total", outcome="stale"))
    assert_compressed(get(weft, "/", GZIP))
