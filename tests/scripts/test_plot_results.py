import json
from pathlib import Path

import plot_results
import pytest
import study_figures
from matplotlib.figure import Figure

RECORDED = Path(__file__).parents[2] / "results" / "h100"


def test_gaps_and_runs_become_starts_and_lengths():
    assert list(plot_results.stretches_us([0, 2000, 3000, 500])) == [(0, 2), (5, 0.5)]


def test_a_mark_stands_at_its_speedup_over_the_graph_and_unverified_rows_have_none(tmp_path):
    table = tmp_path / "mixes.csv"
    table.write_bytes(
        b"\xef\xbb\xbfmix,strategy,cache,device,status,timing,gpu_us\r\n"
        b"a,graph,warm,G,ok,gated,10\r\na,fat,warm,G,ok,gated,20\r\na,auto,warm,G,wrong,,\r\n"
        b"b,graph,warm,G,ok,gated,8\r\nb,fat,warm,G,ok,ungated,1\r\nb,fat,cold,G,ok,gated,3\r\n"
    )
    axes = plot_results.speedups(plot_results.read_rows(table, 6)).axes[0]
    assert axes.get_legend_handles_labels()[1] == ["fat"]
    assert list(axes.lines[0].get_xdata()) == pytest.approx([0.5, 8])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b*"]
    with pytest.raises(ValueError, match="the 5 whole rows"):
        plot_results.read_rows(table, 5)


def test_the_recorded_run_gives_every_figure(tmp_path):
    assert plot_results.main([str(RECORDED), str(tmp_path)]) == 0
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == sorted(path.name for path in (RECORDED.parents[1] / "docs/figures").iterdir())
    assert {f"{study}.png" for study in study_figures.STUDIES} < set(names)


@pytest.mark.parametrize("study", study_figures.STUDIES)
def test_a_study_that_was_run_in_part_is_drawn(study):
    counts = json.loads((RECORDED / "context.json").read_bytes())["table_rows"]
    rows = plot_results.read_rows(RECORDED / f"{study}.csv", counts[study])
    for row in (rows[0], rows[-1]):
        assert study_figures.STUDIES[study]([row]).axes


def test_a_copy_is_drawn_waiting_and_then_running_on_its_stream(tmp_path):
    columns = ["end_ns", "start_ns", "ready_ns", "lane", "activity"]
    steps = [[9000, 5000, 2000, 1, "upload"], [99000, 98000, 98000, 0, "kernel"]]
    (tmp_path / "t.json").write_text(json.dumps({"columns": columns, "steps": steps}))
    axes = Figure().subplots()
    study_figures.draw_steps(axes, tmp_path / "t.json", until_us=50)
    boxes = [tuple(bar.get_paths()[0].get_extents().bounds) for bar in axes.collections]
    assert boxes == [pytest.approx((2, 0.6, 3, 0.8)), pytest.approx((5, 0.6, 4, 0.8))]


def test_bad_input_exits_with_two_and_writes_nothing(tmp_path, capsys):
    assert plot_results.main([str(RECORDED), str(tmp_path), "--mix", "nosuch"]) == 2
    assert "no verified row for nosuch/graph" in capsys.readouterr().err
    assert plot_results.main([str(tmp_path), str(tmp_path)]) == 2
    assert "context.json" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
