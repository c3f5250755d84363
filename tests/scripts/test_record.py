import json
import shutil
from pathlib import Path

import pytest
import record

RECORDED = Path(__file__).parents[2] / "results/h100"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def context_of(folder):
    return json.loads((folder / "context.json").read_bytes())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RECORDED, tmp_path / "my results")


@pytest.fixture
def run(machine):
    """What the mock of fatkernel-bench writes: the table `frames`, from the commit `new`."""
    run = machine.root / "run"
    (run / "plans").mkdir(parents=True)
    context = context_of(RECORDED) | {"commit": "new", "date": "today", "traces": []}
    context |= {"table_rows": {"frames": 1}, "table_digests": {"frames": "d"}, "plans": ["plans/p"]}
    context.pop("table_stamps", None)
    (run / "context.json").write_text(json.dumps(context))
    (run / "frames.csv").write_text("mix\nrobot\n")
    (run / "plans/p").write_text("a plan")
    (run / "findings.json").write_text('{"format_version": 1, "rows": [{"table": "frames"}]}')
    machine.add_logged(
        "fatkernel-bench",
        f'[ $# = 1 ] && echo trio/fat study/frames/fat || cp -r "{run}" "${{*: -1}}"\n'
        '[ $# = 1 ] || exit "${CODE:-0}"',
    )
    machine.add("graphs-bench", 'printf "program,device\\nchain,%s\\n" "$GPU"')
    return run


@pytest.fixture
def recording(machine, run, folder):
    return lambda *tables: record.main(["--programs", str(machine.root), str(folder), *tables])


def test_one_table_is_replaced_and_stamped_and_the_rest_stay(recording, machine, folder):
    assert recording("frames") == 0
    assert "--benchmark_filter=^study/frames/ " in machine.calls()[-1]
    before, after = contents(RECORDED), contents(folder)
    changed = {name for name in after if after[name] != before.get(name)}
    assert changed == {"frames.csv", "context.json", "findings.json"}
    assert (folder / "plans/p").read_text() == "a plan"

    expected = context_of(RECORDED)
    expected.setdefault("table_stamps", {})["frames"] = {"commit": "new", "date": "today"}
    expected["table_rows"]["frames"], expected["table_digests"]["frames"] = 1, "d"
    expected["plans"].append("plans/p")
    assert context_of(folder) == expected


def test_only_that_tables_findings_are_replaced(recording, folder):
    stale = '[\n{"mix":"old","table":"frames"},\n'
    findings = folder / "findings.json"
    others = [line for line in findings.read_text().splitlines() if '"table":"frames"' not in line]
    findings.write_text(findings.read_text().replace("[\n", stale, 1))
    assert recording("frames") == 0
    lines = findings.read_text().splitlines()
    lines.remove('{"table":"frames"},')
    assert lines == others


def test_a_new_folder_takes_the_runs_context(recording, folder):
    shutil.rmtree(folder)
    assert recording("frames") == 0
    assert context_of(folder)["commit"] == "new"
    assert json.loads((folder / "findings.json").read_text())["rows"] == [{"table": "frames"}]


def test_a_printed_table_is_written_as_it_is(recording, folder, monkeypatch):
    monkeypatch.setenv("GPU", gpu := context_of(RECORDED)["gpu"]["name"])
    assert recording("graphs") == 0
    assert (folder / "graphs.csv").read_text() == f"program,device\nchain,{gpu}\n"


@pytest.mark.parametrize(
    ("tables", "variables", "code", "words"),
    [
        (["frames"], {"CODE": "1"}, 1, "exited with 1"),
        (["graphs"], {"GPU": "another"}, 2, "not this another"),
        (["frames", "frame"], {}, 2, "no table frame; there are mixes, sweeps, frames, "),
    ],
)
def test_a_failure_changes_nothing(
    recording, folder, monkeypatch, capsys, tables, variables, code, words
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert recording(*tables) == code
    assert words in capsys.readouterr().err
    assert contents(folder) == contents(RECORDED)


def test_a_run_on_another_gpu_is_refused(recording, run, folder, capsys):
    (run / "context.json").write_text(json.dumps(context_of(run) | {"gpu": {"name": "another"}}))
    assert recording("frames") == 2
    assert "not this another" in capsys.readouterr().err
    assert contents(folder) == contents(RECORDED)
