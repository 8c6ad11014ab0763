"""The one owner of what Zonate writes into an AnnData object.

Tools write with `ledger.write_result`, or with `labels.store_tables` for tables about labels.
"""
