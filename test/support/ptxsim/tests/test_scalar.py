"""Arithmetic, conversion, control flow and exchanges within a warp."""

import unittest

import numpy as np
from cuda_driver import Buffer, per_thread
from numpy.testing import assert_array_equal

LANES = np.arange(32)


def f32(value):
    return f"0f{np.float32(value).view(np.uint32):08x}"


def bits(value):
    return int(np.float32(value).view(np.uint32))


def half(instruction):
    return f"{instruction}; cvt.u32.u16 %r0, %h0"


def wide(instruction):
    return f"{instruction}; mov.b64 {{%r1, %r0}}, %d1"


def flag(instruction):
    return f"{instruction}; selp.b32 %r0, 1, 0, %p0"


NAN, INF = float("nan"), float("inf")

INTEGER = [
    ("mul.hi.s32 %r0, -3, 0x40000000", -1),
    ("mul.hi.u32 %r0, -3, 0x40000000", 0x3FFFFFFF),
    (wide("mul.wide.s32 %d1, -2, 3"), -1),
    (wide("mad.wide.u32 %d1, -2, 3, 6"), 3),
    (wide("mul.hi.u64 %d1, -1, 0x500000001"), 5),
    ("div.s32 %r0, -7, 2", -3),
    ("rem.s32 %r0, -7, 2", -1),
    ("div.u32 %r0, -7, 2", 0x7FFFFFFC),
    ("min.s32 %r0, -1, 1", -1),
    ("min.u32 %r0, -1, 1", 1),
    ("abs.s32 %r0, -5", 5),
    ("mov.b32 %r1, 0x1ffff; add.s16x2 %r0, %r1, %r1", 0x2FFFE),
    ("shr.s32 %r0, -8, 40", -1),
    ("shl.b32 %r0, 1, 32", 0),
    # The carry out of a register must not come back in.
    ("add.u32 %r1, -1, 3; shr.u32 %r0, %r1, 1", 1),
    ("shf.l.wrap.b32 %r0, 0xab000000, 0x12345678, 40", 0x345678AB),
    ("shf.r.clamp.b32 %r0, 1, 2, 40", 2),
    ("bfe.s32 %r0, 0xf00, 8, 4", -1),
    ("bfe.u32 %r0, 0xf0000000, 28, 8", 15),
    ("bfi.b32 %r0, 0xab, -1, 8, 4", 0xFFFFFBFF),
    ("prmt.b32 %r0, 0x33228100, 0x77665544, 0x9741", 0xFF774481),
    ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a", 0x6A),
    ("popc.b32 %r0, -1", 32),
    ("clz.b32 %r0, 256", 23),
    ("brev.b32 %r0, 6", 0x60000000),
    ("dp4a.s32.u32 %r0, 0xff02, 0xff03, 10", 10 + 6 - 255),
    ("mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1", -128),
    ("mov.b32 %r1, 300; cvt.sat.s8.s32 %r0, %r1", 127),
    (flag("setp.lt.s32 %p0, -1, 0"), 1),
    (flag("setp.lt.u32 %p0, -1, 0"), 0),
    (flag("setp.eq.s32 %p2, 0, 1; setp.gt.and.s32 %p1|%p0, 0, 1, !%p2"), 1),
]

FLOAT = [
    (
        f"fma.rn.f32 %r0, {f32(1 + 2**-12)}, {f32(1 + 2**-12)}, {f32(-1)}",
        bits(2**-11 + 2**-24),
    ),
    (f"add.rz.f32 %r0, {f32(1)}, {f32(-(2**-100))}", 0x3F7FFFFF),
    (f"add.rp.f32 %r0, {f32(1)}, {f32(2**-100)}", 0x3F800001),
    (f"mul.ftz.f32 %r0, {f32(-(2**-126))}, {f32(0.5)}", 0x80000000),
    (f"add.sat.f32 %r0, {f32(1)}, {f32(1)}", bits(1)),
    (f"max.f32 %r0, {f32(NAN)}, {f32(2)}", bits(2)),
    (f"max.NaN.f32 %r0, {f32(NAN)}, {f32(2)}", 0x7FFFFFFF),
    (f"min.f32 %r0, {f32(0)}, {f32(-0.0)}", 0x80000000),
    (f"copysign.f32 %r0, {f32(-1)}, {f32(2)}", bits(-2)),
    (f"div.rn.f32 %r0, {f32(1)}, {f32(3)}", bits(1 / 3)),
    (f"div.approx.f32 %r0, {f32(2**127)}, {f32(2**127)}", 0),
    (f"ex2.approx.f32 %r0, {f32(3)}", bits(8)),
    (f"sqrt.rn.f32 %r0, {f32(2)}", bits(2**0.5)),
    (flag(f"setp.ne.f32 %p0, {f32(NAN)}, {f32(1)}"), 0),
    (flag(f"setp.ltu.f32 %p0, {f32(NAN)}, {f32(1)}"), 1),
    (
        """mov.b32 %r1, 0x7e003c00; mov.b32 %r2, 0x40004000;
        set.geu.u32.f16x2 %r0, %r1, %r2""",
        0xFFFF0000,
    ),
    ("mov.b32 %r1, 0x7fc03f80; set.num.bf16x2.bf16x2 %r0, %r1, %r1", 0x3F80),
    ("mov.b32 %r1, 0x40003c00; fma.rn.f16x2 %r0, %r1, %r1, %r1", 0x46004000),
    ("mov.b32 %r1, 0x40003f80; fma.rn.bf16x2 %r0, %r1, %r1, %r1", 0x40C04000),
    (f"cvt.rni.s32.f32 %r0, {f32(2.5)}", 2),
    (f"cvt.rzi.s32.f32 %r0, {f32(-1e20)}", 0x80000000),
    (f"cvt.rzi.u32.f32 %r0, {f32(NAN)}", 0),
    (f"cvt.rmi.f32.f32 %r0, {f32(-0.5)}", bits(-1)),
    ("mov.b64 %d1, 0x1000001000000001; cvt.rn.f32.u64 %r0, %d1", bits(2**60) + 1),
    (half(f"cvt.rz.f16.f32 %h0, {f32(1e6)}"), 0x7BFF),
    (half(f"cvt.rn.bf16.f32 %h0, {f32(1 + 3 * 2**-8)}"), 0x3F82),
    (f"cvt.rn.relu.f16x2.f32 %r0, {f32(1)}, {f32(-1)}", 0x3C000000),
    (f"cvt.rna.tf32.f32 %r0, {f32(1 + 2**-11)}", bits(1 + 2**-10)),
    (half(f"cvt.rn.satfinite.e4m3x2.f32 %h0, {f32(INF)}, {f32(-(2**-9))}"), 0x7E81),
    (half(f"cvt.rn.satfinite.e5m2x2.f32 %h0, {f32(1e9)}, {f32(1.125)}"), 0x7B3C),
    ("mov.b16 %h0, 0x7e01; cvt.rn.f16x2.e4m3x2 %r0, %h0", 0x5F001800),
]


class Values(unittest.TestCase):
    def test_known_results(self):
        cases = INTEGER + FLOAT
        body = "".join(
            f"{code}; st.global.b32 [%a1+{4 * i}], %r0;\n"
            for i, (code, _) in enumerate(cases)
        )
        out = Buffer(np.zeros(len(cases), np.uint32))
        per_thread(body, out, threads=1)
        for (code, expected), actual in zip(cases, out.read(), strict=True):
            with self.subTest(code):
                self.assertEqual(hex(actual), hex(expected % 2**32))

    def test_f16_rounds_as_numpy_does(self):
        # Every finite f16, and the ties between neighbours.
        exact = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
        values = np.concatenate(
            [exact, -(exact + np.append(exact[1:], np.float32(65536))) / 2]
        )
        body = """mad.lo.u32 %r1, %b, 1024, %t; mad.wide.u32 %d1, %r1, 4, %a1;
            ld.global.nc.f32 %r1, [%d1];
            cvt.rn.f16.f32 %h0, %r1; cvt.f32.f16 %r0, %h0;"""
        out = per_thread(body, Buffer(values), threads=1024, grid=len(values) // 1024)
        with np.errstate(over="ignore"):
            assert_array_equal(out.view(np.float32), values.astype(np.float16))

    def test_local_memory_through_a_generic_address(self):
        body = """.local .align 8 .b8 depot[8];
            mov.u64 %d1, depot; cvta.local.u64 %d2, %d1; neg.s32 %r1, %t;
            st.v2.b32 [%d2], {%t, %r1}; bar.sync 0; ld.local.s8 %r0, [%d1+4];"""
        assert_array_equal(per_thread(body).view(np.int32), -LANES)

    def test_atomics_give_each_thread_its_own_ticket(self):
        counter = Buffer(np.zeros(1, np.uint32))
        tickets = per_thread(
            "atom.relaxed.gpu.global.inc.u32 %r0, [%a1], 127;",
            counter,
            threads=64,
            grid=2,
        )
        assert_array_equal(np.sort(tickets), np.arange(128))
        assert_array_equal(counter.read(), [0])


class Lanes(unittest.TestCase):
    def test_lanes_meet_again_after_a_divergent_loop(self):
        # The loop lies after the join, so the lowest address does not find it.
        body = """mov.b32 %r1, 0; mov.b32 %r2, %t;
            setp.ne.u32 %p0, %t, 0; @%p0 bra loop;
            join: shfl.sync.bfly.b32 %r0, %r1, 31, 31, -1; bra end;
            loop: add.u32 %r1, %r1, %r2; sub.u32 %r2, %r2, 1;
            setp.ne.u32 %p0, %r2, 0; @%p0 bra loop; bra join;
            end:"""
        assert_array_equal(per_thread(body), LANES.cumsum()[::-1])

    def test_scopes_hide_registers_and_labels(self):
        scope = """{ .reg .b32 %r1; mov.b32 %r1, 5; bra skip; mov.b32 %r1, 7;
            skip: add.u32 %r0, %r0, %r1; }"""
        body = (
            f"mov.b32 %r0, 0; mov.b32 %r1, 100; {scope} {scope} add.u32 %r0, %r0, %r1;"
        )
        assert_array_equal(per_thread(body), 110)

    def test_indexed_branch(self):
        body = """and.b32 %r1, %t, 1;
            table: .branchtargets even, odd; brx.idx %r1, table;
            odd: mov.b32 %r0, 9; bra end; even: mov.b32 %r0, 4; end:"""
        assert_array_equal(per_thread(body), 4 + LANES % 2 * 5)

    def test_exchanges(self):
        body = """shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1;
            shfl.sync.up.b32 %r1, %t, 3, 0, -1;
            shfl.sync.idx.b32 %r2, %t, 2, 0x101f, -1;
            setp.lt.u32 %p0, %t, 5; vote.sync.ballot.b32 %r3, !%p0, -1;
            redux.sync.add.u32 %r4, %t, -1;
            elect.sync _|%p0, -1; selp.b32 %r5, 1, 0, %p0;"""
        down, up, index, ballot, total, elected = per_thread(body, words=6).T
        assert_array_equal(down, np.where(LANES % 8 < 5, LANES + 3, LANES))
        assert_array_equal(up, np.where(LANES < 3, LANES, LANES - 3))
        assert_array_equal(index, LANES // 16 * 16 + 2)
        assert_array_equal(ballot, 0xFFFFFFE0)
        assert_array_equal(total, LANES.sum())
        self.assertEqual(elected.sum(), 1)

    def test_barrier_counts_votes(self):
        body = "setp.lt.u32 %p0, %t, 41; bar.red.popc.u32 %r0, 1, 96, %p0;"
        assert_array_equal(per_thread(body, threads=96), 41)
