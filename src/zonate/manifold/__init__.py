"""The neighbour graph of an embedding, and its clusters, layout and trajectories."""
