"""Tests between groups of donors, on each donor's sums."""
