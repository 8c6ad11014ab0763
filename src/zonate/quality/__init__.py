"""Quality control, on arrays."""
