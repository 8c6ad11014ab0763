"""The ledger: which fields each result wrote, and which it rests on. Every tool writes here."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from zonate.errors import notify
from zonate.results.entry import Entry
from zonate.results.fields import Field, bears, checksum, delete, get, put, spelled, stamp
from zonate.results.format1 import format1_ledger
from zonate.results.names import check_free, set_aside

LEDGER = "zonate_results"

Values = Mapping[str, Any] | None


class DomainNames(list[str]):
    """An option's value that lists domains, and so follows them through an edit."""


def read_ledger(adata: AnnData) -> dict[str, Entry]:
    if LEDGER not in adata.uns:
        return format1_ledger(adata)
    ledger = {name: Entry(**entry) for name, entry in json.loads(adata.uns[LEDGER]).items()}
    for entry in ledger.values():
        entry.writes = {tuple(field): value for *field, value in entry.writes}  # type: ignore
        entry.reads = {tuple(field): value for *field, value in entry.reads}  # type: ignore
    return ledger


def save_ledger(adata: AnnData, ledger: Mapping[str, Entry]) -> None:
    """As JSON text, which any name can be part of and any file format keeps as it is."""
    plain = {
        name: vars(entry)
        | {"writes": [[*field, value] for field, value in entry.writes.items()]}
        | {"reads": [[*field, value] for field, value in entry.reads.items()]}
        for name, entry in ledger.items()
    }
    adata.uns[LEDGER] = json.dumps(plain, default=lambda value: np.asarray(value).tolist())


def write_result(
    adata: AnnData,
    name: str,
    tool: str,
    *,
    obs: Values = None,
    var: Values = None,
    obsm: Values = None,
    uns: Values = None,
    tables: Mapping[tuple[str, str], Any] | None = None,
    reads: Iterable[Field] = (),
    spares: Iterable[Field] = (),
    options: Values = None,
) -> None:
    """Replace the result called `name`, and remove those that rested on it.

    A field of the user's that is in the way becomes `original_NAME`. An input, or another tool's
    field, is refused before anything changes.

    Parameters
    ----------
    name, tool
        The result's name, which is that of its record in `uns`, and the tool's name in `tl`.
    obs, var, obsm, uns, tables
        The values to write, by name. `tables` go inside a record of `uns`.
    reads
        Fields that the result describes. When a tool replaces one, the result is removed.
    spares
        Other inputs, which must outlive this call, but without which the result still stands.
    options
        With these, `tl.{tool}(adata, **options)` makes the result again after an edit of labels
        that it reads. Without them, an edit removes it.
    """
    places = {"obs": obs, "var": var, "obsm": obsm, "uns": uns}
    new: dict[Field, Any] = {
        (place, key): values for place in places for key, values in (places[place] or {}).items()
    }
    new |= {("uns", *where): table for where, table in (tables or {}).items()}
    reads = list(reads)
    ledger, inputs = read_ledger(adata), {*reads, *spares}
    for field in new:
        check_free(adata, field, tool, inputs, ledger)

    save_ledger(adata, ledger)  # which also makes a view an object of its own
    serial = last_serial(ledger) + 1
    replaced = [n for n, entry in ledger.items() if n == name or entry.writes.keys() & new.keys()]
    inherited = {f: s for n in replaced for f, s in ledger[n].writes.items() if f in inputs}
    dependents = _remove(adata, ledger, replaced, set(new), inputs)
    if tools := sorted({f"tl.{entry.tool}" for entry in dependents}):
        notify(f"What {', '.join(tools)} wrote rested on the earlier {name!r}, and was removed.")
    for field, values in new.items():
        if moved := set_aside(adata, field, values):
            notify(f"{spelled(field)} held other values, which are now in {spelled(moved)}.")
        put(adata, field, values)
    stamps = {field: None if field[0] == "uns" else stamp(get(adata, field)) for field in new}
    ledger[name] = Entry(
        tool,
        adata.n_obs,
        inherited | stamps,
        {field: checksum(get(adata, field)) for field in reads},
        None if options is None else dict(options),
        [option for option, value in (options or {}).items() if isinstance(value, DomainNames)],
        serial,
    )
    save_ledger(adata, ledger)


def remove_results(adata: AnnData, names: Iterable[str]) -> None:
    """Remove these results, and those that rest on them."""
    ledger = read_ledger(adata)
    if names := [name for name in names if name in ledger]:
        save_ledger(adata, ledger)
        _remove(adata, ledger, names, set(), ())
        save_ledger(adata, ledger)


def last_serial(ledger: Mapping[str, Entry]) -> int:
    return max((entry.serial for entry in ledger.values()), default=0)


def keep_only_after(adata: AnnData, serial: int) -> None:
    """Remove the results up to this serial, except those that later ones rest on."""
    ledger = read_ledger(adata)
    needed = [entry for entry in ledger.values() if entry.serial > serial]
    earlier = {name: entry for name, entry in ledger.items() if entry.serial <= serial}
    for entry in needed:
        sources = [name for name, other in earlier.items() if entry.rests_on(other.writes)]
        needed += [earlier.pop(name) for name in sources]
    remove_results(adata, earlier)


def is_current(adata: AnnData, name: str) -> bool:
    """Whether the result is there, with the spots and all that it reads as they were."""
    entry = read_ledger(adata).get(name)
    return (
        entry is not None
        and entry.n_spots == adata.n_obs
        and all(checksum(get(adata, field)) == was for field, was in entry.reads.items())
    )


def _remove(
    adata: AnnData,
    ledger: dict[str, Entry],
    names: list[str],
    changed: set[Field],
    spared: Collection[Field],
) -> list[Entry]:
    """Remove `names` and what rests on them or on `changed`. Returns the latter."""
    entries = [ledger.pop(name) for name in names]
    while True:
        changed |= {field for entry in entries for field in entry.writes if field not in spared}
        if not (more := [name for name, entry in ledger.items() if entry.rests_on(changed)]):
            break
        entries += [ledger.pop(name) for name in more]
    for entry in entries:
        kept = {f for f, was in entry.writes.items() if not bears(get(adata, f), was)}
        kept |= {("uns", f"{field[1]}_colors") for field in kept if field[0] == "obs"}
        for field in entry.writes.keys() - kept - set(spared):
            delete(adata, field)
    return entries[len(names) :]
