"""Runs a sample's program under cprobe and under gdb, in address spaces that are as alike as can be."""
import collections
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from typing import Any

from model import Line, Request, Sample, Stop, Subject

# The first uprobe to fire maps a page, which moves all later mappings. So that what depends on their
# addresses differs between gdb's runs too, the second has a stack limit that moves them.
USUAL_STACK_LIMIT = 8 << 20
STACK_LIMITS = [USUAL_STACK_LIMIT, (258 << 20) + 4096]
ADDRESS_FIELD = "parity_address"

Fields = dict[str, object]


@dataclass
class Recording:
    """What cprobe made of one line."""

    refusal: str = ""
    omissions: dict[str, str] = field(default_factory=dict)  # a variable's name to the reason
    hits: dict[int, list[Fields]] = field(default_factory=lambda: collections.defaultdict(list))  # by link address
    sites: collections.Counter[int] = field(default_factory=collections.Counter)  # how many each address has


def point_of(line: Line) -> str:
    return f"{line['path']}:{line['number']}"


def with_private_copy(sample: Sample, folder: str) -> Sample:
    """A file that no other process has mapped is safe to probe."""
    subject = sample["subject"].copy()
    is_program = subject["binary"] == subject["command"][0]
    subject["binary"] = shutil.copy(subject["binary"], folder)
    if is_program:
        subject["command"] = [subject["binary"], *subject["command"][1:]]
    else:
        subject["environment"] = {**subject["environment"], "LD_LIBRARY_PATH": folder}
    return {"subject": subject, "gate": sample["gate"], "lines": sample["lines"]}


def wrapper_of(subject: Subject) -> list[str]:
    return ["env", "-i", "-C", "/", *(f"{name}={value}" for name, value in subject["environment"].items())]


def write_specs(path: str, specs: list[str]) -> str:
    with open(path, "w") as file:
        file.writelines(f"{spec}\n" for spec in specs)
    return path


def check_lines(cprobe: str, sample: Sample, folder: str) -> list[Recording]:
    specs = write_specs(f"{folder}/checked", [f"{point_of(line)} {ADDRESS_FIELD}=%ip:u64 $vars" for line in sample["lines"]])
    result = subprocess.run([cprobe, "check", "--json", "-x", sample["subject"]["binary"], specs],
                            stdout=subprocess.PIPE, text=True, check=False)
    verdicts = [json.loads(text) for text in result.stdout.splitlines()]
    if len(verdicts) != len(sample["lines"]) or result.returncode != int(not all(verdict["ok"] for verdict in verdicts)):
        raise SystemExit(f"cprobe check gave status {result.returncode}, and {len(verdicts)} verdicts.")
    return [
        Recording(
            refusal="" if verdict["ok"] else verdict["error"],
            omissions=dict(re.findall(r"'(\w+)' is left out of .*?\. (It .*)", "\n".join(verdict["warnings"]))),
        )
        for verdict in verdicts
    ]


def count_sites(cprobe: str, sample: Sample, recordings: list[Recording]) -> None:
    by_point = {point_of(line): recording for line, recording in zip(sample["lines"], recordings) if not recording.refusal}
    result = subprocess.run([cprobe, "--json", "-x", sample["subject"]["binary"], *(f"--vars={point}" for point in by_point)],
                            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, check=True)
    for site in map(json.loads, result.stdout.splitlines()):
        by_point[site["spec"]].sites[int(site["address"], 16)] += 1


def with_nil(value: Any, labels: Any) -> Any:
    """Only its label tells a nil interface from what could not be read."""
    if isinstance(value, dict) and isinstance(labels, dict):
        return {name: with_nil(part, labels.get(name)) for name, part in value.items()}
    if isinstance(value, list) and isinstance(labels, list):
        return [with_nil(*pair) for pair in zip(value, labels)]
    return labels if labels == "nil" else value


def record(cprobe: str, sample: Sample, folder: str) -> list[Recording]:
    subject = sample["subject"]
    recordings = check_lines(cprobe, sample, folder)
    count_sites(cprobe, sample, recordings)
    specs = [f"parity:gate={sample['gate']:#x} {ADDRESS_FIELD}=%ip:u64"] + [
        f"parity:line{index}={point_of(line)} {ADDRESS_FIELD}=%ip:u64 $vars"
        for index, line in enumerate(sample["lines"])
        if not recordings[index].refusal
    ]
    result = subprocess.run(
        [cprobe, "trace", "--json", "-o", f"{folder}/events", "--buffer-size", "32768", "-x", subject["binary"],
         "--file", write_specs(f"{folder}/traced.specs", specs), "--",
         "sh", "-c", 'exec "$@" </dev/null >/dev/null 2>&1', "-", "prlimit", f"--stack={USUAL_STACK_LIMIT}:",
         "setarch", "-R", *wrapper_of(subject), *subject["command"]],
        stderr=subprocess.PIPE, text=True, check=False,
    )
    if result.returncode:
        raise SystemExit(f"cprobe trace gave status {result.returncode}: {result.stderr[-2000:]}")

    bias = process = None
    with open(f"{folder}/events") as events:
        for event in map(json.loads, events):
            if event["event"] == "lost":
                raise SystemExit("cprobe lost events, so its hits cannot be paired with gdb's.")
            address = event["fields"].pop(ADDRESS_FIELD)
            if event["event"] == "parity:gate":
                if bias is None:
                    bias, process = address - sample["gate"], event["pid"]
            elif bias is not None and event["pid"] == process:
                index = int(re.findall(r"\d+", event["event"])[0])
                recordings[index].hits[address - bias].append(with_nil(event["fields"], event.get("labels")))
    return recordings


def watch(sample: Sample, recordings: list[Recording], folder: str) -> list[list[Stop]]:
    """What gdb sees in each of its runs."""
    subject = sample["subject"]
    shutil.copy(subject["described_by"], subject["binary"])
    request: Request = {
        "sample": sample,
        "probed": [list(recording.hits) for recording in recordings],
        "wrapper": wrapper_of(subject),
        "stack_limits": STACK_LIMITS,
        "result": f"{folder}/stops",
    }
    with open(f"{folder}/request", "w") as file:
        json.dump(request, file)
    result = subprocess.run(
        ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-x", f"{os.path.dirname(__file__)}/watch.py",
         subject["command"][0]],
        env={**os.environ, "REQUEST": f"{folder}/request", "DEBUGINFOD_URLS": "", "SHELL": "/bin/sh"},
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False,
    )
    if not os.path.exists(request["result"]):
        raise SystemExit(f"gdb did not finish: {result.stderr}")
    with open(request["result"]) as file:
        runs: list[list[Stop]] = json.load(file)
    return runs
