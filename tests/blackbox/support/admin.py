"""A server whose admin port has a token."""

import json
from pathlib import Path

from support.ports import free_port
from support.weft import Launcher, Weft

TOKEN = "open-sesame"


def serve_with_token(launch: Launcher, directory: Path) -> Weft:
    """Its one route is the origin `rest`."""
    (token := directory / "token").write_text(f"{TOKEN}\n")
    port, admin_port = free_port(), free_port()
    (config := directory / "weft.yaml").write_text(json.dumps({
        "workers": 1,
        "admin": {"address": f"127.0.0.1:{admin_port}", "token_file": str(token)},
        "listeners": [f"127.0.0.1:{port}"],
        "routes": [{"name": "rest", "origin": {}}],
    }))
    return launch.start("serve", config, ports=[port], admin_port=admin_port)
