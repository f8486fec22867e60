"""Runs Pillow's and torchvision's calls on native kernels, with the same results. It is for workers only."""
