"""Checked inputs of single tools. The commands check the same ones before their long steps."""
