"""The steps that the domain methods have in common."""
