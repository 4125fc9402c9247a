"""Runs PyTorch's own OpInfo samples through enable(), and compares with PyTorch.

It takes a seeded share of them, or all. Types, shapes, strides and errors are checked
first, which compiles nothing. Then they run on our kernels, for values and gradients.
"""

import argparse
import collections
import contextlib
import logging
import random
import re
import sys
import warnings
from unittest import mock

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import dnngen.torch
from dnngen.torch import eager, kernels, launch

OPERATORS = re.compile(
    r"nn\.functional\.(conv(_transpose)?\dd|(adaptive_)?(avg|max)_pool\dd"
    r"|(batch|group|instance|layer|rms)_norm|softmin|upsample_(nearest|bilinear)"
    r"|interpolate\.(nearest|nearest-exact|area|(bi|tri)?linear))"
    r"|native_(batch|layer)_norm|(log_)?softmax|_softmax_backward_data"
)
# Of a result's largest magnitude. Gradients pass through a rounded result.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
# What we may leave to PyTorch. Any other reason is a failure.
REASONS = re.compile(
    "empty tensor|has a scalar|one sample|picks other pixels|scale factor|bias and no"
    "|no batch axis|only padding|keeps changing|epsilon is -|momentum is -"
)


def name_of(op):
    return ".".join(filter(None, (op.name, op.variant_test_name)))


def to_channels_last(x):
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return x.contiguous(memory_format=formats[x.dim()]) if x.dim() in formats else x


def run(op, sample, *, wide=False):
    """Give the results, the arguments afterwards, and the gradients."""

    def copy(x):
        dtype = torch.float64 if wide and x.is_floating_point() else x.dtype
        y = x.new_empty_strided(x.shape, x.stride(), dtype=dtype).copy_(x.detach())
        return y.requires_grad_(x.requires_grad)

    args, kwargs = tree_map_only(torch.Tensor, copy, sample)
    if wide:
        args = tree_map_only(torch.dtype, lambda _: torch.float64, args)
    given = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    results = tree_leaves(op(*args, **kwargs))
    leaves = [x for x in given if x.requires_grad]
    gradients = []
    if leaves and results[0].requires_grad:
        y = results[0]
        # Multiples of 1/8, which every type holds.
        seed = (torch.arange(y.numel(), device=y.device) * 7 % 17 - 6).view(y.shape) / 8
        seed = torch.empty_like(y).copy_(seed)
        gradients = torch.autograd.grad(y, leaves, seed, allow_unused=True)
    return [x.detach() for x in (*results, *given, *gradients) if x is not None]


def describe(tensors):
    """Leave out the strides of axes of extent 1, which mean nothing."""
    return [
        (
            x.dtype,
            x.shape,
            [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1],
        )
        if x.numel()
        else (x.dtype, x.shape)
        for x in tensors
    ]


@contextlib.contextmanager
def enabled():
    dnngen.torch.enable()
    try:
        yield
    finally:
        dnngen.torch.disable()


@contextlib.contextmanager
def without_kernels():
    """Have every launch give zeros in the layouts that it would have filled."""

    def build(translations, place, _):
        def prepare(_sizes, _operands, outputs, _written):
            def give_zeros(_):
                launch.counts.launches += 1
                return tuple(
                    o and torch.empty_strided(*o[:2], dtype=o[2], device=place).zero_()
                    for o in outputs
                )

            return give_zeros

        kernel = mock.Mock(prepare=prepare, entry=mock.Mock(dimensions=[]))
        return {translation.name: (kernel, "") for translation in translations}

    with mock.patch.object(kernels, "build", build):
        yield
    eager._get_operator.cache_clear()  # noqa: SLF001 (it holds those launches)


def outcome_of(op, sample):
    try:
        return describe(run(op, sample))
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        return type(error), str(error)


def check_layouts(op, sample):
    """Tell whether we take the sample."""
    expected = outcome_of(op, sample)
    before = dnngen.torch.stats()["launches"]
    with enabled():
        actual = outcome_of(op, sample)
    assert actual == expected, f"{actual}, where PyTorch gives {expected}"
    return isinstance(expected, list) and dnngen.torch.stats()["launches"] > before


def check_values(op, sample):
    """Our error against f64 must be small, or else near to PyTorch's own.

    Both come from contiguous arguments: on a GPU, PyTorch 2.11 has a wrong gradient for
    padded average pooling of channels-last images.
    """
    contiguous = tree_map_only(torch.Tensor, torch.Tensor.contiguous, sample)
    theirs, exact = run(op, contiguous), run(op, contiguous, wide=True)
    layouts = describe(run(op, sample))
    before = dnngen.torch.stats()
    with enabled():
        ours = run(op, sample)
    after = dnngen.torch.stats()
    assert after["launches"] > before["launches"], after["declined"]
    assert describe(ours) == layouts
    for index, (a, b, c) in enumerate(zip(ours, theirs, exact, strict=True)):
        if not a.is_floating_point():
            assert torch.equal(a, b), f"tensor {index} has other indices"
        elif a.numel():
            error, own = (float((x.double() - c).abs().max()) for x in (a, b))
            limit = TOLERANCES[sample[0][0].dtype] * max(float(c.abs().max()), 1)
            assert error <= limit + 2 * own, f"tensor {index} is off by {error}"


def list_samples(op, device):
    """Give arguments and keywords, in each type and layout."""
    for dtype in TOLERANCES:
        if not op.supports_dtype(dtype, device):
            continue
        torch.manual_seed(0)
        for each in op.sample_inputs(device, dtype, requires_grad=op.supports_autograd):
            sample = (each.input, *each.args), each.kwargs
            yield sample
            if each.input.dim() in {4, 5}:
                yield tree_map_only(torch.Tensor, to_channels_last, sample)


def passes(check, op, sample, failures):
    try:
        return check(op, sample)
    except (AssertionError, dnngen.Error) as error:
        shown = tree_map_only(torch.Tensor, lambda x: str(describe([x])[0]), sample)
        print(f"FAILED {name_of(op)}{shown}: {error}", flush=True)
        failures.append(error)
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu is the emulator")
    parser.add_argument(
        "--layouts", type=int, default=20, help="samples of an operator"
    )
    parser.add_argument("--values", type=int, default=1, help="of those, how many run")
    parser.add_argument("--all", action="store_true", help="run every sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--match", default="", help="a pattern for operators' names")
    parser.add_argument(
        "--shard",
        type=int,
        nargs=2,
        default=(0, 1),
        metavar=("I", "N"),
        help="take the I-th of N runs of each operator's samples",
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # The samples use deprecated calls.
    logging.getLogger("dnngen").setLevel(logging.ERROR)
    torch._C._set_cudnn_allow_tf32(False)  # noqa: SLF001, FBT003 (OpInfo locks the flags)
    eager._MOST_MOMENTA = 100  # noqa: SLF001

    ops = [op for op in op_db if OPERATORS.fullmatch(name_of(op))]
    ops = [op for op in ops if re.search(args.match, name_of(op))]
    if args.device == "cpu":  # Only a GPU has an operator for it.
        ops = [op for op in ops if not op.name.endswith("rms_norm")]
    totals, failures, taken = collections.Counter(), [], []
    generator = random.Random(args.seed)  # noqa: S311

    def choose(samples, count):
        return (
            samples if args.all else generator.sample(samples, min(count, len(samples)))
        )

    with without_kernels():
        for op in ops:
            chosen = choose(list(list_samples(op, args.device)), args.layouts)
            # Neighbours share kernels, and no shard should get all the slow ones.
            part, count = args.shard
            part = (part + len(taken)) % count
            size = len(chosen)
            samples = chosen[part * size // count : (part + 1) * size // count]
            taken.append([s for s in samples if passes(check_layouts, op, s, failures)])
            totals.update(samples=len(samples), taken=len(taken[-1]))
            takes = taken[-1] or any(check_layouts(op, sample) for sample in chosen)
            assert takes, f"we take no sample of {name_of(op)}"
        declined = dnngen.torch.stats()["declined"]
        for op in ops:
            for error in op.error_inputs(args.device) if op.error_inputs_func else ():
                each = error.sample_input
                sample = (each.input, *each.args), each.kwargs
                passes(check_layouts, op, sample, failures)
                totals.update(errors=1)
    seen = dnngen.torch.stats()["declined"]

    for op, samples in zip(ops, taken, strict=True):
        for sample in choose(samples, args.values):
            passes(check_values, op, sample, failures)
            totals.update(run=1)
    for reason, count in dnngen.torch.stats()["declined"].items():
        if (reason in declined or count > seen.get(reason, 0)) and not REASONS.search(
            reason
        ):
            print(f"FAILED: declined {reason}")
            failures.append(reason)
    print(
        f"{len(ops)} operators, {totals['errors']} errors, {totals['samples']} samples;"
        f" we take {totals['taken']}, and ran {totals['run']}: {len(failures)} failed"
    )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
