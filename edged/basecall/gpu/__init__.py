"""The network and the decoder on an NVIDIA GPU."""
