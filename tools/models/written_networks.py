"""Networks of the zoo that neither timm nor transformers has."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.branch(x)


def conv_3d(inputs: int, outputs: int, window: Any, stride: Any = 1, groups: int = 1) -> nn.Module:
    padding: Any = window // 2 if isinstance(window, int) else tuple(side // 2 for side in window)
    conv = nn.Conv3d(inputs, outputs, window, stride, padding, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs))


def video_head(width: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(width, 400)]


def r3d_18() -> nn.Module:
    """ResNet-18 with 3-D convolutions."""
    layers = [conv_3d(3, 64, (3, 7, 7), (1, 2, 2)), nn.ReLU()]
    for before, width in itertools.pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512)):
        stride = width // before
        shortcut = conv_3d(before, width, 1, stride) if stride > 1 else None
        branch = conv_3d(before, width, 3, stride), nn.ReLU(), conv_3d(width, width, 3)
        layers += [Residual(*branch, shortcut=shortcut), nn.ReLU()]
    return nn.Sequential(*layers, *video_head(512))


def x3d() -> nn.Module:
    """Inverted bottlenecks around depthwise 3-D convolutions, at the widths of X3D-M."""
    layers = [
        conv_3d(3, 24, (1, 3, 3), (1, 2, 2)),
        conv_3d(24, 24, (5, 1, 1), groups=24),
        nn.ReLU(),
    ]
    before = 24
    for width, depth in ((24, 2), (48, 3), (96, 5), (192, 3)):
        for block in range(depth):
            inner, stride = width * 9 // 4, (1, 2, 2) if block == 0 else 1
            branch = [conv_3d(before, inner, 1), nn.ReLU(), conv_3d(inner, inner, 3, stride, inner)]
            branch += [nn.SiLU(), conv_3d(inner, width, 1)]
            shortcut = conv_3d(before, width, 1, stride) if block == 0 else None
            layers += [Residual(*branch, shortcut=shortcut), nn.ReLU()]
            before = width
    return nn.Sequential(*layers, *video_head(192))


class VolumeUnet(nn.Module):
    """A 3-D U-Net as nnU-Net lays it out: instance norms, and transposed convolutions."""

    def __init__(self) -> None:
        super().__init__()
        pairs = list(itertools.pairwise((32, 64, 128, 256)))
        self.stem = self.stage(1, 32, 1)
        self.down = nn.ModuleList(self.stage(fine, coarse, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2) for a, b in reversed(pairs))
        self.join = nn.ModuleList(self.stage(2 * fine, fine, 1) for fine, _ in reversed(pairs))
        self.head = nn.Conv3d(32, 14, 1)

    @staticmethod
    def stage(inputs: int, width: int, stride: int) -> nn.Module:
        layers: list[nn.Module] = []
        for conv in nn.Conv3d(inputs, width, 3, stride, 1), nn.Conv3d(width, width, 3, 1, 1):
            layers += [conv, nn.InstanceNorm3d(width, affine=True), nn.LeakyReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for up, join in zip(self.up, self.join, strict=True):
            x = join(torch.cat([up(x), levels.pop()], 1))
        return self.head(x)


class ConvTasNet(nn.Module):
    """Separates two voices, by dilated depthwise convolutions and norms over all of a signal."""

    def __init__(self) -> None:
        super().__init__()
        blocks = [
            Residual(
                *(nn.Conv1d(128, 512, 1), nn.PReLU(), nn.GroupNorm(1, 512)),
                nn.Conv1d(512, 512, 3, padding=2**level, dilation=2**level, groups=512),
                *(nn.PReLU(), nn.GroupNorm(1, 512), nn.Conv1d(512, 128, 1)),
            )
            for level in 2 * list(range(8))
        ]
        self.encoder = nn.Conv1d(1, 512, 16, 8)
        self.masks = nn.Sequential(
            nn.GroupNorm(1, 512), nn.Conv1d(512, 128, 1), *blocks, nn.Conv1d(128, 1024, 1)
        )
        self.decoder = nn.ConvTranspose1d(512, 1, 16, 8)

    def forward(self, x: Tensor) -> Tensor:
        frames = self.encoder(x).relu()
        voices = self.masks(frames).sigmoid().unflatten(1, (2, 512)) * frames[:, None]
        return self.decoder(voices.flatten(0, 1))


def conv_2d(inputs: int, outputs: int, window: int = 1, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitStage(nn.Module):
    """Half of the channels pass some blocks, and every result on the way is concatenated."""

    def __init__(self, inputs: int, width: int, depth: int = 1) -> None:
        super().__init__()
        half = width // 2
        self.first, self.last = conv_2d(inputs, width), conv_2d((2 + depth) * half, width)
        self.blocks = nn.ModuleList(
            Residual(conv_2d(half, half, 3), conv_2d(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class OneStageDetector(nn.Module):
    """In the manner of YOLO: split stages, a pyramid of pools, and paths up and down the scales."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_2d(3, 32, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv_2d(width // 2, width, 3, 2), SplitStage(width, width, depth))
            for width, depth in ((64, 1), (128, 2), (256, 2), (512, 1))
        )
        self.before_pools, self.after_pools = conv_2d(512, 256), conv_2d(1024, 512)
        self.upward = nn.ModuleList([SplitStage(768, 256), SplitStage(384, 128)])
        self.halve = nn.ModuleList(conv_2d(width, width, 3, 2) for width in (128, 256))
        self.downward = nn.ModuleList([SplitStage(384, 256), SplitStage(768, 512)])
        self.heads = nn.ModuleList(
            nn.Sequential(conv_2d(width, 128, 3), nn.Conv2d(128, 84, 1))
            for width in (128, 256, 512)
        )

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pools = [self.before_pools(levels.pop())]
        for _ in range(3):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        rising = [self.after_pools(torch.cat(pools, 1))]
        for stage in self.upward:
            doubled = functional.interpolate(rising[-1], scale_factor=2.0)
            rising.append(stage(torch.cat([doubled, levels.pop()], 1)))
        falling = [rising.pop()]
        for halve, stage in zip(self.halve, self.downward, strict=True):
            falling.append(stage(torch.cat([halve(falling[-1]), rising.pop()], 1)))
        return torch.cat([h(y).flatten(2) for h, y in zip(self.heads, falling, strict=True)], 2)
