"""What Accelerate, Lightning and Transformers need of a loader."""
