"""The genes that tell domains apart."""
