"""Long signals, in files or folders, cut into windows."""
