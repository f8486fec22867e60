"""Seeds the random generators for each sample, and warns of those that cannot be seeded."""
