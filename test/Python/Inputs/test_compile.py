"""Compiles in process, and launches the result on the emulator."""

import os
import random
import subprocess
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

import dnngen

DOUBLE = """func.func @double(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
TOSA = """func.func @abs(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %y = tosa.abs %x : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
"""
LINALG = """func.func @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %y = linalg.square ins(%x : tensor<4xf32>) outs(%0 : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
X = np.array([1, -2, 3, -4])


def to_bytecode(text):
    command = ["dnn-opt", "--emit-bytecode"]
    return subprocess.check_output(command, input=text.encode())


class Compile(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, DNN_CACHE_DIR=str(self.folder)))

    def test_text_bytecode_and_files_give_one_bundle(self):
        path = self.folder / "double.mlir"
        path.write_text(DOUBLE)
        first, *others = map(dnngen.compile, (DOUBLE, to_bytecode(DOUBLE), path))
        np.testing.assert_equal(first["double"](X), 2 * X)
        self.assertEqual(first.cached_count, 0)
        for other in others:
            self.assertEqual((other.data, other.cached_count), (first.data, 1))

    def test_linalg_tosa_and_driver_lines(self):
        np.testing.assert_equal(dnngen.compile(LINALG)["square"](X), X * X)
        sources = {"net": TOSA, "log": "reduce -D 2,2 -R 1"}
        absolute, total = dnngen.compile(sources, max_batch=3).entries
        np.testing.assert_equal(absolute(X.reshape(2, 2)).ravel(), abs(X))
        np.testing.assert_equal(total(X.reshape(2, 2)).ravel(), [-1, -1])

    def test_one_entry_takes_every_size(self):
        line = "conv -n 1 -c 1 -k 1 -H 1 -W 8 -y 1 -x 2 -v 2 -F 3"
        bundle = dnngen.compile(line, dynamic={"n": 4, "w": 5000})
        forward, backward = bundle.entries
        self.assertEqual(forward.dimensions[1], dnngen.Dimension("w", 2, 5000, 1, 8))
        self.assertEqual(forward.operands_at({"w": 11})[2].shape, (1, 1, 1, 5))
        w = np.ones((1, 1, 1, 2))
        for n, width in ((1, 2), (3, 7), (4, 301)):
            x = np.arange(n * width).reshape(n, 1, 1, width)
            y = forward(x, w)
            np.testing.assert_equal(y, x[..., :-1:2] + x[..., 1::2])
            dx = backward(y, w, sizes={"w": width})
            np.testing.assert_equal(dx[..., : width // 2 * 2], y.repeat(2, axis=3))
        with self.assertRaisesRegex(dnngen.Error, "w to be from 300 to 301; give it"):
            backward(y, w)
        with self.assertRaisesRegex(dnngen.Error, "there is no size 'h'"):
            forward.workspace_size({"h": 3})

    def test_eight_threads_give_the_bytes_of_one(self):
        sources = [f"gemmfp16 -m {16 * i} -n 32 -k 32" for i in range(1, 7)]
        sources += [f"reduce -D {i},8 -R 1" for i in range(2, 8)]
        sources += [to_bytecode(text) for text in (DOUBLE, LINALG)] * 2

        def build(source, **options):
            return dnngen.compile(source, ["gfx942", "gfx1100"], **options).data

        expected = [build(source, threads=1, no_cache=True) for source in sources]
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(build, sources * 2)), expected * 2)

    def test_python_runs_during_a_compile(self):
        # The compile waits for its perf database, which a Python thread must write.
        pipe = self.folder / "records"
        os.mkfifo(pipe)
        writer = threading.Thread(target=pipe.write_text, args=["nonsense\n"])
        writer.start()
        with self.assertWarnsRegex(UserWarning, "records"):
            dnngen.compile(DOUBLE, perf_dbs=[pipe])
        writer.join()

    def test_a_transient_bundle_is_larger_and_has_the_same_entries(self):
        line = "convfp16 -n 2 -c 8 -H 8 -W 8 -k 8 -y 3 -x 3 -F 1"
        kept, quick = (
            dnngen.compile(line, max_batch=64, transient=transient)
            for transient in (False, True)
        )
        self.assertGreater(len(quick.data), len(kept.data))
        self.assertEqual(quick.entries[0].operands, kept.entries[0].operands)
        quick.entries[0].load()

    def test_errors_name_their_place(self):
        sources = {"good": DOUBLE, "bad": TOSA.replace("tosa.abs", "tosa.nothing")}
        with self.assertRaisesRegex(dnngen.Error, "^bad:2:.*tosa.nothing"):
            dnngen.compile(sources)
        bundle = dnngen.compile(sources, keep_going=True)
        self.assertEqual([entry.name for entry in bundle.entries], ["double"])
        self.assertEqual(list(bundle.errors), ["bad"])
        for options in ({"cu_count": 1 << 32}, {"threads": -1}, {"config": "x"}):
            with self.assertRaisesRegex(dnngen.Error, f"^{next(iter(options))}: "):
                dnngen.compile(DOUBLE, **options)

    def test_damaged_bytecode_is_an_error(self):
        good, dice = to_bytecode(DOUBLE), random.Random(1)  # noqa: S311
        for size in range(4, len(good), 7):
            with self.assertRaisesRegex(dnngen.Error, "cannot read the bytecode"):
                dnngen.compile(good[:size], "gfx942")
        refused = 0
        for _ in range(100):
            damaged = bytearray(good)
            damaged[dice.randrange(4, len(good))] = dice.randrange(256)
            refused += bool(dnngen.compile(bytes(damaged), keep_going=True).errors)
        self.assertGreater(refused, 50)

    def test_save_spares_a_perf_database(self):
        bundle, path = dnngen.compile(DOUBLE), self.folder / "out"
        bundle.save(path)
        self.assertEqual(path.read_bytes(), bundle.data)
        path.write_text("# dnn-perfdb 1\n")
        with self.assertRaisesRegex(dnngen.Error, "is a database"):
            bundle.save(path)


if __name__ == "__main__":
    unittest.main()
