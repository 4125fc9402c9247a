"""Each fault is planted, and where it has a remedy, the mended kernel runs."""

import unittest

import numpy as np
from cuda_driver import (
    Buffer,
    CudaError,
    per_thread,
    run,
    simulator_only,
    tensor_map,
    wait,
)
from test_hopper import BARRIER, INIT, LOAD, expect

WGMMA = """bfe.u32 %r9, %s, 4, 14; cvt.u64.u32 %d1, %r9; wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
        {%r0, %r1, %r2, %r3}, %d1, %d1, 0, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned;"""
WGMMA_WAIT = "wgmma.wait_group.sync.aligned 0;"
BULK_LOAD = f"{INIT} {expect(64)} cp.async.bulk.{LOAD} [%s], [%a0], 64, [{BARRIER}];"
BULK_STORE = """cp.async.bulk.global.shared::cta.bulk_group [%a0], [%s], 64;
    cp.async.bulk.commit_group;"""
READ, WRITE = "ld.shared.b32 %r8, [%s];", "st.shared.b32 [%s], %t;"


def buffer(*shape):
    return Buffer(np.zeros(shape or 32, np.uint16))


@simulator_only
class Faults(unittest.TestCase):
    def fails(self, message, body, *arguments, **options):
        with self.assertRaisesRegex(CudaError, message):
            run(body, *arguments or [buffer()], **options)

    def needs(self, message, before, remedy, after, *arguments, **options):
        self.fails(message, before + after, *arguments, **options)
        run(before + remedy + after, *arguments or [buffer()], **options)

    def test_a_fault_names_its_place(self):
        self.fails(
            r"kernel k: PTX line 9 \(st.global.b32\), block \(0,0,0\), thread 16: "
            "global access of 4 bytes at offset 64 of an allocation of 64 bytes",
            "mad.wide.u32 %d1, %t, 4, %a0; st.global.b32 [%d1], %t;",
        )

    def test_addresses(self):
        self.fails("at offset -4 of an allocation", "ld.global.b32 %r0, [%a0+-4];")
        self.fails("not aligned to 8", "ld.global.v2.b32 {%r0, %r1}, [%a0+4];")
        self.fails(
            "shared access of 4 bytes at offset 16384", "ld.shared.b32 %r0, [%s+16384];"
        )
        self.fails("local access", ".local .b32 one; ld.local.b32 %r0, [one+4];")

    def test_what_it_cannot_run_is_refused(self):
        self.fails(
            "PTX line 9: sad.u32: .* does not know this instruction",
            "sad.u32 %r0, 1, 2, 3;",
        )
        self.fails("does not know the modifier .cc", "add.cc.u32 %r0, 1, 2;")
        self.fails("'%r80' is not declared", "mov.b32 %r0, %r80;")

    def test_shared_memory_starts_as_nan(self):
        self.assertTrue(
            np.isnan(per_thread("ld.shared.b32 %r0, [%s];").view(np.float32)).all()
        )

    def test_a_missing_barrier_shows_in_one_of_two_blocks(self):
        before = "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.b32 [%s], 7;"
        after = "ld.shared.b32 %r0, [%s];"
        self.assertFalse((per_thread(before + after, threads=64, grid=2) == 7).all())
        self.assertTrue(
            (per_thread(before + "bar.sync 0;" + after, threads=64, grid=2) == 7).all()
        )

    def test_copies_must_be_waited_for(self):
        copy = """cp.async.ca.shared.global [%s], [%a0], 4;
            cp.async.commit_group; cp.async.wait_group 1;"""
        self.needs(
            "has not been waited for", copy, "cp.async.wait_group 0;", READ, threads=1
        )
        self.needs("has not been waited for", BULK_LOAD, wait(BARRIER), READ, threads=1)
        self.needs("exits while a bulk copy", BULK_LOAD, wait(BARRIER), "", threads=1)
        drain = "cp.async.bulk.wait_group.read 0;"
        self.needs("is overwritten", BULK_STORE, drain, WRITE, threads=1)
        self.needs("exits while a bulk store", BULK_STORE, drain, "", threads=1)

    def test_wgmma_must_be_waited_for(self):
        after = "bar.sync 0;" + WRITE
        self.needs("is overwritten", WGMMA, WGMMA_WAIT, after, threads=128)
        copied, used = WGMMA + "mov.b32 %r4, %r0;", "add.f32 %r5, %r4, %r4;"
        self.needs("accumulator is read", copied, WGMMA_WAIT, used, threads=128)

    def test_stores_need_a_proxy_fence(self):
        after = "bar.sync 0;" + WGMMA + WGMMA_WAIT
        self.needs(
            "no fence.proxy.async", WRITE, "fence.proxy.async;", after, threads=128
        )

    def test_deadlock_says_who_waits(self):
        self.fails(
            r"deadlock\n.*warp 0 .*mbarrier.try_wait.* waits for an mbarrier\n"
            r".*warp 0 lanes 0xfffffffe .* waits for the other lanes of its warp\n"
            r".*warp 1 .*\(bar.sync\) waits for the other warps\n"
            ".*phase 0 lacks 0 of 1 arrivals and 64 bytes",
            f"""setp.ne.u32 %p0, %t, 0; @%p0 bra end;
                {INIT} {expect(64)} {wait(BARRIER)} end: bar.sync 0;""",
            threads=64,
        )

    def test_a_block_must_outlive_accesses_to_it(self):
        store = "mapa.shared::cluster.u32 %r1, %s, 0; st.shared::cluster.b32 [%r1], 1;"
        sync = "barrier.cluster.arrive; barrier.cluster.wait;"
        self.needs("has exited", store, sync, "", grid=2, cluster=2)

    def test_register_budget(self):
        body = """setp.lt.u32 %p0, %t, 128; @%p0 setmaxnreg.dec.sync.aligned.u32 40;
            @!%p0 setmaxnreg.inc.sync.aligned.u32 {};"""
        options = {"threads": 384, "directives": ".maxntid 384"}
        run(body.format(232), **options)
        self.fails("waits for registers", body.format(240), **options)
        self.fails("cannot raise 168 registers to 160", body.format(160), **options)
        lower = "setmaxnreg.dec.sync.aligned.u32 176;"
        self.fails("cannot lower 168 registers to 176", lower, **options)

    def test_an_overlapped_launch_waits_for_its_input(self):
        data = buffer()
        write, read = "st.global.b32 [%a0], 1;", "ld.global.b32 %r0, [%a0];"
        run(write, data)
        self.fails("before griddepcontrol.wait", read, data, overlap=True)
        run(write, data)
        run("griddepcontrol.wait;" + read, data, overlap=True)

    def test_launch_limits(self):
        self.fails("dynamic shared memory", "", shared=227 * 1024 + 1)
        self.fails(
            "256 threads; the limit is 128", "", threads=256, directives=".maxntid 128"
        )
        self.fails("does not divide", "", grid=3, cluster=2)

    def test_tensor_coordinates(self):
        copy = (
            INIT
            + f"""cp.async.bulk.tensor.2d.{LOAD}
                [%s+{{}}], [%a0, {{{{{{}}, 0}}}}], [{BARRIER}];"""
        )
        descriptor = tensor_map(buffer(8, 8), [8, 8])
        self.fails("innermost coordinate 1", copy.format(0, 1), descriptor, threads=1)
        self.fails("not aligned to 128", copy.format(64, 0), descriptor, threads=1)

    def test_tensor_map_arguments(self):
        image = buffer(1, 4, 4, 8)
        for message, arguments in [
            (r"globalStrides\[0\] is 24", (buffer(4, 12), [8, 4])),
            (r"boxDim\[1\] is 257", (buffer(4, 8), [8, 257])),
            ("inner size in bytes is 8", (buffer(4, 8), [4, 4])),
            ("swizzled box's inner size in bytes is 64", (buffer(4, 32), [32, 4], 32)),
            (r"elementStrides\[1\] is 9", (buffer(4, 8), [8, 4], 0, [1, 9])),
            (
                r"LowerCorner\[0\] is -129",
                (image, [8, 4], 0, None, ([-129, 0], [0, 0])),
            ),
            ("empty along axis 2", (image, [8, 4], 0, None, ([0, 0], [0, -4]))),
            ("pixelsPerColumn is 1025", (image, [8, 1025], 0, None, ([0, 0], [0, 0]))),
        ]:
            with self.subTest(message), self.assertRaisesRegex(CudaError, message):
                tensor_map(*arguments)
