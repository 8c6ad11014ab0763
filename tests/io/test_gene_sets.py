import pytest

import zonate as zn
from zonate.io.gene_sets import read_gene_sets

LISTS = {"White matter": ["MBP", "PLP1", "MOG"], "L5": ["PCP4"]}
LONG = "White matter,MBP\nWhite matter,PLP1\nWhite matter,MOG\nL5,PCP4\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gmt", "White matter\tmyelin, mostly\tMBP\tPLP1\tMOG\t\nL5\tna\tPCP4\n"),
        ("a.GMT", "White matter\tMBP\tPLP1\tMOG\r\n\r\nL5\t\tPCP4"),
        ("long.csv", "name,gene\n" + LONG),
        ("two_headers.csv", "What,Which\nname,gene\n" + LONG.replace(" ", "\xa0", 1)),
        ("no_header.csv", LONG),
        (
            "title.csv",
            "\ufeffMy markers;\n;\n" + f"Cell type,Gene Symbol\n{LONG}".replace(",", ";"),
        ),
        ("genes_first.csv", "MBP,White matter\nPLP1,White matter\nMOG,White matter\nPCP4,L5\n"),
        ("merged.tsv", "Region\tMarker\nWhite matter\tMBP\n\tPLP1\n\tMOG\nL5\tPCP4\n"),
        ("cells.csv", 'name,genes,note\nWhite matter,"MBP, PLP1, MOG",x\nL5,PCP4,\n'),
        ("semicolons.csv", "name,genes\nWhite matter,MBP;PLP1;MOG\nL5,PCP4\n"),
        ("typed.csv", "name,genes\nWhite matter,MBP,PLP1,MOG\nL5,PCP4\n"),
        ("columns.csv", "White matter,L5\nMBP,PCP4\nPLP1,\nMOG\n"),
        ("from_r.csv", '"","White matter","L5"\n"1","MBP","PCP4"\n"2","PLP1",NA\n"3","MOG",NA\n'),
        ("rows.csv", "White matter,MBP,PLP1,MOG\nL5,PCP4\n"),
        ("rows_header.csv", "Layer,1,2,3\nWhite matter,MBP,PLP1,MOG\nL5,PCP4,,\n"),
        ("marks.csv", "gene,White matter,L5\nMBP,1,0\nPLP1,1,0\nMOG,1,0\nPCP4,0,1\n"),
    ],
)
def test_every_layout_gives_the_same_lists(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_gene_sets(tmp_path / name, ["Mbp", "Pcp4"]) == LISTS


def test_a_square_table_needs_the_datas_genes(tmp_path):
    (path := tmp_path / "a.csv").write_text("WM,L5\nMBP,PCP4\nMOG,TOX\n")
    assert read_gene_sets(path, ["MBP", "TOX"]) == {"WM": ["MBP", "MOG"], "L5": ["PCP4", "TOX"]}
    with pytest.raises(zn.InputError, match="not clear"):
        read_gene_sets(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no list"),
        (b"name,gene\n", "no list"),
        (b"MBP\nPLP1\n", "not clear"),
        (b"gene,a,b\nMBP,u,v\n", "call the one"),
        (b"PK\x03\x04", "workbook"),
        ("name,gene\nZoë,MBP".encode("utf-16"), "UTF-8"),
    ],
)
def test_refusals(tmp_path, content, words):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(zn.InputError, match=words):
        read_gene_sets(tmp_path / "a.csv", ["MBP"])
