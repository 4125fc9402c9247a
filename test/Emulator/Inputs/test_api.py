import ctypes
import os
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

from emulator import HERE, TARGETS, Buffer, HipError, Module, call, code_object, hip

SOURCE = """
KERNEL __attribute__((amdgpu_flat_work_group_size(1, 256)))
mark(GLOBAL u32 *out, u32 stride) {
  out[(u64)GROUP * stride] = GROUP + 1;
}
KERNEL strided(u32 stride) {
  __asm__ volatile("ds_write_b32 %0, %0" ::"v"(THREAD * stride));
}
KERNEL wide(GLOBAL u32 *offsets, u32 reads) {
  typedef VECTOR(u32, 4) u32x4;
  typedef __attribute__((address_space(3))) volatile u32x4 Wide;
  *(Wide *)(u64)offsets[THREAD] = 0;
  if (reads)
    (void)*(Wide *)(u64)offsets[THREAD];
}
"""


class Api(unittest.TestCase):
    def setUp(self):
        self.module = Module(SOURCE, "gfx942")
        self.addCleanup(hip.dnnemu_workgroups_sample, c_uint64(0))

    def test_program_built_against_hips_headers(self):
        library = Path(os.environ["DNN_HIP_LIBRARY"])
        with tempfile.TemporaryDirectory() as folder:
            program, image = Path(folder, "client"), Path(folder, "mark.hsaco")
            image.write_bytes(code_object(SOURCE, "gfx1100"))
            build = ["clang", "-D__HIP_PLATFORM_AMD__", HERE / "client.c", library]
            subprocess.run(
                [*build, f"-Wl,-rpath,{library.parent}", "-o", program], check=True
            )
            environment = {**os.environ, "DNN_EMU_TARGET": "gfx90a:xnack-,gfx1100"}
            output = subprocess.check_output(
                [program, image], env=environment, text=True
            )
        self.assertEqual(
            output.splitlines(),
            [
                "gfx90a:xnack-: 104 processors, wave 64, 65536 bytes of LDS",
                "gfx1100: 48 processors, wave 32, 65536 bytes of LDS",
                "1 7 2 7",
            ],
        )

    def test_properties_of_hip_6(self):
        properties, device = ctypes.create_string_buffer(1472), ctypes.c_int()
        call("hipGetDevice", byref(device))
        call("hipGetDevicePropertiesR0600", properties, device)
        self.assertEqual(properties.raw[1160:1167], b"gfx942\0")

    def test_launch_limits(self):
        refused = {
            "the grid is 0 in y": {"grid": (1, 0)},
            "65537 workgroups in z": {"grid": (1, 1, 65537)},
            "2147483648 workgroups in x": {"grid": [2**31], "block": [1]},
            r"2\^32 threads or more": {"grid": [2**26], "block": [64]},
            "257 threads, and the kernel allows 256": {"block": [257]},
            "65537 bytes of LDS": {"lds": 65537},
        }
        for message, launch in refused.items():
            with self.assertRaisesRegex(HipError, f"kernel 'mark': .*{message}"):
                self.module.run("mark", Buffer(4), 0, **launch)

    def test_refusals(self):
        image, handle = code_object(SOURCE, "gfx942"), byref(c_void_p())
        with self.assertRaisesRegex(HipError, "no kernel 'absent'"):
            self.module.function("absent")
        with self.assertRaisesRegex(HipError, "not an ELF file"):
            call("hipModuleLoadData", handle, b"text")
        with self.assertRaisesRegex(HipError, "overrun an allocation of 4 bytes"):
            Buffer(4, b"12345")
        with self.assertRaisesRegex(HipError, "no target 'gfx924'; it has gfx906"):
            call("dnnemu_target_select", b"gfx924", None)
        call("hipModuleUnload", self.module.handle)
        with self.assertRaisesRegex(HipError, "not a live module"):
            self.module.function("mark")
        call("dnnemu_target_select", b"gfx950", None)
        with self.assertRaisesRegex(
            HipError, "for gfx942, and the emulated device is gfx950"
        ):
            call("hipModuleLoadData", handle, image)

    def test_sampling_scales_the_counters(self):
        full = self.module.run("mark", Buffer(36), 1, grid=[9])
        hip.dnnemu_workgroups_sample(c_uint64(3))
        out = Buffer(36)
        sampled = self.module.run("mark", out, 1, grid=[9])
        self.assertEqual(out.read(), [1, 0, 0, 0, 5, 0, 0, 0, 9])
        self.assertEqual(sampled, {**full, "workgroups_run": 3})

    def test_last_workgroup_beyond_4_gib(self):
        out = Buffer((6 << 30) + 4)
        hip.dnnemu_workgroups_choose((ctypes.c_int64 * 2)(5, -1), c_size_t(2))
        counters = self.module.run("mark", out, 1024, grid=[(6 << 18) + 1])
        self.assertEqual(out.read(offset=6 << 30), [(6 << 18) + 1])
        self.assertEqual(counters["workgroups_run"], 2)

    def test_host_memory(self):
        data = (ctypes.c_uint32 * 2)()
        pointer = c_void_p(ctypes.addressof(data))
        call("dnnemu_memory_register", pointer, c_size_t(8))
        self.module.run("mark", pointer, 1, grid=[2])
        self.assertEqual(data[:], [1, 2])
        call("dnnemu_memory_unregister", pointer)
        with self.assertRaisesRegex(HipError, "outside any allocation"):
            self.module.run("mark", pointer, 1)

    def test_threads_with_targets_of_their_own(self):
        def run(target):
            out = Buffer(4000)
            counters = Module(SOURCE, target).run("mark", out, 1, grid=[1000])
            return out.read(), counters["workgroups"]

        with ThreadPoolExecutor(4) as pool:
            for result in pool.map(run, TARGETS):
                self.assertEqual(result, (list(range(1, 1001)), 1000))

    def test_bank_conflicts(self):
        cases = [
            ("gfx942", 4, 2, 0),
            ("gfx942", 0, 2, 0),
            ("gfx942", 8, 4, 2),
            ("gfx942", 128, 64, 62),
            ("gfx950", 4, 1, 0),
            ("gfx950", 128, 32, 31),
        ]
        for target, stride, cycles, conflicts in cases:
            counters = Module(SOURCE, target).run("strided", stride, lds=8192)
            self.assertEqual(
                (counters["lds_cycles"], counters["lds_conflict_cycles"]),
                (cycles, conflicts),
            )

    def test_lane_groups_of_wide_reads(self):
        def conflicts(target, other):
            """Of a read in which lane `other` moves into lane 0's banks."""
            offsets = Buffer.of(4096 if i == other else 16 * i for i in range(64))
            runs = [
                Module(SOURCE, target).run("wide", offsets, reads, lds=8192)
                for reads in (0, 1)
            ]
            return runs[1]["lds_conflict_cycles"] - runs[0]["lds_conflict_cycles"]

        # Lanes 8 and 16 are in lane 0's banks already, but in another group.
        self.assertEqual([conflicts("gfx942", lane) for lane in (8, 16, 20)], [0, 0, 1])
        self.assertEqual(
            [conflicts("gfx950", lane) for lane in (16, 12, 27)], [0, 1, 1]
        )


if __name__ == "__main__":
    unittest.main()
