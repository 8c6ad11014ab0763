"""Messages name options as data. On the command line, each is spelled as its flag."""

from zonate.errors import Message, Option

# Python's options that have a flag. The others are a method's settings, given with --set.
FLAGS = {
    "bin_size": "--bin-size",
    "covariates": "--covariates",
    "depth": "--depth",
    "device": "--device",
    "layer": "--layer",
    "lazy": "--lazy",
    "library_key": "--sample-key",
    "method": "--method",
    "n_domains": "--domains",
    "n_patterns": "--patterns",
    "platform": "--platform",
    "positions": "--positions",
    "rng": "--seed",
    "spatial_key": "--spatial-key",
    "use_rep": "--use-rep",
}
_GENE_METHODS = ("score", "somde")


def with_flags(message: Message) -> str:
    return message.spelled(_as_flag)


def _as_flag(option: Option) -> str:
    name, value = option.name, option.value
    if name not in FLAGS:
        if not name.isidentifier():  # a description, such as "The number of genes"
            return name
        return f"--set {name}" + ("" if value is None else f"={value}")
    flag = "--gene-method" if name == "method" and value in _GENE_METHODS else FLAGS[name]
    if value is False:
        return flag.replace("--", "--no-")
    return flag if value is None or value is True else f"{flag} {value}"
