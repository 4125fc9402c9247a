# ruff: noqa: F821 (lit defines `config`)
import os
import shutil
import sys

import lit.formats

config.name = "dnn"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "unit", "support"]
config.test_source_root = os.path.join(config.source_dir, "test")
config.test_exec_root = os.path.join(config.binary_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.binary_dir, "bin"),
        os.path.join(config.binary_dir, "test", "bin"),
        config.llvm_tools_dir,
        os.environ["PATH"],
    ]
)
# Tests never touch the user's cache or perf database.
config.environment["DNN_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")

shared = os.path.join(config.source_dir, os.pardir, "shared")
if os.path.isdir(shared):
    config.available_features.add("shared")
if shutil.which("ptxas"):
    config.available_features.add("ptxas")

config.substitutions += [
    ("%shared", shared),
    ("%root", config.source_dir),
    ("%status", f"{sys.executable} {config.test_source_root}/Driver/Inputs/status.py"),
    ("%lib", os.path.join(config.binary_dir, "lib")),
    ("%mockhip", os.path.join(config.binary_dir, "test", "lib", "libmockhip.so")),
    ("%ptxsim", os.path.join(config.binary_dir, "test", "lib", "libptxsim.so")),
    ("%python", sys.executable),
]
