#!/usr/bin/env python3
"""Classify an image with a pretrained ResNet-18 on our kernels, and with PyTorch.

It needs torch, timm and the dnngen package. Without a GPU, run it on the emulator:

  DNN_HIP_LIBRARY=build/lib/libdnnemu.so examples/classify.py photo.jpg
"""

import argparse
import sys
from typing import Any

import timm
import timm.data
import torch
from PIL import Image

import dnngen
from dnngen.torch import Backend

MODEL = "hf_hub:timm/resnet18.a1_in1k"
# Of the largest logit: f16 keeps 11 bits, and the network rounds 20 times in a row.
TOLERANCE = 0.01


def main() -> int:
    """Give 0 if both agree."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("image")
    parser.add_argument("--save", metavar="BUNDLE", help="keep the kernels")
    args = parser.parse_args()

    data: Any = timm.data
    model = timm.create_model(MODEL, pretrained=True).eval()
    transform = data.create_transform(**data.resolve_model_data_config(model))
    image = transform(Image.open(args.image).convert("RGB")).unsqueeze(0)
    device = dnngen.Device()
    place = "cpu" if device.emulated else "cuda"
    backend = Backend()
    with torch.no_grad():
        expected = model(image)[0]
        layout: Any = {"dtype": torch.float16, "memory_format": torch.channels_last}
        ours = torch.compile(model.to(place, **layout), backend=backend)
        logits = ours(image.to(place, **layout))[0].float().cpu()
    if args.save:
        backend.save(args.save)

    print(f"{device}\n{backend.report()}\n\n f16, ours  f32, PyTorch")
    names = data.ImageNetInfo()
    for index in logits.topk(5).indices.tolist():
        chances = logits.softmax(0)[index], expected.softmax(0)[index]
        print(
            f"{chances[0]:10.2%}{chances[1]:14.2%}  {names.index_to_description(index)}"
        )
    error = float((logits - expected).abs().max() / expected.abs().max())
    print(f"largest difference: {error:.2%} of the largest logit")
    all_ours = all(placement.entry for placement in backend.placements)
    agree = error < TOLERANCE and logits.argmax() == expected.argmax()
    return 0 if agree and all_ours else 1


if __name__ == "__main__":
    sys.exit(main())
