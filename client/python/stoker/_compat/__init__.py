"""Replacements for Paddle's and MXNet's loaders."""
