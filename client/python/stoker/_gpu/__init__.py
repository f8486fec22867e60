"""Pinning the ring for CUDA, and waiting for devices in the background. These modules import torch."""
