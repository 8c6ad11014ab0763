"""Every public function and command: on the first run after installing, and on later ones."""

import json
import os
from io import BytesIO
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import zonate as zn
from benchmarks.harness import DATA, process, scratch, seconds, show
from benchmarks.scale import simulated

SMALL = DATA / "vendor" / "visium_v2_cytassist_full"
_CALLS = "import sys; from benchmarks import interface; interface.time_calls(*sys.argv[1:])"


def runs(cache):
    """Each column's title, input and environment. The first run finds no compiled kernels."""
    large = simulated(500_000, "unseen", n_genes=1000, n_domains=12, depth=140, rng=7)
    columns = {"Small, first": SMALL, "Small, later": SMALL, "Large, later": large}
    return [(title, path, {"NUMBA_CACHE_DIR": cache}) for title, path in columns.items()]


def tools(a, out):
    model, genes = zn.DomainModel(10), list(a.var_names[np.argsort(-a.X.getnnz(axis=0))[:3]])
    return {
        "tl.spatial_genes, SOMDE": lambda: zn.tl.spatial_genes(a, method="somde"),
        "tl.spatial_genes": lambda: zn.tl.spatial_genes(a),
        "tl.gene_patterns": lambda: zn.tl.gene_patterns(a),
        "tl.som_nodes": lambda: a.uns.update(nodes=zn.tl.som_nodes(a)),
        "tl.domains": lambda: zn.tl.domains(a, 10),
        "tl.domains, number open": lambda: zn.tl.domains(a, key_added="open"),
        "tl.domains, SECE": lambda: zn.tl.domains(a, 10, method="sece", key_added="sece"),
        "DomainModel.fit": lambda: model.fit(a),
        "DomainModel.save": lambda: model.save(out / "model.zonate"),
        "DomainModel.load": lambda: zn.DomainModel.load(out / "model.zonate"),
        "DomainModel.predict": lambda: model.predict(a),
        "tl.denoise": lambda: zn.tl.denoise(a, genes),
        "tl.markers": lambda: zn.tl.markers(a),
        "tl.cell_types": lambda: zn.tl.cell_types(a),
        "tl.composition": lambda: zn.tl.composition(a),
        "tl.borders": lambda: zn.tl.borders(a),
        "tl.umap": lambda: zn.tl.umap(a),
        "tl.trajectory": lambda: zn.tl.trajectory(a, root="1"),
    }


def study_tools(a):
    """The rows are dealt to six donors. The domains stand in for drawn labels and cell types."""

    def prepare():
        a.uns.setdefault("zonate", {})["library_key"] = "none"
        donors = np.arange(a.n_obs) % 6
        a.obs["donor"], a.obs["group"] = pd.Categorical(donors), pd.Categorical(donors % 2)
        a.obs["drawn"] = a.obs["domain"].where(np.arange(a.n_obs) % 50 == 0)

    lists = {f"List {i}": list(a.var_names[10 * i : 10 * i + 10]) for i in range(20)}
    return {
        "tl.qc": lambda: (prepare(), zn.tl.qc(a)),
        "tl.domains, labels": lambda: zn.tl.domains(a, labels="drawn", key_added="guided"),
        "tl.spatial_genes, groupby": lambda: zn.tl.spatial_genes(a, groupby="domain"),
        "tl.pseudobulk": lambda: zn.tl.pseudobulk(a, replicate_key="donor"),
        "tl.compare": lambda: zn.tl.compare(a, "group", replicate_key="donor"),
        "tl.name_domains": lambda: zn.tl.name_domains(a, lists),
        "tl.deconvolve": lambda: zn.tl.deconvolve(a, a[:5000].copy(), cell_type_key="domain"),
        "tl.for_scanpy": lambda: zn.tl.for_scanpy(a),
    }


def plots(a):
    def drawn(name, *arguments, **options):
        from matplotlib import pyplot

        np.ravel(getattr(zn.pl, name)(a, *arguments, **options))[0].figure.savefig(BytesIO())
        pyplot.close("all")

    plain = "domains confidence genes patterns gene_ranking markers composition embedding"
    return {
        **{f"pl.{name}": lambda name=name: drawn(name) for name in plain.split()},
        "pl.abundance": lambda: drawn("abundance"),
        "pl.cell_types": lambda: drawn("cell_types"),
        "pl.trajectory": lambda: drawn("trajectory"),
        "pl.gene": lambda: drawn("gene", a.var["spatial_score"].idxmax()),
        "pl.values": lambda: drawn("values", "domain_pseudotime"),
        "pl.evidence": lambda: drawn("evidence", key="open"),
        "pl.som": lambda: drawn("som", a.uns.pop("nodes")),
    }


def results(a, out):
    return {
        "report": lambda: zn.report(a, out / "report.html"),
        "io.write_csv": lambda: zn.io.write_csv(a.obs, out / "spots.csv"),
        "io.write_h5ad": lambda: zn.io.write_h5ad(a, out / "result.h5ad"),
        "metrics.ari": lambda: zn.metrics.ari(a.obs["domain"], a.obs["sece"]),
        "metrics.accuracy": lambda: zn.metrics.accuracy(a.obs["domain"], a.obs["sece"]),
        "metrics.silhouette": lambda: zn.metrics.silhouette(a.obsm["X_niche"], a.obs["domain"]),
        "metrics.lisi": lambda: zn.metrics.lisi(a.obsm["spatial"], a.obs["domain"]),
        "tl.rename_domains": lambda: zn.tl.rename_domains(a, {"4": "Named"}),
        "tl.merge_domains": lambda: zn.tl.merge_domains(a, ["2", "3"]),
        "tl.subdivide_domain": lambda: zn.tl.subdivide_domain(a, "1", n_domains=2),
        "datasets.simulate": lambda: zn.datasets.simulate(*a.shape),
    }


def time_calls(path, record):
    """One call of each in turn, so that each pays for the imports that it is first to need."""
    os.environ["MPLBACKEND"] = "agg"
    out, read = scratch("interface"), []
    out.mkdir(exist_ok=True)
    times = {"read": seconds(lambda: read.append(zn.read(path)), warm=False)}
    calls = tools(read[0], out) | study_tools(read[0]) | plots(read[0]) | results(read[0], out)
    times |= {name: seconds(call, warm=False) for name, call in calls.items()}
    scratch(record).write_text(json.dumps(times))


def functions():
    table = {}
    with TemporaryDirectory() as cache:
        for title, path, env in runs(cache):
            process("-c", _CALLS, path, "interface.json", env=env)
            table[title] = json.loads(scratch("interface.json").read_text())
    show("Seconds for each function", pd.DataFrame(table).round(2).reset_index(names="Call"))


def commands():
    rows, model = [], scratch("command_run") / "model.zonate"
    for name in ("--help", "demo", "genes", "run", "apply"):
        row = {"Command": f"zonate {name}"}
        with TemporaryDirectory() as cache:
            for title, path, env in runs(cache):
                if name in ("--help", "demo") and path != SMALL:
                    row[title] = ""
                    continue
                if name == "apply":
                    zn.DomainModel(10).fit(zn.read(path)).save(model)
                inputs = {"genes": [path], "run": [path], "apply": [model, path]}.get(name, [])
                if name != "--help":
                    inputs += ["--out", scratch(f"command_{name}"), "--overwrite"]
                row[title] = process("-m", "zonate", name, *inputs, env=env)[0]
        rows.append(row)
    show("Seconds for each command", rows)


TABLES = [functions, commands]
