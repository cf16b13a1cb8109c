"""torchvision's models, small and with random weights, and its operators."""

from collections.abc import Callable
from typing import Any

import torch
from torchvision import models, ops

from sweep.runtimes.pytorch import Maker, Table, Tensor, across, both_ways, trained

Case = Callable[[Maker], object]


def step(build: Callable[[], Any]) -> Case:
    """In evaluation mode, since statistics of so few pixels would magnify any rounding."""
    return lambda t: trained(build().eval(), t, lambda model: model(t(2, 3, 32, 32)))


def resnet() -> Any:
    model = models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1])
    model.layer3 = model.layer4 = model.fc = torch.nn.Identity()
    return model


def mobilenet() -> Any:
    stages = [[1, 16, 1, 1], [4, 24, 2, 2]]
    return models.MobileNetV2(10, inverted_residual_setting=stages).features[:-1]


def efficientnet() -> Any:
    stages = [models.efficientnet.MBConvConfig(4, 5, 2, 16, 24, 1)]
    return models.EfficientNet(stages, 0.1, num_classes=10)


def vision_transformer() -> Any:
    model = models.VisionTransformer(32, 8, 1, 2, 32, 64)
    model.heads = torch.nn.Identity()  # Its weights start as zeros, which would hide the rest.
    return model


def convnext() -> Any:
    stage = models.convnext.CNBlockConfig
    return models.ConvNeXt([stage(16, 32, 1), stage(32, None, 1)], num_classes=10)


def boxes(t: Maker, count: int) -> Tensor:
    corners = torch.rand(count, 2) * 8
    return t.put(torch.cat([corners, corners + 1 + torch.rand(count, 2) * 6], 1))


def regions(name: str) -> Case:
    return lambda t: both_ways(lambda x: getattr(ops, name)(x, [boxes(t, 5)], 2), t(1, 8, 16, 16))


MODELS: Table = {
    "resnet": step(resnet),
    "mobilenet": step(mobilenet),
    "vit": step(vision_transformer),
    "convnext": step(convnext),
}

MORE_MODELS: Table = {
    "efficientnet": step(efficientnet),
    "densenet": step(lambda: models.DenseNet(8, (1, 1), 16, num_classes=10)),
    "shufflenet": step(lambda: models.ShuffleNetV2([1, 1, 1], [8, 16, 32, 64, 64], 10)),
    "swin": step(lambda: models.SwinTransformer([4, 4], 16, [2], [2], [4, 4], num_classes=10)),
}

OPERATORS: Table = {
    "nms": lambda t: ops.nms(boxes(t, 150), t.distinct(150), 0.4),
    **{name: regions(name) for name in ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")},
    "deform_conv": lambda t: both_ways(
        ops.deform_conv2d, t(1, 4, 8, 8), t(1, 18, 6, 6), t(4, 4, 3, 3)
    ),
}

CASES = across(("f32 f16", MODELS), ("f32", OPERATORS), ("f32", MORE_MODELS))
