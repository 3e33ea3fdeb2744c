"""answers.py BASE NEW FOLDER: both builds must answer seeded -D, -V and -L queries alike.

The base's answers are kept in FOLDER. SEED chooses the queries, and SHARE=0.1 asks a tenth of them.
"""
import difflib
import glob
import json
import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

CASTS = ["", "", "", ":x", ":u8", ":s64", ":x16", ":string", ":ustring", ":b3@1/8", ":u8[3]", ":char", ":symbol",
         "@user", ":string@user", ":string[2]"]
RAW_FETCHES = ["$arg1", "$arg2:s64", "$arg1:string", "+8(%sp):u32", "$comm", "$stack0", "$arg3:b2@1/32", "$arg1:symbol"]
RESULTS = ["$retval", "$retval:s64", "$retval:string", "$retval:u8", "*$retval", "+0($retval):x32", "$retval $params"]
MOST_SHOWN = 8

Query = tuple[str, ...]


def answer(program: str, query: Query) -> str:
    result = subprocess.run([program, *query], capture_output=True, text=True, errors="replace", check=False)
    return f"{result.stdout}{result.stderr}status {result.returncode}\n"


def positions(path: str, count: int, chance: random.Random) -> list[tuple[str, str]]:
    """Functions, inlined ones too, each with a line of it. binutils and LLVM choose them."""
    listing = subprocess.run(["nm", "-S", path], capture_output=True, text=True, check=False).stdout
    functions = [(int(start, 16), int(size, 16)) for start, size in re.findall(r"^(\w+) (\w+) [tTW] ", listing, re.M)]
    addresses = [start + chance.randrange(max(size, 1)) for start, size in chance.choices(functions or [(0, 0)], k=count)]
    described = subprocess.run(["llvm-symbolizer", "--output-style=JSON", "-f=short", f"--obj={path}", *map(hex, addresses)],
                               capture_output=True, text=True, check=False).stdout
    frames = [chance.choice(entry["Symbol"]) for entry in json.loads(described or "[]") if entry.get("Symbol")]
    return [(frame["FunctionName"], f"{'/'.join(frame['FileName'].split('/')[-2:])}:{frame['Line']}".removeprefix("./"))
            for frame in frames if frame["FunctionName"]]


def expression(base: str, target: Query, point: str, name: str, chance: random.Random) -> str:
    """A walk through members, which the base names when it is asked for one that is not there."""
    for _ in range(chance.randrange(3)):
        step = "." if "write '." in answer(base, (*target, "-D", f"{point} {name}->no_such_member")) else "->"
        members = re.search(r"There are: ([\w, ]+)", answer(base, (*target, "-D", f"{point} {name}{step}no_such_member")))
        if not members:
            return chance.choice([name, f"*{name}", f"{name}[1]", f"{name}[0][1]"])
        name += step + chance.choice(re.findall(r"\w+", members[1]))
    return name


def queries_at(base: str, target: Query, function: str, line: str, chance: random.Random) -> Iterator[Query]:
    yield *target, "-L", function
    yield *target, "-V", function, "--range"
    yield *target, "-V", line, *(["--externs"] if chance.random() < 0.1 else [])
    yield *target, "-D", f"{function} $params {chance.choice(RAW_FETCHES)}"
    yield *target, "-D", f"{function}%return {chance.choice(RESULTS)}"
    yield *target, "-D", f"{line} $vars"
    point = chance.choice([function, line])
    names = re.findall(r'"name":"(\w+)"', answer(base, (*target, "--json", "--range", "-V", point)))
    for name in chance.choices(names or ["no_such_variable"], k=3):
        yield *target, "-D", f"{point} {expression(base, target, point, name, chance)}{chance.choice(CASTS)}"


def subjects() -> Iterator[tuple[str, Query, int]]:
    """Each file, the options that name it, and at how many places to ask."""
    for kernel in ("6.1", "6.12", "6.1-arm64"):
        folder = f"{os.environ['KERNELS']}/{kernel}"
        options = ("-k", f"{folder}/vmlinux", "-s", f"{folder}/source")
        yield f"{folder}/vmlinux", options, 40
        for module in glob.glob(f"{folder}/root/usr/lib/debug/lib/modules/*/kernel/drivers/md/dm-mod.ko"):
            yield module, (*options, "-m", "dm_mod"), 8
    for path in sorted(glob.glob("build/programs/**", recursive=True)):
        if os.path.isfile(path) and os.access(path, os.X_OK) and not path.endswith(".sh"):
            yield path, ("-x", path), 3


def base_answers(base: str, folder: str, seed: str) -> dict[Query, str]:
    def ask(subject: tuple[str, Query, int]) -> dict[Query, str]:
        path, target, count = subject
        chance = random.Random(f"{seed} {os.path.basename(path)} {count}")
        return {query: answer(base, query) for function, line in positions(path, count, chance)
                for query in queries_at(base, target, function, line, chance)}

    kept = f"{folder}/answers-{seed}.json"
    if not os.path.exists(kept):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            pairs = [pair for answers in pool.map(ask, subjects()) for pair in answers.items()]
        with open(kept, "w") as file:
            json.dump(pairs, file)
    with open(kept) as file:
        return {tuple(query): text for query, text in json.load(file)}


def main(base: str, new: str, folder: str) -> None:
    expected = base_answers(base, folder, os.environ.get("SEED", "1"))
    queries = random.Random(0).sample(list(expected), int(len(expected) * float(os.environ.get("SHARE", "1"))))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = dict(zip(queries, pool.map(lambda query: answer(new, query), queries)))
    different = [query for query in queries if answers[query] != expected[query]]
    for query in different[:MOST_SHOWN]:
        changes = difflib.unified_diff(expected[query].splitlines(), answers[query].splitlines(), lineterm="", n=0)
        print(" ".join(query), *list(changes)[2:10], sep="\n    ")
    answered = sum(expected[query].endswith("status 0\n") for query in queries)
    print(f"{len(queries)} queries, {answered} of them answered and the rest refused: {len(different)} differ")
    sys.exit(1 if different or not answered else 0)


main(*sys.argv[1:])
