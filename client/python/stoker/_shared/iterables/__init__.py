"""Starts, saves and resumes the datasets that have no random access."""
