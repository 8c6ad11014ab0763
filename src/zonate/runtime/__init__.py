"""Where work runs and what it may use: threads, clusters, memory and progress."""
