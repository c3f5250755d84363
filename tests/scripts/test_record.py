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
    context |= {"table_rows": {"frames": 1}, "table_digests": {"frames": "d"}, "plans": []}
    context.pop("table_stamps", None)
    (run / "context.json").write_text(json.dumps(context))
    (run / "frames.csv").write_text("mix\nrobot\n")
    (run / "findings.json").write_text('{"format_version": 1, "rows": [{"table": "frames"}]}')
    machine.add_logged(
        "fatkernel-bench",
        '[ "$1" != --version ] || { echo "fatkernel-bench 0.1.0 (new)"; exit; }\n'
        f'[ $# = 1 ] && echo trio/fat study/frames/fat || cp -r "{run}" "${{*: -1}}"\n'
        '[ $# = 1 ] || exit "${CODE:-0}"',
    )
    machine.add("graphs-bench", 'printf "program,device\\nchain,%s\\n" "$GPU"')
    machine.add("planning-bench", 'printf "shape\\nswarm\\n"')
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

    expected = context_of(RECORDED)
    expected.setdefault("table_stamps", {})["frames"] = {"commit": "new", "date": "today"} | {
        key: expected[key] for key in ("toolkit", "driver_release")
    }
    expected["table_rows"]["frames"], expected["table_digests"]["frames"] = 1, "d"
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


def test_pytorchs_models_are_recorded_only_if_named(recording, machine, monkeypatch):
    recorded = []
    monkeypatch.setattr(record, "record_printed", lambda table, *_: recorded.append(table))
    monkeypatch.setattr(record, "record_benchmarks", lambda *_: None)
    monkeypatch.setattr(record, "SCRIPTS", machine.root)
    (machine.root / "own_kernels.py").touch()
    assert recording() == 0
    assert recorded == ["planning", "graphs", "random_graphs", "record"]
    assert recording("torch") == 0
    assert recorded[4:] == ["torch"]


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


def test_new_mixes_bring_their_context_and_files_and_the_rest_keep_their_commit(
    recording, run, folder
):
    old = context_of(folder)
    new = {"table_rows": {"mixes": 1}, "toolkit": "99.0", "plans": ["plans/p"]}
    (run / "context.json").write_text(json.dumps(context_of(run) | new))
    (run / "frames.csv").rename(run / "mixes.csv")
    (run / "plans/p").write_text("a plan")
    assert recording("mixes") == 0
    context = context_of(folder)
    assert (context["commit"], context["date"], context["toolkit"]) == ("new", "today", "99.0")
    for table in ("peers", "planning"):
        before = old.get("table_stamps", {}).get(table, old)
        assert context["table_stamps"][table]["commit"] == before["commit"]
    assert context["plans"] == ["plans/p"]
    assert (folder / "plans/p").read_text() == "a plan"
    assert context["traces"] == [name for name in old["traces"] if name.startswith("traces/ct_")]


def test_planning_is_stamped_with_the_builds_commit(recording, folder):
    assert recording("planning") == 0
    assert context_of(folder)["table_stamps"]["planning"]["commit"] == "new"


@pytest.mark.parametrize("name", ["frames.csv", "findings.json", "context.json", "UNFINISHED"])
@pytest.mark.parametrize("has_run", [False, True])
def test_a_file_that_no_whole_run_wrote_is_kept(recording, folder, name, has_run):
    if not has_run:
        shutil.rmtree(folder)
        folder.mkdir()
    (folder / name).write_text('{"mine": 1}')
    before = contents(folder)
    assert recording("frames") == 2
    assert contents(folder) == before


def test_pytorchs_rows_are_not_dropped_for_want_of_it(machine, run, folder, monkeypatch):
    (machine.root / "inductor_peer.py").write_text(f"raise SystemExit({record.NO_PYTORCH})")
    monkeypatch.setattr(record, "SCRIPTS", machine.root)
    with pytest.raises(record.InputError, match="need PyTorch"):
        record.record_benchmarks("peers", "", folder, machine.root)
    assert contents(folder) == contents(RECORDED)
