"""Names for domains, from lists of marker genes."""
