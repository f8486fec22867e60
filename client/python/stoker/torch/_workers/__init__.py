"""What runs in a DataLoader's workers."""
