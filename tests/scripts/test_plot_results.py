import json
from pathlib import Path

import page_figures
import plot_results
import pytest
import study_figures

RECORDED = Path(__file__).parents[2] / "results" / "h100"


def test_a_mark_stands_at_its_speedup_over_the_graph_and_unverified_rows_have_none(tmp_path):
    table = tmp_path / "mixes.csv"
    table.write_bytes(
        b"\xef\xbb\xbfmix,strategy,cache,device,status,timing,gpu_us,verified\r\n"
        b"a,graph,warm,G,ok,gated,10,true\r\n"
        b"a,fat,warm,G,ok,gated,20,TRUE\r\na,auto,warm,G,wrong,,,false\r\n"
        b"b,graph,warm,G,ok,gated,8,true\r\n"
        b"b,fat,warm,G,ok,ungated,1,true\r\nb,fat,cold,G,ok,gated,3,true\r\n"
        b"b,auto,warm,G,ok,gated,3,false\r\n"
    )
    axes = plot_results.speedups(plot_results.read_rows(table, 7)).axes[0]
    assert axes.get_legend_handles_labels()[1] == ["fat"]
    assert list(axes.lines[0].get_xdata()) == pytest.approx([0.5, 8])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b†"]
    with pytest.raises(ValueError, match="the 5 whole rows"):
        plot_results.read_rows(table, 5)


def test_the_recorded_run_gives_every_figure(tmp_path):
    assert plot_results.main([str(RECORDED), str(tmp_path)]) == 0
    names = sorted([*(path.name for path in tmp_path.iterdir()), *page_figures.FIGURES])
    assert names == sorted(path.name for path in (RECORDED.parents[1] / "docs/figures").iterdir())
    assert {f"{study}.png" for study in study_figures.STUDIES} < set(names)


@pytest.mark.parametrize("study", study_figures.STUDIES)
def test_a_study_that_was_run_in_part_is_drawn(study):
    counts = json.loads((RECORDED / "context.json").read_bytes())["table_rows"]
    rows = plot_results.read_rows(RECORDED / f"{study}.csv", counts[study])
    last = [
        row for row in rows if (row["mix"], row["params"]) == (rows[-1]["mix"], rows[-1]["params"])
    ]
    assert any(axes.has_data() for axes in study_figures.STUDIES[study](last).axes)


def test_a_skipped_study_costs_only_its_own_figure(tmp_path, capsys):
    for name in ("multi_gpu", "copy_order"):
        text = (RECORDED / f"{name}.csv").read_text()
        (tmp_path / f"{name}.csv").write_text(
            text.replace(",ok,", ",skipped,") if name == "multi_gpu" else text
        )
    (tmp_path / "context.json").write_text('{"table_rows": {"multi_gpu": 6, "copy_order": 24}}')
    assert plot_results.main([str(tmp_path), str(tmp_path / "out")]) == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["copy_order.png"]
    assert "multi_gpu is left out" in capsys.readouterr().err


def test_bad_input_exits_with_two_and_writes_nothing(tmp_path, capsys):
    assert plot_results.main([str(tmp_path), str(tmp_path)]) == 2
    assert "context.json" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
