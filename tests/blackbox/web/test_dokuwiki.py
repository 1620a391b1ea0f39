"""Debian's DokuWiki on php-fpm."""

import hashlib
import re
import shutil

import pytest

from support.http1 import request
from support.php import php_fpm, unpacked
from support.tools import curl


def install(root):
    """Debian spreads the wiki over the system. This puts it in one folder, as its makers do."""
    package = unpacked("dokuwiki")
    links = shutil.ignore_patterns("tpl", "plugins", "preload.php", ".htaccess", "*.auth.php")
    shutil.copytree(package / "usr/share/dokuwiki", root, ignore=links)
    shutil.copytree(package / "etc/dokuwiki", root / "conf", ignore=links)
    for name in ("lib", "data"):
        shutil.copytree(package / "var/lib/dokuwiki" / name, root / name, dirs_exist_ok=True)
    for library in package.parent.glob("php-*/usr/share/php"):
        shutil.copytree(library, root / "vendor/debian", symlinks=True, dirs_exist_ok=True)
    for file in (root / "vendor/composer").glob("autoload_*.php"):
        file.write_text(file.read_text().replace("'/usr/share/php/", f"'{root}/vendor/debian/"))
    (root / "install.php").touch()  # Debian 13 leaves it out
    (root / "conf/local.php").write_text(
        f"<?php $conf['savedir'] = '{root}/data'; $conf['useacl'] = 1; $conf['dnslookups'] = 0;"
        " $conf['updatecheck'] = 0; $conf['userewrite'] = 2;")
    (root / "conf/acl.auth.php").write_text("* @ALL 1\n* @user 8\n")
    (root / "conf/users.auth.php").write_text(
        f"ann:{hashlib.md5(b'secret').hexdigest()}:Ann:ann@weft.test:user\n")


def hidden_fields(page):
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))


@pytest.mark.parametrize("prefix", ["", "/wiki"])
def test_log_in_edit_and_upload(launch, tmp_path, prefix):
    root, jar = tmp_path / "wiki", tmp_path / "cookies"
    install(root)
    with php_fpm(tmp_path) as address:
        weft = launch.serve({
            "upstreams": {"fpm": {"servers": address, "protocol": "fastcgi"}},
            "routes": [{
                **({"match": {"prefix": prefix}, "strip_prefix": True} if prefix else {}),
                "php": {"upstream": "fpm", "root": root, "front_controller": "off",
                        "hide": ["/data", "/conf", "/bin", "/inc", "/vendor", "/install.php"]}}]})

        def visit(path, *arguments, **form):
            for name, value in form.items():
                arguments += ("--form-string", f"{name}={value}")
            return curl("--fail", "--location", "-b", jar, "-c", jar, *arguments,
                        weft.url + prefix + path)

        assert f'href="{prefix}/lib/exe/css.php' in visit("/")
        assert "Logged in as" in visit("/doku.php/start", do="login", u="ann", p="secret")

        form = hidden_fields(visit("/doku.php/notes?do=edit"))
        page = visit("/doku.php/notes", **{**form, "do": "save", "wikitext": "**Woven** text"})
        assert "<strong>Woven</strong>" in page

        picture = (root / "lib/images/license/button/cc.png").read_bytes() + bytes(1 << 20)
        (tmp_path / "a.png").write_bytes(picture)
        visit("/lib/exe/mediamanager.php", "-F", f"upload=@{tmp_path}/a.png", sectok=form["sectok"])
        assert weft.ask(request(f"GET {prefix}/lib/exe/fetch.php/a.png")).body == picture

        assert weft.ask(request(f"GET {prefix}/lib/images/license/button/cc.png")).status == 200
        for path in ["data/pages/notes.txt", "data/media/a.png", "conf/users.auth.php",
                     "conf/mime.conf", "inc/init.php", "install.php"]:
            assert (root / path).exists()
            assert weft.ask(request(f"GET {prefix}/{path}")).status == 404, path
