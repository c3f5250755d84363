import csv
import json
import sys

import inductor_peer as peer
import pytest

HEADER = ",".join([*peer.COLUMNS, "added"])
REST = "," * (len(peer.COLUMNS) - 1)
TABLE = f"{HEADER}\nswarm3,auto{REST}1.5\nswarm12,auto{REST}2.5\n"
CONTEXT = json.dumps({"format_version": 1, "gpu": {"name": "G"}, "table_rows": {"peers": 2}})
RIGHT = {"status": "ok", "verified": "true", "gpu_us": "7.000"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "peers.csv").write_text(TABLE)
    (tmp_path / "context.json").write_text(CONTEXT)
    return tmp_path


@pytest.fixture
def run(folder, monkeypatch):
    def run_with(cells, *flags):
        monkeypatch.setattr(peer, "find_gpu", lambda: ("G", "2.11"))
        monkeypatch.setattr(peer, "measure", lambda *_: cells or pytest.fail("measured"))
        return peer.main([str(folder), *flags])

    return run_with


def rows_in(folder):
    return list(csv.DictReader((folder / "peers.csv").read_text().splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_quantiles_interpolate_between_ranks():
    assert peer.summarize([*range(100, 0, -1)]) == pytest.approx((50.5, 5.95, 95.05, 9.702))
    assert peer.summarize([3]) == (3, 3, 3, 0)


def test_a_failed_gate_discards_the_gated_samples():
    steady = peer.time_cells(lambda gated: peer.Sample(5, 9, 2))
    assert (steady["timing"], steady["samples"], steady["wall_us"]) == ("gated", "31", "9.000")
    times = iter([5] * 30 + [None])
    cells = peer.time_cells(lambda gated: peer.Sample(next(times) if gated else 8, 9, 2))
    assert (cells["timing"], cells["samples"], cells["gpu_us_p05"]) == ("ungated", "31", "8.000")


def test_rows_follow_their_mix_and_a_rerun_replaces_them(folder, run):
    assert run(RIGHT, "--mixes", "swarm48", "swarm3") == 0
    assert run({"status": "wrong"}, "--mixes", "swarm3") == 1
    rows = rows_in(folder)
    assert [(row["mix"], row["strategy"], row["gpu_us"], row["added"]) for row in rows] == [
        ("swarm3", "auto", "", "1.5"),
        ("swarm3", "inductor", "", ""),
        ("swarm12", "auto", "", "2.5"),
        ("swarm48", "inductor", "7.000", ""),
    ]
    assert (rows[3]["tasks"], rows[3]["plan"]) == ("48", "PyTorch 2.11, combo kernels, as a graph")
    assert json.loads((folder / "context.json").read_text())["table_rows"] == {"peers": 4}
    assert contents(folder).keys() == {"peers.csv", "context.json"}


def test_a_byte_order_mark_and_crlf_read_the_same(folder):
    plain = peer.read_results(folder)
    for name, data in contents(folder).items():
        (folder / name).write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    assert peer.read_results(folder) == plain


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("context.json", None, "No such file"),
        ("context.json", "{", "line 1"),
        ("context.json", "[]", "it lacks"),
        ("context.json", CONTEXT.replace("peers", "mixes"), "table_rows.peers"),
        ("context.json", CONTEXT.replace("1", "2"), "format_version is 2"),
        ("context.json", CONTEXT.replace("G", "H"), "from H, not this G"),
        ("peers.csv", None, "No such file"),
        ("peers.csv", "", "0 columns 'mix'"),
        ("peers.csv", TABLE.replace("added", "plan"), "2 columns 'plan'"),
        ("peers.csv", TABLE[:-10], "row 2 has"),
        ("peers.csv", TABLE + '"', "unexpected end"),
        ("peers.csv", HEADER, "0 rows, but context.json lists 2"),
    ],
)
def test_bad_files_are_refused_before_any_work(folder, run, capsys, name, text, cause):
    (folder / name).unlink()
    if text is not None:
        (folder / name).write_text(text)
    assert run(None) == 2
    message = capsys.readouterr().err
    assert f"{folder / name}: " in message and cause in message


def test_a_failed_write_or_compile_only_changes_nothing(folder, run):
    before = contents(folder)
    assert run(RIGHT, "--compile-only") == 0
    (folder / "context.json.tmp").mkdir()
    assert run(RIGHT) == 2
    assert contents(folder) == before


def test_an_unknown_mix_is_refused(run):
    with pytest.raises(SystemExit, match="2"):
        run(None, "--mixes", "trio")


def test_without_pytorch_it_exits_with_3(folder, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert peer.main([str(folder)]) == 3
    assert "PyTorch" in capsys.readouterr().err
