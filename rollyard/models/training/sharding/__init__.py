"""ZeRO-3 for the matrices of a pretrained backbone."""
