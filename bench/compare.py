#!/usr/bin/env python3
"""Time dnn-gen's kernels beside PyTorch's, and compare their full outputs.

Both sides run on the same tensors in one process and are timed by graph replay.
cuDNN (or MIOpen) is autotuned, and TF32 is off. The ratio is PyTorch's time over
ours, so above 1 is a win. The floor is the larger of the compulsory bytes over the
measured copy rate and the FLOPs over the measured matmul rate.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

from comparison import report
from comparison.jobs import Result, Settings, compile_jobs, list_jobs
from comparison.workers import Worker, warm_torch_compile
from dnngen import Error
from dnngen.compiler import find_compiler

EXAMPLES = """examples:
  bench/compare.py bench/workloads/resnet50_nhwc.txt --output first.tsv
  bench/compare.py bench/workloads/resnet50_nhwc.txt --ours-only --peer-times first.tsv
  bench/compare.py bench/workloads/bandwidth.txt --torch-compile
  bench/compare.py bench/workloads/resnet50_batch1.txt --emulate gfx942
"""


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="+", type=Path, help="files of driver lines")

    add = parser.add_argument_group("problems").add_argument
    add("--filter", default="", help="a regular expression for the canonical text")
    for flag in ("--direction", "--batch", "--type", "--layout"):
        add(flag, help="as for dnn-gen")
    add("--bias-relu", action="store_true", help="2-D forward convolutions, fused")

    add = parser.add_argument_group("compiling").add_argument
    add("--dnn-gen", help="the compiler (default: DNN_GEN, build/bin, the PATH)")
    add("--target", help="the device's; naming it lets compiling start at once")
    for flag in ("--config", "--perf-db", "--cu-count"):
        add(flag, action="append", default=[], help="as for dnn-gen")
    add("--no-user-db", action="store_true", help="as for dnn-gen")
    add("--gen-flag", action="append", default=[], help="any other dnn-gen argument")

    add = parser.add_argument_group("measuring").add_argument
    add("--torch-compile", action="store_true", help="also, but for conv and gemm")
    add("--check-only", action="store_true", help="compare outputs, time nothing")
    add("--no-check", action="store_true", help="time, compare no outputs")
    add("--ours-only", action="store_true", help="do not time PyTorch")
    add("--peer-times", type=Path, help="an earlier --output, for --ours-only")
    add("--emulate", metavar="GFX", help="check on the emulator, against the CPU")
    add("--timeout", type=float, default=60, help="seconds for one problem")
    add("--output", type=Path, help="a .tsv or .json file for all figures")
    add("--quiet", action="store_true", help="print only failures and the summary")
    args = parser.parse_args()
    if args.check_only and args.no_check:
        parser.error("--check-only and --no-check leave nothing to do")
    if args.peer_times and not args.ours_only:
        parser.error("--peer-times is for --ours-only")
    return args


def get_compile_flags(args: argparse.Namespace) -> list[str]:
    """Give the arguments that go on to `dnn-gen compile`."""
    flags = [*args.gen_flag, *(["--no-user-db"] if args.no_user_db else [])]
    for name in ("config", "perf_db", "cu_count"):
        for value in getattr(args, name):
            flags += ["--" + name.replace("_", "-"), value]
    return flags


def compare(args: argparse.Namespace, folder: Path) -> list[Result]:
    """Compile and measure all problems, printing a row for each."""
    compiler = args.dnn_gen or find_compiler()
    if args.emulate:
        library = Path(compiler).resolve().parent.parent / "lib" / "libdnnemu.so"
        os.environ.setdefault("DNN_HIP_LIBRARY", str(library))
        os.environ["DNN_EMU_TARGET"] = args.emulate
    timing = not args.check_only
    settings = Settings(
        bundle=folder / "bench.dnnb",
        check=not args.no_check,
        time_ours=timing,
        time_peer=timing and not args.ours_only,
        time_compiled=timing and not args.ours_only and args.torch_compile,
    )
    peers = report.read_results(args.peer_times) if args.peer_times else {}
    with Worker(settings) as worker:  # It imports PyTorch while we compile.
        results = list_jobs(compiler, args, folder)
        flags = get_compile_flags(args)
        target = args.target or args.emulate
        if not target:
            device = worker.wait_until_ready()
            target = device.target
            flags += ["--ptx"] if device.emulated else []
        compile_jobs(compiler, results, target, settings, flags)
        device = worker.wait_until_ready()
        print(device.description)
        if settings.time_compiled and not device.emulated:
            warm_torch_compile(settings, results)
        if not args.quiet:
            print(report.HEADING)
        for index, job in enumerate(results):
            result = job
            if not job.error:
                result = results[index] = worker.run(job, args.timeout)
            if peer := peers.get(job.key):
                result.eager_us, result.compiled_us = peer.eager_us, peer.compiled_us
            if result.error or not args.quiet:
                print(report.format_row(result), flush=True)
            if args.output:
                report.write_results(args.output, results[: index + 1])
    return results


def main() -> int:
    """Give the exit status: 1 if any problem failed."""
    args = parse_arguments()
    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as folder:
            results = compare(args, Path(folder))
    except (Error, OSError) as error:
        print(f"compare.py: error: {error}", file=sys.stderr)
        return 1
    print(report.format_summary(results))
    if args.peer_times:
        print(f"PyTorch's times are from {args.peer_times}, not from this run.")
    if args.no_check:
        print("Outputs were not compared.")
    failed = sum(bool(result.error) for result in results)
    print(f"{len(results)} problems, {failed} failed, {time.monotonic() - start:.0f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
