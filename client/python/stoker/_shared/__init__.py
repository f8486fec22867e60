"""What both the trainer and the workers use."""
