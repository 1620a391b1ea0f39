"""What users install. The package is only unpacked, into a temporary folder: it is
scripts/test-package that installs it."""

import contextlib
import json
import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml

from support.ports import free_port
from support.tools import run_tool
from support.weft import ROOT, SANITIZED, WEFT, run_weft

TREE = Path(WEFT).parent

pytestmark = pytest.mark.skipif(SANITIZED or bool(os.environ.get("WEFT_IO")),
                                reason="only the plain release build is packaged")
needs_dpkg = pytest.mark.skipif(not shutil.which("dpkg"), reason="this system has no dpkg")


@contextlib.contextmanager
def public_folder():
    """Unlike pytest's own folders, one that another user can enter."""
    with tempfile.TemporaryDirectory(prefix="weft-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def unprivileged(binary):
    """Options for a process that runs `binary` outside the checkout, and not as root."""
    options = {"executable": binary, "cwd": "/"}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
    return options


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run_tool("env", "DEBFULLNAME=A Packager", "DEBEMAIL=packager@weft.test",
             "cpack", "--config", TREE / "CPackConfig.cmake", "-B", folder)
    [path] = folder.glob("weft_*.deb")
    return path


@pytest.fixture(scope="module")
def unpacked(package):
    with public_folder() as folder:
        run_tool("dpkg", "-x", package, folder)
        run_tool("dpkg", "-e", package, folder / "DEBIAN")
        yield folder


@pytest.fixture(scope="module")
def prefix():
    with public_folder() as folder:
        run_tool("cmake", "--install", TREE, "--prefix", folder)
        yield folder


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def assert_does_the_main_job(launch, binary):
    options = unprivileged(binary)
    origin = launch.command("origin", **options)
    proxy = launch.command("proxy", origin.url, **options)
    process = Path(f"/proc/{proxy.process.pid}")
    assert (process / "exe").samefile(binary)
    assert not re.search(r"^Uid:\s+0\s", (process / "status").read_text(), re.M)

    result = run_weft("load", proxy.url, "-n", 200, "-t", 1, "--json", "-", **options)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["ops"]["ok"] == 200
    proxy.await_metric("weft_requests_total", 200, code=200)
    origin.await_metric("weft_requests_total", 200, code=200)


def test_a_prefix_gets_the_binary_and_its_help(prefix):
    assert files_under(prefix) == {
        "bin/weft", "share/man/man1/weft.1.gz", "share/bash-completion/completions/weft",
        "share/zsh/site-functions/_weft", "share/fish/vendor_completions.d/weft.fish"}


def test_installed_to_a_prefix_it_does_the_main_job(launch, prefix):
    assert_does_the_main_job(launch, prefix / "bin/weft")


@needs_dpkg
def test_from_the_package_it_does_the_main_job(launch, unpacked):
    assert_does_the_main_job(launch, unpacked / "usr/bin/weft")


@needs_dpkg
def test_the_package_depends_on_every_library_that_it_links(package):
    depends = run_tool("dpkg-deb", "--field", package, "Depends")
    declared = {entry.split()[0] for entry in depends.split(",")}
    for library in re.findall(r"NEEDED.*\[(.+)\]", run_tool("readelf", "-d", WEFT)):
        owners = set(re.findall(r"^[^: ]+", run_tool("dpkg", "-S", f"*/{library}"), re.M))
        assert owners & declared, library


@needs_dpkg
def test_the_package_names_its_builder_and_carries_its_notices(package, unpacked):
    assert run_tool("dpkg-deb", "--field", package, "Maintainer") == (
        "A Packager <packager@weft.test>\n")
    notices = {path.name for path in unpacked.glob("usr/share/doc/weft/copyright*")}
    linked = run_tool("readelf", "-d", WEFT)
    libraries = ["llhttp", "yyjson", "ssl"]
    if "with HTTP/3" in run_tool(WEFT, "--version"):
        libraries += ["ngtcp2", "ngtcp2-crypto-ossl", "nghttp3"]
    included = [name for name in libraries if f"lib{name.replace('-', '_')}" not in linked]
    assert notices == {"copyright", *(f"copyright.{name}" for name in included)}


@needs_dpkg
def test_every_file_under_etc_survives_an_upgrade(unpacked):
    conffiles = (unpacked / "DEBIAN/conffiles").read_text().split()
    assert set(conffiles) == {f"/etc/{name}" for name in files_under(unpacked / "etc")}


@needs_dpkg
def test_the_default_configuration_serves_and_logs(launch, unpacked):
    port = free_port()
    weft = launch.start("serve", unpacked / "etc/weft/weft.yaml", "--admin", "off", ports=[port],
                        env={"WEFT_LISTEN": str(port), "WEFT_ACCESS_LOG": "stdout"},
                        **unprivileged(unpacked / "usr/bin/weft"))
    assert weft.ask().body.startswith(b"weft is running")
    weft.stop()
    assert '"welcome"' in weft.log


@needs_dpkg
@pytest.mark.parametrize("script, action, calls", [
    ("postinst", "configure", ["getent", "adduser"]), ("postinst", "abort-upgrade", []),
    ("prerm", "remove", []), ("postrm", "remove", []), ("postrm", "purge", ["rm", "rm"]),
])
def test_maintainer_scripts_need_no_systemd(unpacked, tmp_path, script, action, calls):
    """Each program that they can find only prints its name, so that nothing here is changed."""
    for name, status in ("getent", 2), ("adduser", 0), ("rm", 0), ("systemctl", 1):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {name} >>{tmp_path}/calls\nexit {status}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "calls").touch()
    run_tool("env", f"PATH={tmp_path}", f"DPKG_ROOT={tmp_path}", unpacked / "DEBIAN" / script,
             action)
    assert (tmp_path / "calls").read_text().split() == calls


@needs_dpkg
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this system has no systemd")
def test_systemd_finds_no_fault_in_the_units(unpacked, tmp_path):
    service = (unpacked / "lib/systemd/system/weft.service").read_text()
    (tmp_path / "weft.service").write_text(service.replace("=/usr/", f"={unpacked}/usr/"))
    shutil.copy(unpacked / "usr/share/doc/weft/examples/weft.socket", tmp_path)
    verify = 'systemd-analyze verify --man=no "$0/weft.service" "$0/weft.socket" 2>&1'
    assert "weft." not in run_tool("sh", "-c", verify, tmp_path)  # a bad key is only a warning


def test_a_restart_keeps_the_sockets_in_the_runtime_directory():
    unit = (ROOT / "scripts/packaging/weft.service").read_text().splitlines()
    assert {"RuntimeDirectory=weft", "RuntimeDirectoryPreserve=yes"} <= set(unit)


def test_the_unit_allows_what_files_need():
    unit = (ROOT / "scripts/packaging/weft.service").read_text()
    assert not re.search(r"^(RestrictSUIDSGID|DynamicUser)=", unit, re.M)  # they deny openat2


def test_a_pod_with_a_read_only_root_has_a_folder_for_buffers():
    _, deployment, _ = yaml.safe_load_all((ROOT / "scripts/deploy/deployment.yaml").read_text())
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert "/tmp" in [each["mountPath"] for each in container["volumeMounts"]
                      if not each.get("readOnly")]


def test_the_shipped_configurations_are_valid(tmp_path):
    config_map, *_ = yaml.safe_load_all((ROOT / "scripts/deploy/deployment.yaml").read_text())
    (tmp_path / "weft.yaml").write_text(config_map["data"]["weft.yaml"])
    for path in tmp_path / "weft.yaml", ROOT / "scripts/packaging/weft.yaml":
        result = run_weft("check", path)
        assert result.returncode == 0, result.stderr


def test_the_binary_is_hardened():
    elf = run_tool("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", WEFT)
    assert re.search(r"FLAGS_1.* PIE", elf)
    assert "GNU_RELRO" in elf and "BIND_NOW" in elf
    assert re.search(r"GNU_STACK.* RW +0x", elf)
    assert "__stack_chk_fail" in elf
    assert re.search(r"__\w+printf_chk", elf)


def test_the_man_page_renders_with_every_flag_and_example(prefix):
    source = run_tool("gzip", "-dc", prefix / "share/man/man1/weft.1.gz")
    assert run_tool("sh", "-c", "groff -man -ww -z -Tutf8 2>&1", stdin=source) == ""
    page = run_tool("groff", "-man", "-Tascii", "-P-cbou", "-rLL=300n", stdin=source)
    reference = run_weft("help", "commands").stdout
    for text in re.findall(r"--[a-z][a-z0-9-]*|^weft .*", reference, re.M):
        assert text in page


def test_the_table_for_nginx_users_names_only_keys_that_exist():
    known, section = set(), ""
    for heading, key in re.findall(r"^### `(.+)`|^\| `(\w+)`",
                                   run_weft("help", "configuration").stdout, re.M):
        section = f"{heading}." if heading else section
        known.add(section + key)
    guide = (ROOT / "docs/guides/deployment.md").read_text()
    table = guide.split("| nginx | weft |")[1].split("\n\n")[0]
    named = set(re.findall(r"`([^` ]+)`(?=[^|\n]*\|$)", table, re.M))
    assert named and named <= known, named - known
