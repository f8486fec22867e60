"""Replacements for Paddle's and MXNet's loaders, and support for the pickles of earlier releases."""
