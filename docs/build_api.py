"""Write api.md from the docstrings of the public interface. `make docs` runs this."""

import inspect
import re
from pathlib import Path

import zonate as zn

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

<!-- Built from the docstrings by `make docs`. Edit those, not this page. -->

Names are given as after `import zonate as zn`. [Outputs](outputs.md) defines the fields written."""


def members(owner, prefix):
    """The public functions of a module or class, by their full names."""
    names = getattr(owner, "__all__", None) or [n for n in vars(owner) if not n.startswith("_")]
    found = {f"{prefix}.{name}": getattr(owner, name) for name in names}
    return {name: value for name, value in found.items() if inspect.isroutine(value)}


def sections():
    model = {"zn.DomainModel": zn.DomainModel, **members(zn.DomainModel, "DomainModel")}
    readers = {"zn.read": zn.read, "zn.read_samples": zn.read_samples}
    files = {name: f for name, f in members(zn.io, "zn.io").items() if f not in readers.values()}
    return {
        "Reading and writing": {**readers, **files, "zn.report": zn.report},
        "Tools": members(zn.tl, "zn.tl"),
        "Saved models": model,
        "Plots": members(zn.pl, "zn.pl"),
        "Metrics": members(zn.metrics, "zn.metrics"),
        "Simulation": {"zn.datasets.simulate": zn.datasets.simulate},
        "Resources and errors": {"zn.resources": zn.resources, "zn.InputError": zn.InputError},
    }


def call(name, function):
    """The signature, without annotations, and with a line for each parameter if it is long."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    inside = str(inspect.Signature(bare))[1:-1]
    if len(name + inside) > 90:
        inside = "\n" + "".join(f"    {part},\n" for part in re.split(r", (?=\*|\w+[=,])", inside))
    return f"```python\n{name}({inside})\n```"


def parameter_table(text):
    rows = ["| Parameter | Meaning |", "|---|---|"]
    for entry in re.split(r"\n(?=\S)", text):
        names, _, meaning = entry.partition("\n")
        names = ", ".join(f"`{name}`" for name in names.split(", "))
        meaning = " ".join(meaning.split()).replace("|", r"\|")
        rows.append(f"| {names} | {meaning} |")
    return "\n".join(rows)


def entry(name, value):
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value), flags=re.MULTILINE)
    yield f"### {name}"
    if value is not zn.InputError:
        yield call(name, value)
    yield summary.strip()
    for title, text in zip(rest[::2], map(str.strip, rest[1::2]), strict=True):
        yield parameter_table(text) if title == "Parameters" else f"**{title}:** {text}"


def page():
    contents, body = ["| Topic | Names |", "|---|---|"], []
    for title, entries in sections().items():
        links = (f"[`{name}`](#{name.replace('.', '').lower()})" for name in entries)
        contents.append(f"| {title} | {', '.join(links)} |")
        body += [f"## {title}", *(part for item in entries.items() for part in entry(*item))]
    return "\n\n".join([OPENING, "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
