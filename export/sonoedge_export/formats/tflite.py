"""TFLite, for LiteRT."""

import litert_torch
from ai_edge_quantizer import qtyping, quantizer
from litert_torch.quantize.pt2e_quantizer import PT2EQuantizer, get_symmetric_quantization_config
from litert_torch.quantize.quant_config import QuantConfig
from torch import Tensor, nn
from torch.fx import GraphModule

from sonoedge.backends import INPUT
from sonoedge_export.formats.rewrites import taking_bytes


class _Named(nn.Module):
    """The signature takes its names from keyword arguments and dictionary keys."""

    def __init__(self, graph: GraphModule) -> None:
        super().__init__()
        self.inner = graph
        self.training = False

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return dict(self.inner(image))


def convert(graph: GraphModule, image: Tensor, precision: str) -> bytes:
    # The graph is quantized already: this only tells the converter to turn its steps into integer kernels.
    static = QuantConfig(PT2EQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True)))
    model = litert_torch.convert(
        _Named(taking_bytes(graph)),
        sample_kwargs={INPUT: image.byte()},
        quant_config=static if precision == "int8" else None,
    )
    saved = bytes(model.model_content())
    return _halve_weights(saved) if precision == "fp16" else saved


def _halve_weights(saved: bytes) -> bytes:
    halver = quantizer.Quantizer(bytearray(saved))
    halver.add_weight_only_config(
        ".*", qtyping.TFLOperationName.ALL_SUPPORTED, num_bits=16, algorithm_key="float_casting"
    )
    return bytes(halver.quantize().quantized_model)
