import csv
import json

import own_kernels
import pytest

AUTO = {
    **dict.fromkeys(["cache", "status", "tasks", "launches", "verified", "plan"], "kept"),
    **{"mix": "m", "strategy": "auto", "device": "G", "gpu_us": "9", "tune_s": "1"},
}


def test_an_exported_row_has_the_self_tests_times_and_none_of_autos():
    printed = "All results agree.\nplan gpu_us 8.00 timing gated\nserial gpu_us 20.0 timing gated\n"
    row = own_kernels.exported_row(AUTO, printed)
    assert (row["strategy"], row["gpu_us"], row["speedup"]) == ("exported", "8.00", "2.500")
    assert "tune_s" not in row


@pytest.fixture
def record(tmp_path, monkeypatch):
    def measure(recorder, mixes):
        first = recorder.scratch / mixes[0]
        first.mkdir()
        (first / "context.json").write_text('{"commit": "abc", "date": "today"}')
        rows = [AUTO | {"mix": mix} for mix in mixes]
        rows[-1]["gated_us"] = "97.000"
        return rows

    def record_on(gpu):
        context = {"gpu": {"name": gpu}, "settings": {}, "table_rows": {"mixes": 1}}
        (tmp_path / "context.json").write_text(json.dumps(context))
        monkeypatch.setattr(own_kernels.Recorder, "measure", measure)
        return own_kernels.main([str(tmp_path)])

    return record_on


def test_the_table_joins_the_folder_with_its_own_commit(record, tmp_path):
    assert record("G") == 0
    rows = list(csv.DictReader((tmp_path / "own_kernels.csv").read_text().splitlines()))
    assert [rows[0]["gated_us"], rows[-1]["gated_us"]] == ["", "97.000"]
    assert [row["mix"] for row in rows] == own_kernels.MIXES
    context = json.loads((tmp_path / "context.json").read_text())
    assert context["table_rows"] == {"mixes": 1, "own_kernels": len(own_kernels.MIXES)}
    assert context["table_stamps"] == {"own_kernels": {"commit": "abc", "date": "today"}}


def test_a_folder_from_another_gpu_is_left_alone(record, tmp_path, capsys):
    assert record("other") == 2
    assert "from other, not this G" in capsys.readouterr().err
    assert not (tmp_path / "own_kernels.csv").exists()
