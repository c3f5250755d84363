"""What the page says."""

import json

import page_figures
import pytest
from folders import RECORDED, finding, read_table
from reading import number, open_every_fold, point_at, rows_of, scrolls_sideways, tooltip

HOSTILE = [
    "scale<float>",
    "</script><script>alert(1)</script>",
    "<!--<script>",
    "<img src=x onerror=alert(1)>",
    "__proto__",
    "constructor",
    "{{scripts}}{{data}}",
    "a, \"b\" 'c' &amp; ${d}",
    "x" * 100,
    "blur 2x, 3 us",
]


def sections(page):
    return page.locator("h2").all_text_contents()


def near(text):
    return pytest.approx(float(text), abs=0.0501)


def test_the_recorded_run_is_shown_whole_and_equals_its_files(visit, recorded):
    page = visit(recorded)
    context = json.loads((RECORDED / "context.json").read_bytes())
    assert sections(page) == ["Verdict", "Mixes", "Sweeps", "Studies", "Context"]
    said = f"Recorded on {context['gpu']['name']}, {context['date'][:10]}"
    assert page.locator("#recorded").inner_text().startswith(said)
    assert context["commit"] in page.locator("#context").inner_text()

    page.wait_for_function("() => !document.querySelector('.mix > details > summary:only-child')")
    mixes = read_table(RECORDED, "mixes")
    overview = rows_of(page.locator("#verdict table"))
    assert [row["Mix"] for row in overview] == list(dict.fromkeys(row["mix"] for row in mixes))
    for summary in overview:
        for cache, suffix in [("cold", " (cold)"), ("warm", "")]:
            own = [row for row in mixes if (row["mix"], row["cache"]) == (summary["Mix"], cache)]
            table = page.locator(f'[aria-label="Strategies of {summary["Mix"]}{suffix}"] table')
            for shown, stored in zip(rows_of(table), own, strict=True):
                assert shown["Strategy"].startswith(stored["strategy"])
                assert ("ungated" in shown["Strategy"]) == (stored["timing"] == "ungated")
                assert number(shown["GPU timeµs"]) == near(stored["gpu_us"])
                assert number(shown["Wall timeµs"]) == near(stored["wall_us"])
                assert number(shown["Floormodelled, µs"]) == near(stored["floor_us"])
                spread = [number(end) for end in shown["Spreadp05–p95, µs"].split("–")]
                assert spread == [near(stored["gpu_us_p05"]), near(stored["gpu_us_p95"])]
        best = min(own, key=lambda row: float(row["gpu_us"]))
        assert summary["Winner"].startswith(best["strategy"])
        assert number(summary["GPU timeµs"]) == near(best["gpu_us"])
        assert number(summary["Gainover serial"]) == near(best["speedup"])

    page.wait_for_function("() => !document.querySelector('.study > details > summary:only-child')")
    studies = {
        name: rows_of(page.locator(f'[aria-label="The study {name}"] table'))
        for name in context["table_rows"].keys() - {"mixes", "sweeps"}
    }
    assert all(len(rows) == context["table_rows"][name] for name, rows in studies.items())
    stored = [float(row["p99_us"]) for row in read_table(RECORDED, "frames")]
    assert [number(row["p99_us"]) for row in studies["frames"]] == stored


def test_rows_are_marked_in_words_and_only_verified_ones_have_times(visit, pair):
    page = visit(pair)
    assert page.locator(".headline").inner_text() == "fat wins at 11.00 µs on pair"
    assert "pair under graph" in page.locator("#verdict .alert").inner_text()
    rows = rows_of(page.locator(".mix table").first)
    assert [(row["Strategy"], row["GPU timeµs"]) for row in rows] == [
        ("serialungated", "44.00"),
        ("fat✓ wins", "11.00"),
        ("graph✕ wrong output", ""),
        ("partitionedskipped", ""),
    ]
    assert "graph: y[3] differs" in page.locator(".notes").inner_text()


def test_findings_have_their_basis_evidence_and_remedy(visit, pair):
    page = visit(pair)
    (summary,) = rows_of(page.locator("#verdict table"))
    assert summary["The winner is limited by"] == "A long tail measured +1"
    assert page.locator(".mix .finding:visible").all_text_contents() == [
        "A long tail measuredOne block runs 8 µs alone.Remedy: Split it.",
        "Registers modelledTwo blocks fit.",
    ]
    page.get_by_role("button", name="Open all").click()
    assert page.locator(".finding.neutral:visible").all_text_contents() == ["Unclear"]
    page.get_by_role("button", name="Close all").click()
    assert page.locator(".mix .finding:visible").count() == 0


def test_a_plan_has_its_reasons_steps_and_candidates(visit, write_report, folder):
    row = folder.add_row("pair", "auto", 9, explanation="Fused a, b. | Left out c: registers.")
    steps = [{"tasks": list(range(20)), "urgent": True}, {"tasks": [20], "lane": 1, "after": [0]}]
    candidates = [
        {"summary": "slow", "modelled_us": 30, "raced_us": None, "samples": 0},
        {"summary": "quick", "modelled_us": 8, "raced_us": 9.25, "samples": 41},
    ]
    folder.add_plan(row, steps, candidates)
    page = visit(write_report(folder.write()))
    assert page.locator(".plan li").all_inner_texts() == ["Fused a, b.", "Left out c: registers."]
    steps, candidates = (rows_of(table) for table in page.locator(".plan table").all())
    assert [(step["Runs"], step["Stream"], step["Settings"]) for step in steps] == [
        ("20 tasks as one", "0", "high priority"),
        ("1 task alone", "1", "after step 0"),
    ]
    assert [(one["Modelledµs"], one["Racedmeasured, µs"]) for one in candidates] == [
        ("8.00", "9.25"),
        ("30.00", "not raced"),
    ]
    assert "stored no traces" in page.locator(".mix").inner_text()


def test_a_sweep_of_two_parameters_has_a_chart_for_each_value_of_the_first(
    visit, write_report, folder
):
    for views in (2, 4):
        for size in (100, 1, 10):
            point = f"views={views} n={size}"
            folder.add_row("mine", "serial", 10 * size, "sweeps", params=point)
            folder.add_row("mine", "fat", 50, "sweeps", params=point)
    folder.add_row("lone", "fat", 1, "sweeps", params="n=-3", status="skipped")
    page = visit(write_report(folder.write()))
    assert sections(page) == ["Verdict", "Sweeps", "Context"]
    assert "mine views=2: the winner changes" in page.locator("#verdict").inner_text()
    assert page.locator("#sweeps h3").all_inner_texts() == ["mine views=2", "mine views=4", "lone"]
    chart = page.locator(".chart").first
    boxes = [shape.bounding_box() for shape in chart.locator("g").first.locator(".shape").all()]
    for side, sign in [("x", 1), ("y", -1)]:  # On log scales, serial rises in a straight line.
        first, second = (sign * (boxes[i + 1][side] - boxes[i][side]) for i in (0, 1))
        assert 0 < first == pytest.approx(second, abs=0.1)
    page.get_by_label("Show").select_option("Wall time, µs")
    chart.locator(".band").last.hover()
    assert tooltip(page) == "mine views=2 n=100\nserial: 1,005.0 µs\nfat: 55.00 µs"
    page.get_by_text("6 points, as a table").click()
    assert len(rows_of(page.locator('[aria-label="Sweep of mine"] table'))) == 12


def test_a_study_shows_its_own_columns_of_text_and_numbers(visit, write_report, folder):
    folder.add_row("a", "streams", 5, "causes", found="tail", gain=1.5, note="as expected")
    page = visit(write_report(folder.write()))
    assert sections(page) == ["Verdict", "Studies", "Context"]
    (row,) = rows_of(page.locator(".study table"))
    assert (row["found"], row["gain"]) == ("tail", "1.500")
    assert "floor" not in page.locator(".study").inner_text().lower()


def test_a_figure_says_if_it_is_derived_or_of_another_run(visit, write_report, folder):
    folder.add_row("a", "streams", 5, "overlap", hidden_pct=80, copies_us=3)
    for mix, cold_us in [("same", 7), ("other", 30)]:
        folder.add_row(mix, "fat", 5, sm_idle_pct=9, sm_imbalance_pct=8, tail_us=1)
        folder.add_row(mix, "fat", cold_us, cache="cold")
        folder.add_row(mix, "graph", 20, cache="cold")
    page = visit(write_report(folder.write()))
    assert {"hidden_pctderived", "copies_us"} < rows_of(page.locator(".study table"))[0].keys()
    overview = rows_of(page.locator("#verdict table"))
    assert [row["Cold cachebest, µs"] for row in overview] == ["7.00", "20.00graph"]
    page.locator("#mix-0 .opener").first.click()
    assert page.locator("#mix-0 dt").all_inner_texts()[-2:] == [
        "SM imbalance, traced run",
        "Tail, traced run",
    ]


def test_a_study_lists_its_notes_below_and_labels_its_floor(visit, write_report, folder):
    for mix, size, strategy, note in [
        ("a", 1, "x", "common"),
        ("a", 2, "x", "common"),
        ("b", 1, "x", "common"),
        ("b", 2, "x", "rare"),
        ("b", 2, "y", ""),
    ]:
        folder.add_row(mix, strategy, 5, "traps", params=f"n={size}", note=note, floor_us=3)
    study = visit(write_report(folder.write())).locator(".study")
    notes = study.locator(".notes li").all_inner_texts()
    assert notes == ["a and b n=1: common", "b n=2 under x: rare"]
    assert study.locator("th.bar small").inner_text() == "dashed: floor"
    assert rows_of(study.locator("table"))[0]["Floormodelled, µs"] == "3.00"


def test_an_ungated_base_is_left_out_of_the_gains_or_else_marked(visit, write_report, folder):
    for mix, timing, serial_us in [("a", "gated", 20), ("b", "gated", 30), ("c", "ungated", 900)]:
        folder.add_row(mix, "serial", serial_us, timing=timing)
        folder.add_row(mix, "graph", 15, timing="ungated")
        folder.add_row(mix, "fat", 10)
    page = visit(write_report(folder.write()))
    assert page.locator(".tile > *").all_inner_texts()[:4] == [
        "2.00× to 3.00×",
        "the winner’s gain over serial, without 1 mix where serial is ungated",
        "1.50×",
        "the winner’s gain over graph, whose time is ungated",
    ]


def test_the_mixes_explain_their_terms_and_promise_only_findings_that_exist(
    visit, pair, write_report, folder
):
    introduction = visit(pair).locator("#mixes > p")
    assert introduction.locator("dfn").all_inner_texts() == ["behind the gate", "ungated", "floor"]
    assert "findings" in introduction.inner_text()
    folder.add_row("bare", "fat", 5)
    assert "findings" not in visit(write_report(folder.write())).locator("#mixes").inner_text()


def test_a_mix_with_no_verified_row_has_no_winner(visit, write_report, folder):
    folder.add_row("bad", "serial", 1, status="wrong")
    page = visit(write_report(folder.write()))
    assert page.locator(".headline").inner_text() == "No strategy has a verified time"


def test_names_stay_text_everywhere(visit, write_report, folder):
    kernels = [*HOSTILE, "line\u2028separator"]
    for name in HOSTILE:
        found = [finding(name, name, "measured", name, name)]
        row = folder.add_row(name, "fat", 5, findings=found, note=name, plan=name, explanation=name)
        folder.add_trace(row, kernels, [(HOSTILE.index(name), 0, 0, 100)])
        folder.add_plan(row, [{"tasks": [0]}], [{"summary": name}])
        folder.add_row(name, name, 5, "sweeps", params=f"{name}=1")
        folder.add_row(name, name, 5, "__proto__", **{name: name})
        folder.context["settings"][name] = name
    folder.context["gpu"]["name"] = HOSTILE[1]
    page = visit(write_report(folder.write()), width=360)
    open_every_fold(page)
    assert page.locator(".mix h3").all_text_contents() == HOSTILE
    assert page.locator(".kernels").first.locator("button").all_text_contents()[:-1] == HOSTILE
    assert page.locator(".plan li").all_text_contents() == HOSTILE
    assert page.locator(".mix .finding p:first-of-type").all_text_contents() == HOSTILE
    assert [row[row["Mix"]] for row in rows_of(page.locator(".study table"))] == HOSTILE
    assert HOSTILE[1] in page.title()
    plot = page.locator(".plot").nth(3)
    plot.scroll_into_view_if_needed()
    point_at(plot, 0, 4, 0.5)
    assert HOSTILE[3] in tooltip(page)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert not scrolls_sideways(page)


def test_the_policy_forbids_any_request(browser, pair):
    page = browser.new_page(offline=True)
    page.goto(pair.as_uri())
    refused = """() => new Promise(resolve => {
        addEventListener("securitypolicyviolation", event => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("allowed"), () => {});
    })"""
    assert page.evaluate(refused) == "connect-src"
    page.close()


def test_the_docs_pictures_can_be_taken(visit, recorded):
    page = visit(recorded)
    assert page_figures.skew(page).startswith(b"\x89PNG")
    shown = page.locator(".mix", has=page.locator("h3", has_text="skew")).locator(".panel:visible")
    assert shown.locator("figcaption > b").all_inner_texts() == ["graph", "fat", "auto"]
    assert page_figures.ct_round_trip(visit(recorded)).startswith(b"\x89PNG")
