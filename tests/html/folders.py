"""Made-up results folders. None of their figures was measured."""

import csv
import json
import random
import re
from collections import defaultdict
from pathlib import Path

RECORDED = Path(__file__).parents[2] / "results" / "h100"


def read_table(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


class Folder:
    def __init__(self, path):
        self.path = path
        self.tables = defaultdict(list)
        self.findings = []
        self.context = json.loads((RECORDED / "context.json").read_bytes())
        self.context.update(traces=[], plans=[], findings="findings.json")
        for kind in ("traces", "plans"):
            (path / kind).mkdir(parents=True)

    def add_row(self, mix, strategy, gpu_us, table="mixes", findings=(), **cells):
        row = dict.fromkeys(read_table(RECORDED, "workloads")[0], "")
        row.update(mix=mix, strategy=strategy, cache="warm", status="ok", timing="gated", tasks=2)
        row.update(samples=9, gpu_us=gpu_us, gpu_us_p05=0.9 * gpu_us, gpu_us_p95=1.2 * gpu_us)
        row.update(gpu_us_noise=0, wall_us=gpu_us + 5, submit_us=1, verified="true")
        row.update(cells)
        self.tables[table].append(row)
        if findings:
            key = {name: row[name] for name in ("mix", "params", "strategy", "cache")}
            self.findings.append(key | {"table": table, "findings": list(findings)})
        return row

    def attach(self, row, kind, suffix, **contents):
        mix = re.sub(r'[/\\:*?"<>|]', "_", row["mix"])
        name = f"{kind}/{mix}.{row['strategy']}.{row['cache']}{suffix}.json"
        head = {name: row[name] for name in ("mix", "strategy", "cache")}
        (self.path / name).write_text(json.dumps({"format_version": 1} | head | contents))
        self.context[kind].append(name)

    def add_trace(self, row, kernels, blocks, sm_count=4, raw=False):
        """`blocks` are (kernel, sm, start_ns, end_ns), and those of a kernel never touch."""
        lanes, ends, tasks = defaultdict(list), defaultdict(int), defaultdict(list)
        for kernel, sm, start, end in sorted(blocks):
            lanes[kernel, sm] += [start - ends[kernel, sm], end - start]
            ends[kernel, sm] = end
            if raw:
                tasks[kernel].append([sm, start, end])
        head = {"sm_count": sm_count, "kernels": kernels}
        stored = [{"kernel": k, "sm": sm, "gap_run_ns": runs} for (k, sm), runs in lanes.items()]
        self.attach(row, "traces", "", **head, lanes=stored)
        if raw:
            stored = [{"name": "task", "kernel": k, "blocks": own} for k, own in tasks.items()]
            self.attach(row, "traces", ".blocks", **head, tasks=stored)

    def add_steps(self, row, kernels, steps, sm_count=4):
        columns = ["name", "tasks", "activity", "lane", "ready_ns", "start_ns", "end_ns"]
        contents = {"sm_count": sm_count, "kernels": kernels, "columns": columns, "steps": steps}
        self.attach(row, "traces", ".steps", **contents)

    def add_plan(self, row, steps, candidates):
        contents = {"tasks": 2, "fingerprint": "0", "as_graph": False, "partition_sms": []}
        self.attach(row, "plans", "", **contents, steps=steps, candidates=candidates)

    def write(self):
        for name, rows in self.tables.items():
            with (self.path / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
                writer.writeheader()
                writer.writerows(rows)
        self.context["table_rows"] = {name: len(rows) for name, rows in self.tables.items()}
        (self.path / "context.json").write_text(json.dumps(self.context))
        findings = {"format_version": 1, "rows": self.findings}
        (self.path / "findings.json").write_text(json.dumps(findings))
        return self.path


def finding(cause, title, basis="measured", evidence="", remedy=""):
    return {"cause": cause, "title": title, "basis": basis, "evidence": evidence, "remedy": remedy}


def pair(path):
    """One mix of two kernels on four SMs, with a row of every status.

    Under fat, `left` has SM 0 for 10 us and shares it with `right` from 6 us, `right` has SM 1 for
    the first 2 us and from 8 us, and SMs 2 and 3 never work. Serial takes 40 us.
    """
    folder = Folder(path)
    unclear = [finding("unclear", "Unclear")]
    serial = folder.add_row("pair", "serial", 44, timing="ungated", speedup=1, findings=unclear)
    folder.add_trace(serial, ["right", "left"], [(1, 0, 0, 20_000), (0, 1, 30_000, 40_000)])
    findings = [
        finding("tail", "A long tail", "measured", "One block runs 8 us alone.", "Split it."),
        finding("registers", "Registers", "modelled", "Two blocks fit."),
    ]
    fat = folder.add_row("pair", "fat", 11, speedup=4, floor_us=7, findings=findings)
    blocks = [(0, 0, 0, 10_000), (1, 0, 6000, 10_000), (1, 1, 0, 2000), (1, 1, 8000, 10_000)]
    folder.add_trace(fat, ["left", "right"], blocks)
    folder.add_row("pair", "graph", 1, status="wrong", verified="false", note="y[3] differs")
    folder.add_row("pair", "partitioned", 1, status="skipped", note="no green contexts")
    return folder.write()


def scattered_blocks(count, kernels, sm_count=132):
    """Each is a stretch of its own, and an SM is busy for about half of the time."""
    generator, ends = random.Random(7), [0] * sm_count
    for block in range(count):
        sm = block % sm_count
        start = ends[sm] + 1 + generator.getrandbits(11)
        ends[sm] = start + 1 + generator.getrandbits(11)
        yield int(generator.random() * kernels), sm, start, ends[sm]
