"""DataLoader, and all of it that runs in the trainer's process."""
