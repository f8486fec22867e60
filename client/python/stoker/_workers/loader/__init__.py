"""What the workers of a stoker.Loader do if its source, an op or its collate function is Python."""
