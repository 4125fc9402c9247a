"""Eager mode on the emulator. With DNN_TEST_DEVICE=cuda, on a GPU."""

# ATen's flags have no keywords, and some tests reach inside.
# ruff: noqa: FBT003, SLF001

import contextlib
import copy
import logging
import os
import subprocess
import sys
import tempfile
import unittest
from concurrent import futures
from unittest import mock

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm
from torch.utils.checkpoint import checkpoint

import dnngen.torch
from dnngen.torch import ahead, eager, kernels, request, switches
from dnngen.torch.launch import open_device

DEVICE = os.environ.get("DNN_TEST_DEVICE", "cpu")
aten = torch.ops.aten
start = ahead.start  # setUp() replaces it.


def randn(*shape, **options):
    return torch.randn(shape, device=DEVICE, **options)


def make_network():
    """Most tests share these layers, since each takes seconds to compile."""
    torch.manual_seed(0)
    layers = nn.Conv1d(2, 4, 3, padding=1), nn.BatchNorm1d(4), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(32, 3)).to(DEVICE)


def convolve(x, w, bias):
    return functional.conv1d(x, w, bias, padding=1)


class EagerTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.backends.cudnn.allow_tf32 = False
        self.layer = randn(4, 2, 3), randn(4)
        self.enterContext(mock.patch.object(ahead, "start"))
        logger = logging.getLogger("dnngen")
        self.announce = self.enterContext(mock.patch.object(logger, "warning"))

    @contextlib.contextmanager
    def ours(self, *, declined=()):
        """Run with our kernels, and give what stats() counts meanwhile."""
        before, counted = dnngen.torch.stats(), {}
        dnngen.torch.enable()
        try:
            yield counted
        finally:
            dnngen.torch.disable()
        after = dnngen.torch.stats()
        counted |= {key: after[key] - before[key] for key in ("launches", "compiles")}
        reasons = after["declined"].items() - before["declined"].items()
        self.assertEqual(sorted(reason for reason, _ in reasons), list(declined))
        self.assertTrue(declined or counted["launches"])

    def check(self, function, tolerance=1e-4, **options):
        expected = function()
        with self.ours(**options) as counted:
            actual = function()
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
        return counted

    def test_a_network_trains_to_the_same_loss_curve(self):
        x, labels = randn(12, 2, 8), torch.arange(12, device=DEVICE) % 3

        def train():
            model = make_network()
            optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
            losses = []
            for _ in range(20):
                optimizer.zero_grad()
                losses.append(functional.cross_entropy(model(x), labels))
                losses[-1].backward()
                optimizer.step()
            self.assertLess(losses[-1], losses[0] / 10)
            return losses, model.state_dict()

        # The convolution, the norm and the log-softmax, forward and backward.
        self.assertEqual(self.check(train)["launches"], 20 * 6)

    def test_a_layer_compiles_once_and_translates_once(self):
        self.check(lambda: convolve(randn(2, 2, 8).fill_(1), *self.layer))
        images = [randn(n, 2, w) for n, w in ((1, 1), (1, 37), (5, 64), (3, 9))]
        with mock.patch.object(request, "translate", side_effect=AssertionError):
            counted = self.check(lambda: [convolve(x, *self.layer) for x in images])
        self.assertEqual(counted, {"launches": 4, "compiles": 0})

    def guess(self, model, x, *, trains=False):
        """Run a new model. Count the kernels used, compiled in turn, and guessed."""
        weights = list(model.to(DEVICE).parameters())

        def run():
            y = model.train(trains)(x)
            return torch.autograd.grad(y.sin().sum(), weights) if trains else y

        def start_and_wait(device, guesses):
            # A guess that is still queued would be cancelled.
            start(device, guesses)
            futures.wait(list(ahead._futures.values()))

        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, DNN_CACHE_DIR=cache),
            mock.patch.object(ahead, "WORKERS", 2),
            mock.patch.object(ahead, "start", start_and_wait),
            mock.patch.object(dnngen, "compile", wraps=dnngen.compile) as spy,
            mock.patch.object(kernels, "_missing", set()),
            mock.patch.dict(eager._foreseen, clear=True),
            torch.set_grad_enabled(trains),
        ):
            counted = self.check(run)
        calls = [call.kwargs.get("threads", 0) for call in spy.call_args_list]
        return counted["compiles"], calls.count(0), len(calls) - calls.count(0)

    def test_the_first_gradient_starts_those_of_all_layers(self):
        layers = nn.Conv1d(2, 6, 2), nn.BatchNorm1d(6), nn.GroupNorm(3, 6)
        model = nn.Sequential(*layers, nn.LayerNorm(7))
        self.assertEqual(self.guess(model, randn(2, 2, 8), trains=True), (8, 4, 4))

    def test_the_layers_to_come_compile_ahead(self):
        model = nn.Sequential(
            nn.Conv1d(2, 3, 1),
            nn.BatchNorm1d(3),
            nn.Upsample(scale_factor=3),
            weight_norm(nn.ConvTranspose1d(3, 5, 2, stride=2, bias=False)),
            nn.BatchNorm1d(5),
        )
        runs = []
        model[3].parametrizations.weight.register_forward_hook(
            lambda *_: runs.append(1)
        )
        self.assertEqual(self.guess(model, randn(2, 2, 9)), (5, 3, 2))
        self.assertEqual(len(runs), 2)  # With and without us: guessing ran nothing.

    def test_a_kernel_for_wrongly_guessed_sizes_is_not_used(self):
        model = nn.Sequential(
            nn.Conv1d(2, 10, 1),
            nn.Conv1d(10, 7, 1),
            nn.ConstantPad1d(3, 0.0),
            nn.Conv1d(7, 2, 1),
        )
        self.assertEqual(self.guess(model, randn(2, 2, 9)), (3, 3, 1))

    def test_a_broken_module_that_never_runs_ends_the_guessing(self):
        model = nn.Sequential(nn.Conv1d(2, 9, 1), nn.Conv1d(9, 1, 1))
        model[1].unused = nn.Sequential(nn.MaxPool1d(2, stride=0), nn.Conv1d(1, 2, 1))
        self.assertEqual(self.guess(model, randn(2, 2, 9)), (2, 2, 0))

    def test_disable_gives_the_operators_back(self):
        with self.ours() as counted:
            dnngen.torch.enable()
            convolve(randn(1, 2, 8), *self.layer)
            dnngen.torch.disable()
            convolve(randn(1, 2, 8), *self.layer)
        self.assertEqual(counted["launches"], 1)

    def test_the_variable_enables_it_and_the_cache_serves_other_sizes(self):
        program = (
            "import sys, {}, dnngen.torch, torch;"
            f"x = torch.ones(2, 3, int(sys.argv[1]), 4, device='{DEVICE}');"
            "assert torch.nn.functional.avg_pool2d(x, 2).mean() == 1;"
            "assert 'torch._inductor' not in sys.modules;"
            "print(*dnngen.torch.stats().values())"
        )
        with tempfile.TemporaryDirectory() as cache:
            for setting, first, height, printed in (
                ("1", "torch", "6", "1 1 {}"),
                ("1", "dnngen.torch", "50", "1 0 {}"),
                ("0", "torch", "6", "0 0 {}"),
            ):
                done = subprocess.run(
                    [sys.executable, "-c", program.format(first), height],
                    env=os.environ | {"DNNGEN_TORCH": setting, "DNN_CACHE_DIR": cache},
                    capture_output=True,
                    text=True,
                    check=False,
                )
                self.assertEqual((done.stdout.strip(), done.stderr), (printed, ""))

    def test_a_failing_hook_only_warns(self):
        from dnngen._autoload import enable_if_asked  # noqa: PLC0415

        with (
            mock.patch.dict(os.environ, DNNGEN_TORCH="1"),
            mock.patch.object(eager, "enable", side_effect=OSError("no library")),
        ):
            enable_if_asked()
        self.assertIn("no library", str(self.announce.call_args))

    def test_a_refusal_is_counted_and_announced_once(self):
        x = randn(3, 5).double()
        reason = "_softmax: it has a tensor of torch.float64"
        self.check(lambda: [x.softmax(0), x.softmax(1)], declined=[reason])
        self.assertEqual(dnngen.torch.stats()["declined"][reason], 2)
        self.announce.assert_called_once_with(mock.ANY, reason)

    def test_errors_are_pytorchs_even_once_a_kernel_exists(self):
        w, bias = self.layer
        with self.ours():
            convolve(randn(1, 2, 8), w, bias)
            for message, args in {
                "to have 2 channels": (randn(1, 3, 8), w, bias),
                "bias to be 1-dimensional": (randn(1, 2, 8), w, bias[:3]),
                "type": (randn(1, 2, 8).half(), w, bias),
            }.items():
                with self.assertRaisesRegex(RuntimeError, message):
                    convolve(*args)

    def test_misaligned_sliced_and_expanded_tensors(self):
        images = randn(33)[1:].view(2, 2, 8), randn(2, 4, 16)[:, ::2, 3:], randn(1)
        images = *images[:2], images[2].expand(2, 2, 8)
        counted = self.check(lambda: [convolve(x, *self.layer) for x in images])
        self.assertEqual(counted["launches"], 3)

    def test_misaligned_running_statistics_are_updated(self):
        x, flat = randn(3, 4, 8), randn(17).abs()

        def normalise():
            mean, variance, *parameters = flat.clone()[1:].view(4, 4)
            y = functional.batch_norm(x, mean, variance, *parameters, training=True)
            return y, mean, variance

        self.check(normalise)

    def test_a_changing_momentum_stops_compiling(self):
        x, layer = randn(3, 4, 8), nn.BatchNorm1d(4, momentum=None).to(DEVICE)
        name = (
            "native" if DEVICE == "cpu" else "miopen" if torch.version.hip else "cudnn"
        )
        with mock.patch.object(eager, "_momenta", {0.1, 0.2, 0.3, 0.4}):
            reason = f"{name}_batch_norm: its momentum keeps changing"
            counted = self.check(lambda: copy.deepcopy(layer)(x), declined=[reason])
        self.assertEqual(counted["compiles"], 0)

    def test_the_batch_norms_of_miopen_and_cudnn(self):
        """The CPU has no kernel for them, so call ours as the dispatcher would."""
        x, dy, (scale, bias, mean, variance) = (
            randn(3, 4, 8),
            randn(3, 4, 8),
            randn(4, 4).abs(),
        )
        running = mean.clone(), variance.clone()
        y, *saved = aten.native_batch_norm(x, scale, bias, *running, True, 0.1, 1e-5)
        gradients = aten.native_batch_norm_backward(
            dy,
            x,
            scale,
            *running,
            *saved,
            True,
            1e-5,
            [True] * 3,
        )
        for library, more in (("miopen", []), ("cudnn", [x.new_empty(0).byte()])):
            forward, backward = (
                eager._make_kernel(
                    eager._get_operator(f"{library}_batch_norm{end}"), None
                )
                for end in ("", "_backward")
            )
            ours = mean.clone(), variance.clone()
            results = forward(x, scale, bias, *ours, True, 0.1, 1e-5)
            torch.testing.assert_close((results, ours), ((y, *saved, *more), running))
            results = backward(x, dy, scale, *ours, *saved, 1e-5, *more)
            torch.testing.assert_close(results, gradients)

    def test_rms_norm(self):
        """Likewise."""
        x, scale, dy = (
            randn(2, 3, 8).requires_grad_(),
            randn(8).requires_grad_(),
            randn(2, 3, 8),
        )
        y = functional.rms_norm(x, [8], scale)
        forward, backward = (
            eager._make_kernel(eager._get_operator(f"_fused_rms_norm{end}"), None)
            for end in ("", "_backward")
        )
        ours, rstd = forward(x, [8], scale, None)
        gradients = backward(dy, x, [8], rstd, scale, [True, True])
        expected = y, torch.autograd.grad(y, (x, scale), dy)
        torch.testing.assert_close((ours, gradients), expected)

    def test_a_layer_norm_of_single_elements_has_no_gradient(self):
        x, scale = randn(64, 1).requires_grad_(), randn(1)
        with self.ours():
            y = functional.layer_norm(x, [1], scale)
            (dx,) = torch.autograd.grad(y, x, randn(64, 1))
        self.assertEqual(dx.count_nonzero(), 0)

    def test_max_pooling_of_infinities_and_nans(self):
        x = randn(1, 1, 2, 6)
        x[..., :2], x[..., 1, 2] = -torch.inf, torch.nan
        expected = functional.max_pool2d(x, 2, return_indices=True)
        with self.ours():
            actual = functional.max_pool2d(x, 2, return_indices=True)
        torch.testing.assert_close(actual, expected, equal_nan=True)

    def test_autocast(self):
        x = randn(2, 2, 8)
        with torch.autocast(DEVICE, torch.bfloat16):
            self.check(lambda: convolve(x, *self.layer), tolerance=2e-2)

    def test_inference_mode_with_the_libraries_off(self):
        x = randn(2, 2, 8)
        with (
            torch.inference_mode(),
            torch.backends.cudnn.flags(enabled=False, allow_tf32=False),
        ):
            self.check(lambda: convolve(x, *self.layer))

    def test_threads(self):
        images = [randn(1 + n % 3, 2, 8 + n % 2) for n in range(24)]
        with futures.ThreadPoolExecutor(4) as pool:
            counted = self.check(
                lambda: list(pool.map(lambda x: convolve(x, *self.layer), images))
            )
        self.assertEqual(counted["launches"], 24)

    def test_checkpointing(self):
        x = randn(4, 2, 8)

        def differentiate():
            model = make_network()
            checkpoint(model, x, use_reentrant=False).square().sum().backward()
            return [parameter.grad for parameter in model.parameters()]

        self.assertEqual(self.check(differentiate)["launches"], 6)

    def test_double_backward(self):
        x, w = randn(2, 2, 5).requires_grad_(), randn(2, 2, 1).requires_grad_()

        def penalise():
            y = functional.conv1d(x, w).square().sum()
            (dx,) = torch.autograd.grad(y, x, create_graph=True)
            return torch.autograd.grad(dx.square().sum(), w)

        self.assertGreater(self.check(penalise)["launches"], 3)

    def test_distributed_data_parallel(self):
        x = randn(4, 2, 8)

        def differentiate():
            model = nn.parallel.DistributedDataParallel(
                make_network(), gradient_as_bucket_view=True
            )
            for _ in range(2):
                model(x).square().sum().backward()
            return [parameter.grad for parameter in model.parameters()]

        with mock.patch.dict(os.environ, GLOO_SOCKET_IFNAME="lo"):
            store = torch.distributed.HashStore()
            torch.distributed.init_process_group(
                "gloo", store=store, rank=0, world_size=1
            )
        self.addCleanup(torch.distributed.destroy_process_group)
        self.check(differentiate)

    def test_tf32_follows_pytorchs_switch(self):
        switch = (
            torch.backends.mkldnn if DEVICE == "cpu" else torch.backends.cudnn
        ).conv
        self.addCleanup(setattr, switch, "fp32_precision", switch.fp32_precision)
        x = randn(2, 2, 8)
        self.check(lambda: convolve(x, *self.layer))
        switch.fp32_precision = "tf32"
        with (
            mock.patch.object(torch.version, "hip", None),
            mock.patch.object(kernels, "build", wraps=kernels.build) as build,
        ):
            self.check(lambda: convolve(x, *self.layer), tolerance=1e-2)
        self.assertIn(" tf32 ", build.call_args.args[0][0].function)

    def test_rocm_uses_no_tf32_until_asked(self):
        torch.backends.cudnn.allow_tf32 = True
        self.addCleanup(setattr, torch.backends.cuda.matmul, "allow_tf32", False)
        with mock.patch.object(torch.version, "hip", "7.0"):
            self.assertEqual(switches.find_tf32(on_cpu=False), ())
            torch.backends.cuda.matmul.allow_tf32 = True
            self.assertEqual(switches.find_tf32(on_cpu=False), ("conv", "matmul"))

    def test_deterministic_mode_ignores_what_other_processes_met(self):
        dimension = mock.Mock(value=7, max=100)
        translation = mock.Mock(dimensions=[dimension])
        translation.name = self.id()
        recall = kernels._recall_typical
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, DNN_CACHE_DIR=cache),
        ):
            self.assertIsNone(recall(translation))
            dimension.value = 9
            self.assertEqual(recall(translation), [7])
            with torch.backends.cudnn.flags(deterministic=True):
                self.assertIsNone(recall(translation))


if DEVICE == "cuda":

    class GpuTest(unittest.TestCase):
        setUp, ours, check = EagerTest.setUp, EagerTest.ours, EagerTest.check

        def test_a_side_stream_waits_for_its_input(self):
            def run():
                with torch.cuda.stream(torch.cuda.Stream()):
                    torch.cuda._sleep(10**8)
                    x = torch.full((2, 2, 8), 3.0, device=DEVICE)
                    return convolve(x, *self.layer).cpu()

            torch.cuda.synchronize()
            self.check(run)

        def test_graph_capture(self):
            x, graph = randn(2, 2, 8), torch.cuda.CUDAGraph()
            unseen = randn(2, 2, 9, 9)
            reason = "avg_pool2d: it was first called while a graph was captured"
            with self.ours(declined=[reason]) as counted:
                convolve(x, *self.layer)
                with torch.cuda.graph(graph):
                    y = convolve(x, *self.layer), functional.avg_pool2d(unseen, 7)
            x.normal_()
            graph.replay()
            expected = convolve(x, *self.layer), functional.avg_pool2d(unseen, 7)
            torch.testing.assert_close(y, expected, rtol=1e-4, atol=1e-4)
            self.assertEqual(counted["launches"], 2)

        def test_every_device(self):
            for index in range(torch.cuda.device_count()):
                args = [x.to(index) for x in (randn(2, 2, 8), *self.layer)]
                self.check(lambda args=args: convolve(*args))
                self.assertEqual(open_device(args[0].device).ordinal, index)


if __name__ == "__main__":
    unittest.main()
