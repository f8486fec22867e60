"""Saving and restoring a DataLoader's position."""
