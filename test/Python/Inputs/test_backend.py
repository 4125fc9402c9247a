"""Runs small models through the torch.compile back end, on the emulator.

With DNN_TEST_DEVICE=cuda, on a GPU.
"""

import contextlib
import copy
import io
import itertools
import logging
import os
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.nn import functional
from torch.utils._pytree import tree_leaves

import dnngen
import dnngen.torch
from dnngen._compiler_library import compiler_library
from dnngen.torch import Backend, backend, region_op, regions

DEVICE = os.environ.get("DNN_TEST_DEVICE", "cpu")


def randn(*shape):
    return torch.randn(shape, device=DEVICE)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(4, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8)
        )
        self.skip = nn.Sequential(nn.Conv2d(4, 8, 1, 2), nn.Tanh())
        self.head = nn.Linear(8, 3)
        for tensor in (*self.main[1].parameters(), *list(self.main[1].buffers())[:2]):
            nn.init.uniform_(tensor, 0.5, 1.5)

    def forward(self, x):
        x = functional.max_pool2d((self.main(x) + self.skip(x)).relu(), 3, 2, 1)
        return self.head(functional.adaptive_avg_pool2d(x, 1).flatten(1))


def interpret(module, inputs, **_):
    """Stands in for Inductor's code generation, which takes seconds for each graph."""
    torch.fx.passes.fake_tensor_prop.FakeTensorProp(
        module,
        torch._guards.detect_fake_mode(inputs),  # noqa: SLF001
    ).propagate_dont_convert_inputs(*inputs)

    def call(args):
        return torch.fx.Interpreter(module).boxed_run(args)

    call._boxed_call = True  # noqa: SLF001
    return call


class Base(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()
        torch.backends.cudnn.allow_tf32 = False
        self.backend = Backend()
        self.declined = dnngen.torch.stats()["declined"]
        self.enterContext(mock.patch.object(logging.getLogger("dnngen"), "warning"))

    def chains(self, *, ours=True):
        placements = self.backend.placements
        return [" ".join(p.ops) for p in placements if bool(p.entry) == ours]

    def check(self, function, *shapes, gradients=True, tolerance=1e-4, **options):
        """Compare results, their strides, buffers and gradients with eager mode's."""
        inputs = [x if torch.is_tensor(x) else randn(*x) for x in shapes]
        outcomes, strides = [], []
        for compiled in (False, True):
            model = copy.deepcopy(function)
            module = model.to(DEVICE) if isinstance(model, nn.Module) else nn.Module()
            leaves = [x.clone().requires_grad_(gradients) for x in inputs]
            run = (
                torch.compile(model, backend=self.backend, **options)
                if compiled
                else model
            )
            with torch.set_grad_enabled(gradients):
                outputs = tree_leaves(run(*leaves))
            strides.append([y.squeeze().stride() for y in outputs])
            if gradients:
                seeds = [y.detach().cos() for y in outputs]
                outputs += torch.autograd.grad(
                    outputs, [*leaves, *module.parameters()], seeds
                )
            outcomes.append([*outputs, *module.buffers()])
        torch.testing.assert_close(
            outcomes[1], outcomes[0], rtol=tolerance, atol=tolerance
        )
        self.assertEqual(*strides)
        reasons = dnngen.torch.stats()["declined"].items() - self.declined.items()
        self.assertEqual([r for r, _ in reasons if "float64" not in r], [])


class InductorTest(Base):
    """The whole back end."""

    def test_inference_fuses_batch_norm_and_residual(self):
        self.check(Block().eval(), (2, 4, 9, 9), gradients=False)
        self.assertEqual(
            self.chains(),
            [
                "convolution batch_norm",
                "convolution tanh add relu",
                "max_pool2d_with_indices",
                "mean",
                "addmm",
            ],
        )
        self.assertEqual(self.chains(ours=False), [])
        self.assertRegex(
            self.backend.report(), r"dnn-gen +1 x mean: 0.6 kB, up to 2x8x3x3 f32"
        )
        self.assertIn('dnn.layout = "NHWC"', "".join(self.backend.sources.values()))
        with tempfile.TemporaryDirectory() as folder:
            self.backend.save(Path(folder, "block.dnnb"), ["gfx90a"])
            entries = dnngen.Bundle(Path(folder, "block.dnnb")).entries
        self.assertEqual({e.name for e in entries}, set(self.backend.sources))

    def test_training_takes_batch_norm(self):
        self.check(Block(), (2, 4, 9, 9))
        self.assertRegex(" ".join(self.chains()), "convolution batch_norm ")
        self.assertRegex(" ".join(self.chains()), "batch_norm_backward")
        self.assertNotRegex(" ".join(self.chains(ours=False)), "conv|mm|pool|norm")

    def test_one_kernel_serves_dynamic_sizes(self):
        model = nn.Sequential(
            nn.Conv1d(2, 4, 3), nn.ReLU(), nn.Upsample(scale_factor=2)
        )
        run = torch.compile(model.to(DEVICE), backend=self.backend, dynamic=True)
        launches = dnngen.torch.stats()["launches"]
        with torch.no_grad():
            for index, x in enumerate(
                (randn(3, 2, 9), randn(5, 2, 40), randn(2, 2, 17))
            ):
                with mock.patch.object(dnngen, "compile", wraps=dnngen.compile) as spy:
                    torch.testing.assert_close(run(x), model(x), rtol=1e-4, atol=1e-4)
                self.assertEqual(spy.call_count, index == 0)
        self.assertEqual(self.chains(), ["convolution relu", "upsample_nearest1d"])
        self.assertGreaterEqual(dnngen.torch.stats()["launches"], launches + 3)

    def test_inductors_cache_serves_us_and_keeps_us_apart(self):
        def pool(x):
            return functional.avg_pool2d(x, 2) + 17

        x = randn(1, 2, 6, 6)
        torch.compile(pool, backend=self.backend)(x)
        torch.compiler.reset()
        region_op._get_region.cache_clear()  # noqa: SLF001
        counters.clear()
        self.backend = Backend()
        launches = dnngen.torch.stats()["launches"]
        self.check(pool, x, gradients=False)
        self.assertEqual(counters["inductor"]["fxgraph_cache_hit"], 1)
        self.assertEqual(self.chains(), ["avg_pool2d add"])
        self.assertEqual(dnngen.torch.stats()["launches"], launches + 1)
        torch.compile(pool)(x)
        self.assertEqual(dnngen.torch.stats()["launches"], launches + 1)

    def test_mode_options_and_the_backends_name(self):
        seen = []

        class Spy(CustomGraphPass):
            def __call__(self, graph):
                seen.append((str(graph), torch._inductor.config.max_autotune))  # noqa: SLF001

            def uuid(self):
                return None

        x = randn(3, 4)
        for options in (
            {"options": {"post_grad_custom_pre_pass": Spy()}},
            {"mode": "max-autotune-no-cudagraphs"},
        ):
            torch.compiler.reset()
            with torch._inductor.config.patch(  # noqa: SLF001
                {"post_grad_custom_post_pass": Spy()} if "mode" in options else {}
            ):
                y = torch.compile(lambda x: x.sum(0), backend="dnngen", **options)(x)
            torch.testing.assert_close(y, x.sum(0))
        self.assertEqual(
            [("dnngen.region" in g, tunes) for g, tunes in seen],
            [(True, False), (True, True)],
        )

    def test_a_size_that_depends_on_data(self):
        def positive_mean(x):
            y = functional.avg_pool2d(x, 2)
            return y[y > 0].mean()

        x = randn(1, 2, 6, 6)
        y = torch.compile(positive_mean, backend=self.backend, fullgraph=True)(x)
        torch.testing.assert_close(y, positive_mean(x))
        self.assertIn(
            "mean (it has a size that depends on data)", self.backend.report()
        )
        self.assertRegex(self.chains()[0], "^avg_pool2d")

    def test_the_manuals_examples(self):
        manual = Path(__file__).parents[3] / "docs" / "pytorch.md"
        blocks = manual.read_text(encoding="utf-8").split("```python\n")[1:]
        given = {
            "model": nn.Conv1d(2, 4, 3, padding=1).to(DEVICE),
            "images": randn(2, 2, 8),
        }
        self.addCleanup(dnngen.torch.disable)
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()) as printed,
        ):
            for block in blocks:
                exec(block.split("```")[0], given)  # noqa: S102 (our own manual)
            entries = dnngen.Bundle("model.dnnb").entries
        self.assertRegex(
            printed.getvalue(), r"(?s)'launches': [1-9].*dnn-gen +1 x convolution"
        )
        self.assertEqual({entry.target for entry in entries}, {"gfx942", "sm_90"})


class RewriteTest(Base):
    """The rewritten graphs, with PyTorch running their other operators one by one."""

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(backend, "compile_fx_inner", interpret))

    def test_gradients_through_frozen_batch_norm(self):
        layers = nn.Sequential(
            nn.Conv1d(2, 4, 1), nn.BatchNorm1d(4), nn.Conv1d(4, 2, 1)
        )
        self.check(layers.eval(), (2, 2, 5))
        self.assertNotRegex(" ".join(self.chains(ours=False)), "norm")

    def test_instance_norm_in_16_bits_saves_no_f32_image(self):
        layers = nn.Sequential(
            nn.Conv1d(2, 4, 2), nn.InstanceNorm1d(4, affine=True), nn.Conv1d(4, 2, 1)
        )
        self.check(layers.half(), randn(2, 2, 12).half(), tolerance=2e-2)
        self.assertNotRegex(" ".join(self.chains(ours=False)), "norm")
        for source in self.backend.sources.values():
            self.assertNotIn("2x4x11xf32", source[: source.index(" {\n")])

    def test_a_unets_norms_and_concatenation(self):
        class UNet(nn.Module):
            def __init__(self):
                super().__init__()
                self.down = nn.Sequential(
                    nn.Conv1d(2, 4, 2, 2), nn.InstanceNorm1d(4, affine=True)
                )
                self.up = nn.ConvTranspose1d(4, 2, 2, 2)
                self.last = nn.Sequential(nn.GroupNorm(2, 4), nn.SiLU())

            def forward(self, x):
                return self.last(torch.cat([x, self.up(self.down(x))], 1))

        self.check(UNet(), (2, 2, 8))
        self.assertEqual(" ".join(self.chains()).count(" group_norm "), 2)
        self.assertIn(" cat ", " ".join(self.chains()))

    def test_norms_that_follow_nothing_of_ours_are_decomposed(self):
        self.check(nn.Sequential(nn.BatchNorm1d(4), nn.GroupNorm(2, 4)), (3, 4, 5))
        self.assertEqual(self.chains(), [])

    def test_interpolate_stays_one_operator_in_its_own_type(self):
        def resize(x):
            linear = functional.interpolate(x, (5, 7), mode="bilinear")
            return linear, functional.interpolate(x, scale_factor=2)

        self.check(resize, randn(1, 2, 3, 4).half(), tolerance=1e-2)
        for name in (
            "nearest2d",
            "bilinear2d",
            "nearest2d_backward",
            "bilinear2d_backward",
        ):
            self.assertRegex(" ".join(self.chains()), rf"upsample_{name}\b")
        self.assertEqual(self.chains(ours=False), [])
        self.assertNotIn("f32>", "".join(self.backend.sources.values()))

    def test_numbers_as_first_operands(self):
        def chain(x):
            y = functional.max_pool1d(x, 1)
            first = (
                torch.div(1, y),
                torch.sub(2, y),
                torch.mul(3, y),
                torch.add(4, y, alpha=2),
            )
            return *first, 1 - y, 2 / y, torch.pow(2, y), torch.where(y > 0, 1.0, y)

        self.check(chain, (2, 3, 4), gradients=False)
        self.assertRegex(self.chains()[0], "^max_pool2d_with_indices.* div")

    def test_activations_and_their_gradients(self):
        def activations(x):
            f, y = functional, functional.avg_pool2d(x, 1) * 3
            ops = (f.silu, f.gelu, f.hardswish, f.hardsigmoid, f.relu6, f.leaky_relu)
            ops += (torch.sigmoid, lambda y: f.gelu(y, approximate="tanh"))
            return tuple(op(y) for op in ops)

        self.check(activations, (1, 2, 8, 8))
        self.assertRegex(self.chains()[0], "erf.* tanh")

    def test_snake_and_select(self):
        def chain(x, alpha):
            y = functional.avg_pool1d(x, 2)
            y = y + (alpha * alpha + 1).reciprocal() * (alpha * y).sin() ** 2
            return torch.where(y > 0.5, y.abs().log(), y.cos())

        self.check(chain, (2, 3, 16), (3, 1), gradients=False)
        self.assertEqual(self.chains(ours=False), [])

    def test_a_written_cast_rounds(self):
        def residue(x):
            y = functional.max_pool1d(x, 1)
            return (y - y.half()) * 4096

        self.check(residue, (2, 4, 16), gradients=False)
        self.assertEqual(self.chains(ours=False), [])

    def test_reductions_and_losses(self):
        def reductions(x, target):
            losses = functional.l1_loss(x, target), functional.mse_loss(x, target)
            return (
                *losses,
                *x.max(1),
                x.amin(-1, keepdim=True),
                (x * x).mean((0, 2)).sqrt(),
            )

        self.check(reductions, (3, 5, 4), (3, 5, 4), gradients=False)
        self.assertIn("mul mean sqrt", self.chains())
        self.assertIn("sub abs mean", self.chains())

    def test_inductor_keeps_layer_norm_softmax_and_large_bare_gemms(self):
        layers = (
            nn.Linear(8, 16),
            nn.GELU(),
            nn.Linear(16, 8),
            nn.LayerNorm(8),
            nn.Softmax(-1),
        )
        x = randn(2, 3, 8).half()
        with mock.patch.object(regions, "_LARGE_GEMM", 1):
            self.check(
                nn.Sequential(*layers).half(), x, gradients=False, tolerance=1e-2
            )
        (ours,) = self.chains()
        self.assertRegex(ours, "^addmm .*erf")
        self.assertIn("addmm (it is large and has no epilogue", self.backend.report())

    def test_operators_that_depend_on_strides_get_the_traced_ones(self):
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.Sequential(nn.Conv2d(2, 4, 1), nn.Conv2d(4, 4, 1))

            def forward(self, x):
                y = self.layers(x)
                return (
                    y.as_strided((5,), (3,)) * 2,
                    torch.view_as_complex(y).abs(),
                    y.cumsum(1),
                )

        self.check(Model(), (2, 2, 3, 2), gradients=False)

    def test_training_needs_no_more_memory_than_eager_mode(self):
        layers = [
            layer
            for _ in range(8)
            for layer in (nn.Conv1d(4, 4, 1, bias=False), nn.ReLU())
        ]
        model, x = nn.Sequential(*layers[:-1]).to(DEVICE), randn(2, 4, 256)
        run = torch.compile(model, backend=self.backend)
        run(x).sum().backward()
        self.assertLessEqual(measure_peak(run, x), measure_peak(model, x))

    def test_followers_join_a_region_that_has_been_cut(self):
        def branches(x):
            a, b = functional.avg_pool1d(x, 2), functional.max_pool1d(x, 2)
            return a.exp(), b.tanh()

        with mock.patch.object(regions, "_MOST_ROOTS", 1):
            self.check(branches, (2, 3, 4), gradients=False)
        self.assertEqual(len(self.backend.sources), 2)
        self.assertEqual(self.chains(ours=False), [])

    def test_training_with_a_dynamic_length_that_a_layer_multiplies(self):
        x = randn(1, 2, 5)
        self.check(nn.ConvTranspose1d(2, 2, 8, 8, bias=False), x, dynamic=True)
        self.assertEqual(self.chains(), ["convolution", "convolution_backward"])
        self.assertTrue(all("?" in text for text in self.backend.sources.values()))

    def test_a_reduction_of_constants(self):
        self.check(lambda x: x * torch.full((9, 4), 2.0, device=DEVICE).prod(0), (3, 4))

    def test_a_misaligned_tensor(self):
        x = randn(13)[1:].view(3, 4)
        torch.testing.assert_close(
            torch.compile(lambda x: x.sum(0), backend=self.backend)(x), x.sum(0)
        )

    def test_says_why_pytorch_runs_an_operator(self):
        self.check(lambda x: functional.max_pool1d(x.double(), 2), (3, 4))
        self.assertIn(
            "indices (it has a tensor of torch.float64)", self.backend.report()
        )
        self.backend = Backend(["--require-record", "--no-user-db"])
        with self.assertWarnsRegex(UserWarning, "dnn-gen refuses it: .*record"):
            self.check(lambda x: x.mean(0), (3, 4), gradients=False)
        self.assertEqual(self.chains(), [])

    def test_warns_of_spills_only_in_a_config_that_the_user_chose(self):
        def compile_loudly(*args, **options):
            bundle = dnngen.compilation.compile(*args, **options)
            bundle.warnings.append("dnn-gen: the config a spills registers; using b")
            return bundle

        with (
            mock.patch.object(dnngen, "compile", compile_loudly),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("error", "dnn-gen")
            self.check(lambda x: x.mean(1), (3, 4), gradients=False)
            self.backend.flags = ["--config", "threads=64"]
            with self.assertRaisesRegex(UserWarning, "spills"):
                self.backend.save("unused.dnnb")

    def test_passes_the_compilers_other_warnings_on(self):
        self.backend.flags = ["--perf-db", __file__]
        with self.assertWarnsRegex(UserWarning, "^dnn-gen: .*unreadable line"):
            self.check(lambda x: x.mean(0), (3, 4), gradients=False)

    def test_compiles_for_the_boards_compute_units(self):
        create = compiler_library().dnn_compiler_create
        with mock.patch.object(
            compiler_library(), "dnn_compiler_create", wraps=create
        ) as spy:
            self.check(lambda x: x.mean(0), (3, 7), gradients=False)
        self.assertEqual(spy.call_args.args[0].cu_count, dnngen.Device().cu_count)

    def test_equal_activations_are_stored_once_unless_both_are_results(self):
        def branch(x):
            y = functional.avg_pool1d(x, 2)
            return y.relu().cumsum(0), y.relu().cumsum(1), y.tanh(), y.tanh()

        self.check(branch, (2, 3, 8), gradients=False)
        source = "".join(self.backend.sources.values())
        self.assertEqual(source.count("arith.maximumf"), 1)
        *_, first, second = torch.compile(branch, backend=self.backend)(randn(2, 3, 8))
        self.assertNotEqual(first.data_ptr(), second.data_ptr())

    def test_tf32_is_a_choice(self):
        for tf32 in (False, True):
            self.backend = Backend(tf32=tf32)
            self.check(torch.mm, (4, 8), (8, 4), gradients=False, tolerance=2e-2)
            self.assertEqual(" tf32 " in "".join(self.backend.sources.values()), tf32)

    def test_names_a_flag_that_it_does_not_take(self):
        self.backend.sources = {"f": ""}
        self.backend.flags = ["--emit", "asm"]
        with self.assertRaisesRegex(dnngen.Error, "unrecognized.*--emit"):
            self.backend.save("unused.dnnb", ["gfx942"])


def measure_peak(model, x):
    """Give the most bytes that a training step holds, workspaces included."""
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        model(x).square().sum().backward()
    events = profile.profiler.kineto_results.events()
    events = sorted(
        (e for e in events if e.name() == "[memory]"), key=lambda e: e.start_ns()
    )
    return max(itertools.accumulate(event.nbytes() for event in events))


if __name__ == "__main__":
    unittest.main()
