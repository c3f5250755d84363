"""The page writes µs and ×, and leaves users' names alone."""

import re

import pytest
from folders import finding
from reading import open_every_fold


def test_the_recorded_run_has_no_unit_of_the_terminal(visit, recorded):
    page = visit(recorded)
    open_every_fold(page)
    page.evaluate("document.querySelectorAll('.opener').forEach(opener => opener.click())")
    text = page.locator("main").evaluate(
        """main => [main, ...main.querySelectorAll("*")]
            .flatMap(node => [node.title, node.ariaLabel, ...[...node.childNodes].map(c => c.data)])
            .join("\\n")"""
    )
    assert re.findall(r".*(?:\bus\b|\dx\b).*", text) == []
    assert "× as long" in text
    assert "µs to queue" in text
    assert "p99_us" in text


def test_each_kind_of_sentence_has_the_units(visit, write_report, folder):
    stored = "It takes 12.3 us (modelled), 1.8x the 7 us of 2-3 us blocks, and is 120x slower."
    shown = "It takes 12.3 µs (modelled), 1.8× the 7 µs of 2-3 µs blocks, and is 120× slower."
    found = [finding("tail", "Tail", "measured", stored, stored)]
    folder.add_row("m", "fat", 5, findings=found, note=stored, explanation=stored)
    for strategy, gpu_us in [("graph", 9), ("2x", 600), ("1.5x", 700)]:
        folder.add_row("m", strategy, gpu_us)
    mix = visit(write_report(folder.write())).locator(".mix")
    assert mix.locator(".verdict").inner_text() == (
        "fat wins at 5.00 µs; graph takes 1.80× as long, 2x 120×, 1.5x 140×"
    )
    assert mix.locator(".finding p").all_inner_texts() == [shown, f"Remedy: {shown}"]
    assert mix.locator(".notes li").inner_text() == f"fat: {shown}"
    assert mix.locator(".plan li").inner_text() == shown


@pytest.mark.parametrize("role", ["mix", "kernel", "task"])
def test_a_name_in_a_sentence_stays(visit, write_report, folder, role):
    names = ["conv3x3", "2x", "bus", "us", "1.5x", "up 1.5x[3]", "wait 5 us", "a 2.5 us nap"]
    said = [f"{name} (resize)" if role == "task" else name for name in names]
    for place, (name, words) in enumerate(zip(names, said, strict=True)):
        found = [finding("tail", "Tail", "measured", f"It takes 9.10 us. {words} ends at 106 us.")]
        mix = name if role == "mix" else f"m{place}"
        row = folder.add_row(mix, "fat", 5, findings=found, explanation=f"Fused 2 {words}.")
        folder.add_trace(row, [name if role == "kernel" else "resize"], [(0, 0, 0, 100)])
    page = visit(write_report(folder.write()))
    open_every_fold(page)
    assert page.locator(".mix .finding p").all_inner_texts() == [
        f"It takes 9.10 µs. {words} ends at 106 µs." for words in said
    ]
    assert page.locator(".plan li").all_inner_texts() == [f"Fused 2 {words}." for words in said]


def test_a_note_keeps_the_names_that_it_quotes(visit, write_report, folder):
    notes = ["up 1.5x differs at 3", "task 1.5x cannot be fused", "2x has no block trace"]
    for status, note in zip(["wrong", "skipped", "ok"], notes, strict=True):
        folder.add_row("m", status, 5, status=status, note=note)
    shown = visit(write_report(folder.write())).locator(".notes li").all_inner_texts()
    assert [text.split(": ")[1] for text in shown] == notes
