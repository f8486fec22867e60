"""stoker.Loader, and all of it that runs in the trainer's process."""
