"""The one owner of what Zonate writes into an AnnData object."""
