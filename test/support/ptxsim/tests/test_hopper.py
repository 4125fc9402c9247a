"""TMA, cp.async, clusters and the matrix instructions, against NumPy."""

import itertools
import unittest

import numpy as np
from cuda_driver import Buffer, per_thread, run, swizzled, tensor_map, wait
from numpy.testing import assert_array_equal

BARRIER = "%s+16376"
INIT = f"mbarrier.init.shared::cta.b64 [{BARRIER}], 1; fence.proxy.async;"
LOAD = "shared::cluster.global.mbarrier::complete_tx::bytes"


def numbered(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.uint16).reshape(shape)


def expect(count):
    return f"mbarrier.arrive.expect_tx.shared::cta.b64 _, [{BARRIER}], {count};"


def braces(values):
    return "{" + ", ".join(map(str, values)) + "}"


def shared_after(copy, descriptor, elements):
    """Return the 16-bit elements that one thread's `copy` leaves in shared memory."""
    out = Buffer(np.zeros(elements, np.uint16))
    body = f"""{INIT} {expect(2 * elements)} {copy} {wait(BARRIER)}
        cp.async.bulk.global.shared::cta.bulk_group [%a0], [%s], {2 * elements};
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    run(body, out, descriptor, threads=1)
    return out.read()


class Tma(unittest.TestCase):
    def test_tile_is_swizzled_strided_and_zero_filled(self):
        x = numbered(20, 56)
        padded = np.pad(x, ((3, 20), (8, 8)))
        for width in (0, 32, 64, 128):
            with self.subTest(width):
                columns = width // 2 or 24
                copy = f"""cp.async.bulk.tensor.2d.{LOAD}
                    [%s], [%a1, {{-8, -3}}], [{BARRIER}];"""
                descriptor = tensor_map(Buffer(x), [columns, 31], width, steps=[1, 2])
                image = shared_after(copy, descriptor, 16 * columns)
                places = swizzled(2 * np.arange(image.size), width) // 2
                assert_array_equal(image[places], padded[:31:2, :columns].ravel())

    def test_store_is_clipped(self):
        x, y = numbered(8, 16), Buffer(np.zeros((10, 24), np.uint16))
        body = f"""{INIT} {expect(256)}
            cp.async.bulk.tensor.2d.{LOAD} [%s], [%a0, {{0, 0}}], [{BARRIER}];
            {wait(BARRIER)}
            cp.async.bulk.tensor.2d.global.shared::cta.bulk_group
                [%a1, {{16, 5}}], [%s];
            cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"""
        run(
            body,
            tensor_map(Buffer(x), [16, 8], 32),
            tensor_map(y, [16, 8], 32),
            threads=1,
        )
        assert_array_equal(y.read(), np.pad(x[:5, :8], ((5, 0), (16, 0))))

    def test_im2col_gives_the_rows_of_a_convolution(self):
        # W, H, D: size, low and high padding, taps, dilation, stride, the tap to read.
        axes = np.array(
            [(7, 2, 1, 3, 2, 2, 2), (5, 1, 0, 2, 1, 3, 0), (3, 0, 1, 2, 1, 1, 1)]
        )
        for rank, first in itertools.product((1, 2, 3), (0, 4)):
            with self.subTest(rank=rank, first=first):
                size, low, high, taps, dilation, stride, tap = axes[:rank].T
                reach = (taps - 1) * dilation
                outputs = (size + low + high - reach - 1) // stride + 1
                x = numbered(2, *size[::-1], 8)
                padded = np.pad(
                    x, [(0, 0), *zip(low[::-1], high[::-1], strict=True), (0, 0)]
                )
                windows = [
                    slice(t, t + n * s, s)
                    for t, n, s in zip(tap * dilation, outputs, stride, strict=True)
                ]
                rows = padded[(slice(None), *windows[::-1])].reshape(-1, 8)

                image, *pixel = np.unravel_index(first, (2, *outputs[::-1]))
                start = [0, *(pixel[::-1] * stride - low), image]
                descriptor = tensor_map(
                    Buffer(x),
                    [8, 48],
                    steps=[1, *stride, 1],
                    corners=(-low, high - reach),
                )
                load = LOAD.replace(".global", ".global.im2col")
                copy = f"""cp.async.bulk.tensor.{rank + 2}d.{load}
                    [%s], [%a1, {braces(start)}], [{BARRIER}],
                    {braces(tap * dilation)};"""
                assert_array_equal(
                    shared_after(copy, descriptor, 48 * 8).reshape(48, 8),
                    np.pad(rows, ((0, 48), (0, 0)))[first : first + 48],
                )


class Clusters(unittest.TestCase):
    SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"

    def test_multicast_reaches_each_block(self):
        x = numbered(2, 64)
        body = f"""{INIT} {self.SYNC} {expect(256)}
            mad.lo.u32 %r1, %b, 128, %s; mov.b16 %h0, 3;
            cp.async.bulk.tensor.2d.{LOAD}.multicast::cluster
                [%r1], [%a1, {{0, %b}}], [{BARRIER}], %h0;
            {wait(BARRIER)}
            ld.shared.u16 %r0, [%s]; ld.shared.u16 %r1, [%s+128]; {self.SYNC}"""
        out = per_thread(
            body, tensor_map(Buffer(x), [64, 1]), words=2, threads=1, grid=2, cluster=2
        )
        assert_array_equal(out, [x[:, 0]] * 2)

    def test_remote_store_and_arrival(self):
        body = f"""{INIT} {self.SYNC}
            mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 1;
            mapa.shared::cluster.u32 %r2, %s, %r1;
            st.shared::cluster.b32 [%r2], %b;
            mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r2+16376];
            {wait(BARRIER)} {self.SYNC} ld.shared.b32 %r0, [%s];"""
        assert_array_equal(per_thread(body, threads=1, grid=4, cluster=2), [1, 0, 3, 2])


class CpAsync(unittest.TestCase):
    def test_zero_fill_and_arrival(self):
        x = np.arange(1, 129, dtype=np.uint32).reshape(32, 4)
        for count, suffix, arrive in [
            (32, ".noinc", ""),
            (32, "", f"mbarrier.arrive.shared.b64 _, [{BARRIER}];"),
        ]:
            body = f"""setp.eq.u32 %p0, %t, 0;
                @%p0 mbarrier.init.shared.b64 [{BARRIER}], {count}; bar.sync 0;
                mad.lo.u32 %r5, %t, 16, %s; mad.wide.u32 %d1, %t, 16, %a1;
                rem.u32 %r6, %t, 5; shl.b32 %r6, %r6, 2;
                cp.async.cg.shared.global [%r5], [%d1], 16, %r6;
                cp.async.mbarrier.arrive{suffix}.shared.b64 [{BARRIER}]; {arrive}
                {wait(BARRIER)} ld.shared.v4.b32 {{%r0, %r1, %r2, %r3}}, [%r5];"""
            kept = np.arange(4) < np.arange(32)[:, None] % 5
            assert_array_equal(per_thread(body, Buffer(x), words=4), x * kept)


def lay_out(matrix, width, transposed, leading, stride):
    """Put an (m or n) x 16 f16 matrix in 8 KiB, in PTX's canonical layout."""
    row, k = np.indices(matrix.shape)
    line = width or 16
    if transposed:
        across, down = (leading, stride) if width else (stride, leading)
        offset = (
            2 * row // line * across + 2 * row % line + k % 8 * line + k // 8 * down
        )
    else:
        offset = (
            row // 8 * stride
            + row % 8 * line
            + (2 * k if width else k // 8 * leading + k % 8 * 2)
        )
    image = np.full(4096, np.nan, np.float16)
    image[swizzled(offset, width) // 2] = matrix
    return image


class Matrices(unittest.TestCase):
    def test_wgmma_in_every_layout(self):
        random = np.random.default_rng(0)
        a, b = random.integers(-9, 9, (2, 64, 16))
        b = b[:24]
        thread, register = np.indices((128, 12))
        rows = thread // 32 * 16 + thread % 32 // 4 + register // 2 % 2 * 8
        expected = -(a @ b.T)[rows, register // 4 * 8 + thread % 4 * 2 + register % 2]
        for (mode, width), transposed in itertools.product(
            enumerate((0, 128, 64, 32)), (0, 1)
        ):
            with self.subTest(width=width, transposed=transposed):
                leading, stride = (2048 if width else 256), (1024 if width else 512)
                images = np.concatenate(
                    [lay_out(x, width, transposed, leading, stride) for x in (a, b)]
                )
                copies = "".join(
                    f"cp.async.cg.shared.global [%r20+{i}], [%d1+{i}], 16;"
                    for i in range(0, 128, 16)
                )
                body = f"""mad.lo.u32 %r20, %t, 128, %s; mad.wide.u32 %d1, %t, 128, %a1;
                    {copies}
                    cp.async.wait_all; fence.proxy.async; bar.sync 0;
                    bfe.u32 %r20, %s, 4, 14; cvt.u64.u32 %d1, %r20;
                    or.b64 %d1, %d1, {mode << 62 | stride << 28 | leading << 12:#x};
                    add.u64 %d2, %d1, 512;
                    wgmma.fence.sync.aligned;
                    wgmma.mma_async.sync.aligned.m64n24k16.f32.f16.f16
                        {braces(f"%r{i}" for i in range(12))},
                        %d1, %d2, 0, -1, 1, {transposed}, {transposed};
                    wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
                out = per_thread(body, Buffer(images), words=12, threads=128)
                assert_array_equal(out.view(np.float32), expected)

    def test_stmatrix_ldmatrix_and_mma(self):
        # x goes out as A fragments and comes back as A and, from its first 8
        # columns, as B.
        x = np.random.default_rng(0).integers(-9, 9, (16, 16))
        lane, register, element = np.indices((32, 4, 2))
        fragments = x[
            lane // 4 + register % 2 * 8, lane % 4 * 2 + register // 2 * 8 + element
        ]
        body = """mad.wide.u32 %d1, %t, 16, %a1;
            ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%d1];
            mad.lo.u32 %r20, %t, 16, %s; mov.b32 %r21, 0f3f800000;
            stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r20], {%r4, %r5, %r6, %r7};
            bar.warp.sync -1;
            ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r8, %r9, %r10, %r11}, [%r20];
            ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r12, %r13}, [%r20];
            mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3},
                {%r8, %r9, %r10, %r11}, {%r12, %r13}, {%r21, %r21, %r21, %r21};"""
        out = per_thread(body, Buffer(fragments.astype(np.float16)), words=4)
        lane, register = np.indices((32, 4))
        expected = (x @ x[:, :8] + 1)[
            lane // 4 + register // 2 * 8, lane % 4 * 2 + register % 2
        ]
        assert_array_equal(out.view(np.float32), expected)
