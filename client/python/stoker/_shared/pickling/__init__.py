"""Sends a job to fresh workers, and names the classes that they cannot import."""
