"""The loaders and objects that are pinned from release 0.2.0 on. `record` stores what they give."""
