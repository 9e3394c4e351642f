"""The blocks of a U-Net. They are plain convolutions, which every runtime has fast integer kernels for."""

from torch import Tensor, nn


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs))


def activated(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    return _convolution(inputs, outputs, side, stride).append(nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = activated(width, width).extend(_convolution(width, width))

    def forward(self, features: Tensor) -> Tensor:
        joined: Tensor = features + self.branch(features)
        return joined.relu()


class Rise(nn.Module):
    """Brings what a coarse level knows to the next finer one."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow, self.blend = _convolution(coarse, fine, 1), activated(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        blended: Tensor = self.blend(
            fine + nn.functional.interpolate(self.narrow(coarse), scale_factor=2, mode="bilinear")
        )
        return blended
