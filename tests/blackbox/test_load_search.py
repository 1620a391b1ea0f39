"""What a result of --find-max covers."""

import json

import pytest

from support.weft import run_weft


@pytest.mark.parametrize("earlier", ["", "{name: first, cycles: 7}, "], ids=["alone", "second"])
def test_the_series_covers_the_same_ops_as_the_totals(launch, tmp_path, earlier):
    (file := tmp_path / "workload.yaml").write_text(
        f"ops: {{get: /}}\nphases: [{earlier}{{name: main, duration: 20ms, concurrency: 4}}]")
    done = run_weft("load", launch.command("origin").url, "-f", file, "--find-max",
                    "--threshold", "main.ops < 20", "--json", "-")
    result = json.loads(done.stdout)
    assert len(result["search"]["trials"]) > 1
    assert sum(point["ok"] for point in result["series"]["points"]) == result["ops"]["ok"] > 0
    assert result["start_s"] == result["phases"][0]["start_s"] == 0
