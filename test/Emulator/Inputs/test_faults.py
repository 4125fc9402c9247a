import ctypes
import unittest

from emulator import CDNA, TARGETS, Buffer, HipError, Module, hip

EARLY = "use of a load's result before its wait count allows: "
OUTSIDE = "global access outside any allocation: "
RACE = "LDS race between waves: "
LOAD, STORE = "ds_(read|load)", "ds_(write|store)"


class Faults(unittest.TestCase):
    threads = 128

    def check(self, kernel, cause, instruction, lane, targets=TARGETS):
        """Run the kernel as written, then with its fault switched on."""
        for target in targets:
            with self.subTest(target=target):
                module = Module("faults.c", target)
                launch = {"block": [self.threads], "lds": 1024}
                module.run(kernel, Buffer(512), 0, **launch)
                place = rf"in kernel '{kernel}' at \+0x\w+ `{instruction}.*`"
                report = f"^{cause}.*; {place}, .*{lane}$"
                with self.assertRaisesRegex(HipError, report):
                    module.run(kernel, Buffer(512), 1, **launch)

    def test_global_access_outside(self):
        past = "4 bytes at 0x.*, offset 512 of an allocation of 512 bytes"
        self.check("readsOutside", OUTSIDE + "reads " + past, "global_load", "lane 20")
        self.check(
            "writesOutside", OUTSIDE + "writes.*offset -4", "global_store", "lane 0"
        )
        self.check(
            "bufferOutside", OUTSIDE + "writes " + past, "buffer_store", "lane 16"
        )

    def test_disputed_range_check(self):
        self.check(
            "disputedOffset", "the result depends on .*soffset", "buffer_load", "lane 3"
        )

    def test_lds_race(self):
        self.check(
            "readAfterWrite", RACE + "reads byte 0, which wave 0 writes", LOAD, "lane 5"
        )
        self.check(
            "writeAfterRead",
            RACE + "writes byte 276, which another wave reads",
            STORE,
            "lane 5",
        )
        self.check(
            "writeAfterWrite",
            RACE + "writes byte 0, which wave 0 writes",
            STORE,
            "lane 5",
        )
        self.check("barrierWithoutWait", RACE + "reads byte 256", LOAD, "lane 0")

    def test_lds_never_written(self):
        self.check("neverWritten", "read of LDS never written: byte 12", LOAD, "lane 3")

    def test_lds_outside(self):
        self.check(
            "outsideLds", "LDS access outside the workgroup's 1536", STORE, "lane 0"
        )

    def test_scratch_outside(self):
        self.check("outsideScratch", "scratch access outside", r"\w+_store", "lane 7")

    def test_wmma_needs_copies(self):
        self.check(
            "unequalHalves", "WMMA needs the same", "v_wmma", "lane 18", ["gfx1100"]
        )

    def test_wait_counts(self):
        move = "v_mov_b32"
        self.check("earlyVector", EARLY + r"v20, .* (vm|load)cnt\(1\)", move, "lane 0")
        self.check(
            "earlyOverwrite", EARLY + r"v20, .* (vm|load)cnt\(0\)", move, "lane 0"
        )
        self.check("earlyLds", EARLY + r"v20, .* (lgkm|ds)cnt\(1\)", move, "lane 0")
        self.check(
            "earlyScalar", EARLY + r"s20, .* (lgkm|km)cnt\(0\)", "s_mov", "lane 0"
        )

    def test_stores_count_before_gfx10_only(self):
        for target in CDNA:
            Module("faults.c", target).run("pastStore", Buffer(512), 1)
        self.check("pastStore", EARLY + "v20", "v_mov", "lane 0", TARGETS[len(CDNA) :])

    def test_direct_load(self):
        self.threads = 64
        self.check(
            "earlyDirect", EARLY + ".*load to LDS byte 0", LOAD, "lane 0", ["gfx950"]
        )

    def test_unknown_instruction(self):
        self.check("unknown", "unknown instruction: .*v_lerp_u8", "v_lerp_u8", "lane 0")
        self.check("undecodable", "unknown instruction", ".long 0xffffffff", "lane 0")

    def test_hang(self):
        hip.dnnemu_budget_set(ctypes.c_uint64(1000))
        self.addCleanup(hip.dnnemu_budget_set, ctypes.c_uint64(0))
        self.check(
            "hangs", "the wave has not ended after 1000 instructions", "", "all lanes"
        )


if __name__ == "__main__":
    unittest.main()
