"""Making an ensemble small: distillation and quantization."""
