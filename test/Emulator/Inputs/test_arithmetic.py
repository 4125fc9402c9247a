import ctypes
import math
import random
import struct
import tempfile
import unittest

from emulator import TARGETS, Buffer, Module, clang

CASES = 512
EXACT = ("-ffp-contract=off", "-fno-math-errno")


def integer(rng):
    edges = [0, 1, -1, 1 << 15, 1 << 31, 1 << 63, (1 << 31) - 1, (1 << 32) - 1]
    kinds = [
        rng.choice(edges),
        rng.getrandbits(rng.randint(1, 64)),
        -rng.getrandbits(12),
    ]
    return rng.choice([*kinds, rng.getrandbits(64)]) % 2**64


def real(rng, code):
    edges = [0.0, -0.0, 1.0, 0.5, -2.5, math.inf, -math.inf, math.nan]
    (anything,) = struct.unpack(code, rng.randbytes(struct.calcsize(code)))
    anything = math.nan if math.isnan(anything) else anything  # never a signalling one
    return rng.choice(
        [rng.choice(edges), anything, rng.uniform(-9, 9), rng.gauss(0, 1)]
    )


def make_input(rng):
    reals = [real(rng, code) for code in "d" * 3 + "f" * 4 + "e" * 8]
    return struct.pack("<3Q3d4f8e", *(integer(rng) for _ in range(3)), *reals)


def close(a, b):
    x, y = struct.unpack("2f", struct.pack("2I", a, b))
    return math.isclose(x, y, rel_tol=2e-6)


class Arithmetic(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        rng = random.Random(1)  # noqa: S311 (test data)
        cls.inputs = [make_input(rng) for _ in range(CASES)]
        flags = [
            "-shared",
            "-fPIC",
            "-Xclang",
            "-ffloat16-excess-precision=none",
            "-lm",
        ]
        with tempfile.NamedTemporaryFile() as library:
            library.write(clang("arithmetic.c", *EXACT, *flags))
            library.flush()
            host = ctypes.CDLL(library.name)
        out, cls.lines = (ctypes.c_uint64 * 1000)(), (ctypes.c_int * 1000)()
        cls.expected = []
        for data in cls.inputs:
            cls.count = host.onHost(data, out, cls.lines)
            cls.expected += out[: cls.count]

    def check(self, module, kernel, grid, block):
        data = b"".join(self.inputs)
        out = Buffer(8 * len(self.expected))
        module.run(
            kernel, Buffer(len(data), data), out, self.count, grid=grid, block=block
        )
        wrong = {}
        for i, (got, want) in enumerate(zip(out.read("Q"), self.expected, strict=True)):
            case, index = divmod(i, self.count)
            if got != want and not (index >= self.count - 4 and close(got, want)):
                line = self.lines[index]
                place = f"line {line}, result {index - self.lines[:].index(line)}"
                wrong.setdefault(place, f"case {case}: {got:#x}, not {want:#x}")
        self.assertFalse(wrong)

    def test_targets(self):
        self.assertGreater(self.count, 200)
        others = [("gfx1151",), ("gfx1100", "-mwavefrontsize64")]
        for target, *flags in [*((t,) for t in TARGETS), *others]:
            module = Module("arithmetic.c", target, *EXACT, *flags)
            with self.subTest(target=target, flags=flags, unit="vector"):
                self.check(module, "perLane", [CASES // 64], [64])
            with self.subTest(target=target, flags=flags, unit="scalar"):
                self.check(module, "perWave", [CASES], [1])


if __name__ == "__main__":
    unittest.main()
