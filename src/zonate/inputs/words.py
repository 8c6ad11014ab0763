"""How people and their tools spell "missing", "yes" and "no"."""

# These cannot be a level of a factor, as "None" may be for a treatment.
NOT_AVAILABLE = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan")
MISSING = (*NOT_AVAILABLE, "NULL", "null", "None")

# In lower case.
NO_LABEL = (*map(str.lower, MISSING), "unassigned", "unclassified")
YES = ("1", "1.0", "true", "t", "yes")
NO = ("0", "0.0", "false", "f", "no")
