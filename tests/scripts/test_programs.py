"""scripts/programs.py, on a list and a run that are made up."""

import pytest
from programs import main, read_list, row_of


def test_a_list_has_names_flags_and_commands_that_no_shell_expands(tmp_path):
    path = tmp_path / "list"
    path.write_text("\ufeff# Ours\n\nlud --steps 2 -- ./lud '$n 1'\r\n", encoding="utf-8")
    assert read_list(path) == {"lud": ["--steps", "2", "--", "./lud", "$n 1"]}


@pytest.mark.parametrize("line", ["b ./b", "b --", "a -- ./again", "b -- 'open"])
def test_a_bad_line_is_named_before_anything_runs(tmp_path, capsys, line):
    (tmp_path / "list").write_text(f"a -- ./a\n{line}\n")
    assert main([str(tmp_path / "list")]) == 2
    assert "list:2: " in capsys.readouterr().err


@pytest.mark.parametrize(("captured", "graph_us"), [("captured,ok,20,3,GPU\n", "20"), ("", "30")])
def test_a_row_has_wall_times_and_only_the_waits_between_tasks(tmp_path, captured, graph_us):
    (tmp_path / "context.json").write_text('{"commit": "abc"}')
    (tmp_path / "mixes.csv").write_text(
        "strategy,status,wall_us,tasks,device\noriginal,ok,30,3,GPU\n"
        f"{captured}partitioned,skipped,,3,GPU\nauto,ok,9.5,3,GPU\n"
    )
    tasks = '  - {host_wait: "a"}\n  - {}\n  - {host_wait: "b"}\n'
    row = row_of("p", f'recording:\n  stretch: "the \\"first\\""\ntasks:\n{tasks}', tmp_path)
    wanted = ["p", 'the "first"', "3", "1", "30", graph_us, "9.5", "auto", "GPU", "abc"]
    assert list(row.values()) == wanted
