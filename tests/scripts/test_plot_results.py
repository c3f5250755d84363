from pathlib import Path

import plot_results
import pytest

RECORDED = Path(__file__).parents[2] / "results" / "h100"


def test_gaps_and_runs_become_starts_and_lengths():
    assert list(plot_results.stretches_us([0, 2000, 3000, 500])) == [(0, 2), (5, 0.5)]


def test_a_bar_ends_at_its_speedup_and_unverified_rows_have_none(tmp_path):
    table = tmp_path / "mixes.csv"
    table.write_bytes(
        b"\xef\xbb\xbfmix,strategy,cache,device,status,timing,speedup\r\n"
        b"a,graph,warm,G,wrong,,\r\na,fat,warm,G,ok,gated,0.5\r\n"
        b"b,fat,warm,G,ok,ungated,8\r\nb,fat,cold,G,ok,gated,3\r\n"
    )
    axes = plot_results.speedups(plot_results.read_rows(table, 4)).axes[0]
    assert [bar.get_y() + bar.get_height() for bar in axes.patches] == pytest.approx([0.5, 8])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b*"]
    with pytest.raises(ValueError, match="the 5 whole rows"):
        plot_results.read_rows(table, 5)


def test_the_recorded_run_gives_every_figure(tmp_path):
    assert plot_results.main([str(RECORDED), str(tmp_path)]) == 0
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["speedups.png", "sweeps.png", "timeline.png", "two_spins.png"]


def test_bad_input_exits_with_two_and_writes_nothing(tmp_path, capsys):
    assert plot_results.main([str(RECORDED), str(tmp_path), "--mix", "nosuch"]) == 2
    assert "no verified row for nosuch/serial" in capsys.readouterr().err
    assert plot_results.main([str(tmp_path), str(tmp_path)]) == 2
    assert "context.json" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
