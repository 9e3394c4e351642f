"""The lab side of sonoedge: train, compress, convert, calibrate and evaluate."""
