"""The shipped file: the descriptor's weights, and the clouds of the pictures that it was trained on."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from sonoedge_export.wrong_input.cloud import Gaussian
from sonoedge_export.wrong_input.descriptor import Descriptor

FILE = Path(__file__).with_name("pretrained.safetensors")


@dataclass(frozen=True)
class Pretrained:
    descriptor: Descriptor
    non_scans: Gaussian
    made_up_scans: Gaussian  # ultrasound of no real organ
    organs: dict[str, Gaussian]

    @classmethod
    def read(cls, path: Path = FILE) -> "Pretrained":
        tensors = load_file(path)

        def under(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): tensors[name] for name in sorted(tensors) if name.startswith(prefix)}

        with torch.random.fork_rng([]):  # building layers draws their first weights
            descriptor = Descriptor().eval().requires_grad_(False)
        descriptor.load_state_dict(under("descriptor."))
        organs = {name: Gaussian.unpack(rows) for name, rows in under("organs.").items()}
        return cls(descriptor, Gaussian.unpack(tensors["non_scans"]), Gaussian.unpack(tensors["made_up_scans"]), organs)

    def write(self, path: Path = FILE) -> None:
        tensors = self.descriptor.state_dict(prefix="descriptor.")
        tensors |= {"non_scans": self.non_scans.pack(), "made_up_scans": self.made_up_scans.pack()}
        tensors |= {f"organs.{name}": cloud.pack() for name, cloud in self.organs.items()}
        save_file({name: tensor.half().contiguous() for name, tensor in tensors.items()}, path)
