"""What a saved state records about the dataset and the sampler that it came from."""
