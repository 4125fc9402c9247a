"""Notices when a fixed config gives other code, which may make tuning records stale.

The table holds the generator's version, and a digest of the assembly for each target,
problem and config. To add a row, give only a target and a problem, and use --update.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
# A printed config omits these, and the cost model would choose them afresh.
CONTRACT_DEFAULTS = (
    "waves_m=1,waves_n=1,stages=1,split_k=1,k_order=0,pad_k=1,pad_k_loops=0,pad_n=1,"
    "pad_n_loops=0,band=0,by_die=0,direct=0,interleave=0,ping_pong=0,producers=1,resident=1,"
    "cluster_m=1,cluster_n=1,pieces=0,reorder=0,transpose=0"
)
# Comments, and what only describes the code or the compiler that made it.
NOT_CODE = re.compile(
    r"\.amdgpu_metadata.*?\.end_amdgpu_metadata|^\s*(;|//|\.ident|\.file)[^\n]*",
    re.DOTALL | re.MULTILINE,
)
ADVICE = """
A tuning record says that its config was the fastest with the code of one generator.
- If this change can alter which config is fastest, or what a field means, raise
  kGeneratorVersion, run scripts/retune, and say in CHANGELOG.md that users must tune
  again. Then run: {script} --update
- If it affects all configs alike, or comes from another release of LLVM, the records
  still hold. Run: {script} --update --keep-version
- If you did not mean to change the code, compare `dnn-gen compile --emit asm` with
  that of the last commit."""


class Row(NamedTuple):
    target: str
    problem: str
    config: str = ""
    digest: str = ""


def read_version() -> int:
    headers = "".join(p.read_text("utf-8") for p in ROOT.glob("include/**/*.h"))
    (version,) = re.findall(r"kGeneratorVersion = (\d+);", headers)
    return int(version)


def compile_row(row: Row, tool: str) -> Row:
    command = [tool, "compile", "--target", row.target, "--no-user-db"]
    if row.config:
        given = f"{CONTRACT_DEFAULTS}," * ("tile_k" in row.config) + row.config
        fields = dict(field.split("=") for field in given.split(","))
        command += ["--config", ",".join(map("=".join, fields.items()))]
    command += ["--emit", "asm", "--json", "--", *row.problem.split()]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    record = json.loads(run.stdout)
    if run.returncode:
        return row._replace(digest="refused")
    code = NOT_CODE.sub("", record["text"])
    names = re.findall(r"\.(?:amdhsa_kernel|entry) (\w+)", code)
    for name in sorted(names, key=len, reverse=True):
        code = code.replace(name, "kernel")
    digest = hashlib.sha256(" ".join(code.split()).encode()).hexdigest()[:16]
    return row._replace(config=row.config or record["config"], digest=digest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--table", type=Path, default=Path(__file__).with_suffix(".tsv")
    )
    parser.add_argument("--tool", default=str(ROOT / "build/bin/dnn-gen"))
    parser.add_argument("--update", action="store_true", help="rewrite the table")
    parser.add_argument("--keep-version", action="store_true", help="records hold")
    options = parser.parse_args()

    header, *lines = options.table.read_text("utf-8").splitlines()
    stored, version = int(header.removeprefix("# generator ")), read_version()
    old = [Row(*line.split("\t")) for line in lines]
    new = [compile_row(row, options.tool) for row in old]
    if refused := [row for row in new if row.digest == "refused"]:
        sys.exit(f"no longer legal; choose another config for: {refused}")
    changed = [
        f"other code on {was.target} for {was.problem} with {was.config}\n"
        for was, now in zip(old, new, strict=True)
        if was != now and (was.digest or not options.update)
    ]
    script = f"python3 {Path(__file__).relative_to(ROOT)}"
    if changed and version == stored and not (options.update and options.keep_version):
        sys.exit("".join(changed) + ADVICE.format(script=script))
    if options.update:
        lines = [f"# generator {version}", *map("\t".join, new)]
        options.table.write_text("\n".join(lines) + "\n", "utf-8")
    elif version != stored:
        sys.exit(
            f"kGeneratorVersion is {version}, not {stored}. Run: {script} --update"
        )
    print(f"{len(new)} digests of generator {version}")


if __name__ == "__main__":
    main()
