#!/usr/bin/env python3
"""build.py FOLDER LANGUAGE SEEDS FUNCTIONS [BUILD...]: write and compile a program for each seed, such as 1-50.

The seeds take the language's builds in turn. Each program is FOLDER/LANGUAGE-BUILD-SEED/prog.
"""
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import c_source
import go_source
import rust_source

ROOT = Path(__file__).resolve().parents[2]
LEVELS = {"O2": "-O2", "O0": "-O0", "Os": "-Os", "lto": "-O2 -flto"}
ARM64_CLANG = "--target=aarch64-linux-gnu -static -nostdlib++ -fno-exceptions"


def c_builds(gcc: str, clang: str, flags: str) -> dict[str, str]:
    compilers = {"gcc": f"{gcc} -Wno-psabi", "clang": f"{clang} -fuse-ld=lld",
                 "arm64.gcc": f"aarch64-linux-gnu-{gcc} -Wno-psabi -static",
                 "arm64.clang": f"{clang} -fuse-ld=lld {ARM64_CLANG}"}
    return {f"{name}.{level}": f"{compiler} -g -w {flags} {option} -o prog"
            for level, option in LEVELS.items() for name, compiler in compilers.items()}


def go_builds() -> dict[str, str]:
    compilers = {"old": "/usr/bin/go", "current": f'"$({ROOT}/fixtures/fetch-go)"'}
    compilers |= {f"arm64.{name}": f"GOARCH=arm64 {go}" for name, go in compilers.items()}
    return {name + level: f"{go} build {option} -o prog" for name, go in compilers.items()
            for level, option in {"": "", ".unoptimized": "-gcflags='-N -l'"}.items()}


RUSTC = "rustc --edition 2021 -g -o prog"
# For each language: its source file, what writes that, and the command of each build.
LANGUAGES = {
    "c": ("prog.c", c_source.write, c_builds("gcc", "clang", "-std=gnu2x")),
    "c++": ("prog.cc", c_source.write, c_builds("g++", "clang++", "-std=gnu++17")),
    "rust": ("prog.rs", rust_source.write, {"release": f"{RUSTC} -O", "debug": RUSTC}),
    "go": ("prog.go", go_source.write, go_builds()),
}
# Only the programs of containers use a C++ library.
LIBRARY_BUILDS = {"libc++.O1": "clang++ -g -w -O1 -std=gnu++17 -fstandalone-debug -stdlib=libc++ -o prog"}


def homes(folder: str, language: str, seeds: str, builds: Sequence[str]) -> Iterator[tuple[int, str, Path]]:
    """Each seed, with its build and its new folder."""
    first, _, last = seeds.partition("-")
    for seed in range(int(first), int(last or first) + 1):
        name = builds[(seed - 1) % len(builds)]
        home = Path(folder, f"{language}-{name}-{seed}")
        home.mkdir(parents=True, exist_ok=True)
        yield seed, name, home


def compile_program(home: Path, language: str, build: str, text: str) -> None:
    source, _, builds = LANGUAGES[language]
    environment = os.environ | {"GOCACHE": f"{ROOT}/build/programs/go-cache", "GOTOOLCHAIN": "local",
                                "CGO_ENABLED": "0", "MAKEFLAGS": ""}
    (home / source).write_text(text, encoding="utf-8")
    subprocess.run(f"{(builds | LIBRARY_BUILDS)[build]} {source}", shell=True, check=True, cwd=home, env=environment)


def main(folder: str, language: str, seeds: str, functions: str, *chosen: str) -> None:
    _, write, builds = LANGUAGES[language]
    for seed, name, home in homes(folder, language, seeds, chosen or [name for name in builds if not name.startswith("arm64")]):
        compile_program(home, language, name, write(Random(f"{language} {seed}"), int(functions), language))


if __name__ == "__main__":
    main(*sys.argv[1:])
