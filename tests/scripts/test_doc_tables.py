from pathlib import Path

import doc_tables
import pytest
from recorded_results import figure, percent

MIXES = """\
mix,strategy,cache,timing,gpu_us,gpu_us_noise,verified
skew,graph,warm,ungated,2550.4,0.1,true
skew,graph,cold,gated,9000,0.1,true
skew,auto,warm,gated,13.64,0.1,true
"""
GRAPHS = """\
seed,changed,speedup,back_to_back_speedup,device,commit
1,true,8.000,2.000,Card,bbb
2,false,0.980,1.000,Card,bbb
3,true,0.500,4.000,Card,bbb
"""
PAGE = """\
# Title

<!-- table: mixes -->
| Mix | Is | graph | auto | graph ÷ auto |
|---|---|--:|--:|--:|
| `skew` | 63 of a \\| b | 2,550\\* | **13.6** | 187 |
<!-- end -->

It is fast (13.6<!-- cell: mixes, skew, auto --> µs).
"""
CSV = "results/h100/mixes.csv"


class Repository:
    def __init__(self, root, capsys):
        self.root, self.capsys = root, capsys
        self.write("README.md", PAGE)
        self.write(CSV, MIXES)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def read(self, name="README.md"):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def run(self, *arguments):
        code = doc_tables.main(["--root", str(self.root), *arguments])
        return code, "".join(self.capsys.readouterr())

    def rows_of(self, table, header):
        rule = "|---" * (header.count("|") - 1) + "|"
        self.write("README.md", f"<!-- table: {table} -->\n{header}\n{rule}\n<!-- end -->\n")
        code, said = self.run()
        assert code == 0, said
        return self.read().splitlines()[3:-1]


@pytest.fixture
def repo(tmp_path, capsys):
    return Repository(tmp_path, capsys)


def test_the_manual_agrees_with_the_recorded_results(capsys):
    assert "<!-- table: sm_use -->" in (Path(__file__).parents[2] / "README.md").read_text()
    assert doc_tables.main(["--check"]) == 0, "".join(capsys.readouterr())


def test_a_fresh_page_passes_and_stays_as_it_is(repo):
    assert repo.run("--check") == (0, "")
    assert repo.run() == (0, "")
    assert repo.read() == PAGE


def test_a_changed_result_fails_the_check_until_the_page_is_rewritten(repo):
    repo.edit(CSV, "13.64", "25.5")
    code, said = repo.run("--check")
    assert code == 1
    assert "README.md:3: table mixes: stale" in said
    assert "README.md:9: cell mixes, skew, auto: stale" in said
    assert repo.read() == PAGE
    assert repo.run()[0] == 0
    assert repo.read() == PAGE.replace("13.6", "25.5").replace("187", "100")
    assert repo.run() == (0, "")


@pytest.mark.parametrize("old, new", [("187", "188"), ("**13.6**", "13.6"), ("(13.6", "(12")])
def test_an_edited_figure_fails_the_check_and_is_restored(repo, old, new):
    repo.edit("README.md", old, new)
    assert repo.run("--check")[0] == 1
    repo.run()
    assert repo.read() == PAGE


def test_markers_in_code_are_left_alone(repo):
    text = "```\n<!-- table: none -->\n```\nWrite `1<!-- cell: a, b, c -->` or `<!-- end -->`.\n"
    repo.write("docs/how.md", text)
    assert repo.run() == (0, "")
    assert repo.read("docs/how.md") == text


def test_a_table_may_name_its_folder(repo):
    repo.write("results/h200/mixes.csv", MIXES.replace("13.64", "25.5"))
    repo.edit("README.md", "table: mixes", "table: h200/mixes")
    repo.run()
    assert "**25.5**" in repo.read()
    assert "(13.6<!--" in repo.read()


@pytest.mark.parametrize(
    "auto, graph, noise, ties",
    [
        (10, 10.5, 0, True),
        (10, 10.6, 0, False),
        (200, 202, 0, True),
        (200, 203, 0, False),
        (200, 204, 2, True),
        (200, 205, 2, False),
    ],
)
def test_ties_with_the_fastest_are_bold(repo, auto, graph, noise, ties):
    repo.edit(CSV, "ungated,2550.4,0.1", f"gated,{graph},{noise}")
    repo.edit(CSV, "13.64,0.1", f"{auto},{noise}")
    repo.run()
    assert f"**{auto}" in repo.read()
    assert (f"**{graph}**" in repo.read()) == ties


@pytest.mark.parametrize(
    "name, old, new, cause",
    [
        ("README.md", "table: mixes", "table: mices", "README.md:3: table mices: no such table"),
        ("README.md", "table: mixes", "table: b1/mixes", "no folder results/b1"),
        ("README.md", "<!-- end -->\n", "", "README.md:3: table mixes: <!-- end --> must follow"),
        ("README.md", "<!-- table:", "<!-- tabel:", "README.md:7: an end without"),
        ("README.md", "|---|---|--:|--:|--:|\n", "", "a header and its rule"),
        ("README.md", "--:", "---", "a right-aligned column"),
        ("README.md", " 187 |", "", "do not match the header"),
        ("README.md", "`skew`", "`zoo`", "mixes.csv: no row with mix zoo, strategy graph"),
        ("README.md", "graph ÷ auto", "Gain", "no column 'Gain'"),
        ("README.md", "(13.6<!--", "\n<!--", "README.md:10: cell mixes, skew, auto: write it as"),
        ("README.md", "skew, auto", "skew", "write it as"),
        ("README.md", "skew, auto", "skew, graph", "only one plain word"),
        ("README.md", "mixes, skew", "gains, skew", "no figures for the row 'skew'"),
        (CSV, "13.64,0.1,true", ",,false", "mixes.csv:4: its output is not verified"),
        (CSV, "13.64", "nan", "mixes.csv:4: gpu_us is not a number"),
        (CSV, "13.64", "", "mixes.csv:4: no value for gpu_us"),
        (CSV, "13.64,0.1,true", "13", "mixes.csv:4: its cells do not match"),
        (CSV, "cold", "warm", "mixes.csv:3: repeats"),
    ],
)
def test_an_error_names_the_place_and_the_cause(repo, name, old, new, cause):
    repo.edit(name, old, new)
    code, said = repo.run()
    assert code == 2
    assert cause in said


@pytest.mark.parametrize("obstacle", ["a bad page", "a failed write"])
def test_no_page_changes_unless_all_can(repo, obstacle):
    repo.edit(CSV, "13.64", "25.5")
    if obstacle == "a bad page":
        repo.write("docs/last.md", "<!-- end -->\n")
    else:
        repo.write("docs/last.md", PAGE)
        (repo.root / "docs" / "last.md.tmp").mkdir()
    assert repo.run()[0] == 2
    assert repo.read() == PAGE
    assert [path for path in repo.root.rglob("*.tmp") if path.is_file()] == []


def test_random_graphs_have_a_row_for_each_folder_with_the_file(repo):
    header = "| GPU | Graphs | Changed | Mean speed-up | At least 0.98× | Least | Back to back |"
    assert repo.rows_of("random_graphs", header) == []
    repo.write("results/h200/random_graphs.csv", GRAPHS)
    assert repo.rows_of("random_graphs", header) == ["| Card | 3 | 2 | 1.58× | 2 | 0.50× | 2.00× |"]


def test_a_graph_that_is_not_tuned_or_updated_has_empty_cells(repo):
    table = "results/h100/graphs.csv"
    repo.write(
        table,
        "program,named_us,tuned_us,update_us_per_node,plain_update_us_per_node\n"
        "solver,30,,,\n"
        "tokens,20,10,0.5,0.25\n",
    )
    repo.write(
        "README.md",
        "<!-- table: graphs -->\n"
        "| Program | named | tuned | update | cudaGraphExecUpdate |\n"
        "|---|--:|--:|--:|--:|\n"
        "| `solver` | 0 | 0 | 0 | 0 |\n"
        "| `tokens` | 0 | 0 | 0 | 0 |\n"
        "<!-- end -->\n",
    )
    assert repo.run()[0] == 0
    assert "| `solver` | 30.0 | | | |\n| `tokens` | 20.0 | 10.0 | 0.50 | 0.25 |" in repo.read()

    repo.write(table, "program,named_us,tuned_us\nsolver,30,\ntokens,20,10\n")
    assert repo.run()[0] == 0
    assert "| `tokens` | 20.0 | 10.0 | | |" in repo.read()

    repo.edit(table, "solver,30", "solver,")
    code, said = repo.run()
    assert code == 2
    assert "no value for named_us" in said


@pytest.mark.parametrize(
    "gated, other, slowest",
    [("", "", "50.0"), ("98", "", "98.0"), ("", "96", "96.0"), ("", "40", "50.0")],
)
def test_the_slowest_mode_is_quoted_whichever_modes_were_recorded(repo, gated, other, slowest):
    repo.write(CSV, f"mix,strategy,gpu_us,gated_us,other_gpu_us\ntrio,fat,50,{gated},{other}\n")
    repo.write("README.md", "0<!-- cell: modes, fat, Slowest -->\n")
    assert repo.run()[0] == 0
    assert repo.read().startswith(f"{slowest}<!--")


def test_figures_round_before_choosing_their_decimals():
    values = [0.039, 6.4, 9.996, 99.96, 3783.4]
    assert [figure(value) for value in values] == ["0.04", "6.40", "10.0", "100", "3,783"]
    assert [percent(-0.3), percent(-2.9), percent(2.24, "+.1f")] == ["0%", "−3%", "+2.2%"]
