import bz2
import gzip
import lzma
import random

import pytest

from pyg_planetoid import read_graph
from pyg_planetoid.io.formats.lines import TextFile
from pyg_planetoid.io.formats.text_table import _Body
from pyg_planetoid.io.table import Table
from tests.files import edges_by_name

HEADER, ROWS = "source,target,weight\n", "Ann,Bob,1.5\nBob,Zoë,2\nZoë,007,1200.25\nAnn,007,1\n"
CLEAN = HEADER + ROWS
EDGES = {("Ann", "Bob"): 1.5, ("Bob", "Zoë"): 2, ("Zoë", "007"): 1200.25, ("Ann", "007"): 1}

SAME = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "quoted after a space": CLEAN.replace(",Bob", ', "Bob"'),
    "comments": f"# made, by, me, today\n{HEADER}% it's \"fine\n{ROWS}#the-end\n",
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": f"My network\n\n{CLEAN}",
    "title in a sheet": f"My network,,\n,,\n{CLEAN}",
    "two header rows": f"Ends,,Values\n{CLEAN}",
    "capitals": HEADER.upper() + ROWS,
    "header in a comment": f"# {CLEAN}",
    "from and to": "FromNodeId,ToNodeId,Count\n" + ROWS,
    "node1 and node2": "node_1,node_2,weight\n" + ROWS,
    "reversed": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "a note on one row": CLEAN.replace("weight", "weight,note").replace("1.5", "1.5,old"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "starts in column B": "".join(f",{line}" for line in CLEAN.splitlines(True)),
    "pandas index": f",{HEADER}" + "".join(f"{i},{r}" for i, r in enumerate(ROWS.splitlines(True))),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "decimal comma": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "decimal commas between spaces": CLEAN.replace(",", " ").replace(".", ","),
    "decimal commas between bars": "Ann|Bob|1,5\nBob|Zoë|2,0\nZoë|007|1200,25\nAnn|007|1,0\n",
    "a tab after each comma": CLEAN.replace(",", ",\t"),
    "markdown": f"|{HEADER}|---|---|--:|\n|".replace(",", "|")
    + ROWS.replace(",", "|").replace("\n", "\n|"),
    "arrows": "Ann -> Bob 1.5\nBob -> Zoë 2\nZoë -> 007 1200.25\nAnn -> 007 1\n",
    "invisible marks": CLEAN.replace("\nBob", "\n\ufeffBob").replace(",Zoë", ",Zoë\u200b"),
    "one accent decomposed": CLEAN.replace("\nZoë", "\nZoe\u0308"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ways_to_write_one_graph(read, text):
    assert edges_by_name(read(text, directed=True)) == EDGES


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " ", "   "])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_separators_and_line_ends(read, separator, line_end):
    for start in ("", "\ufeff", HEADER, f"\ufeff# a comment\n\n{HEADER}"):
        text = (start + ROWS).replace(",", separator).replace("\n", line_end)
        assert edges_by_name(read(text, directed=True)) == EDGES


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_names_are_kept_as_typed(read, separator):
    names = ["007", "7", "NA", "null", "1e3", "1000", "Zoë", "a, b", "C#", "1000000000007", "=A1"]
    pairs = list(zip(names, names[1:] + names[:1], strict=True))
    rows = "".join(f"{a}{separator}{b}\n" for a, b in pairs).replace("a, b", '"a, b"')
    for text in (rows, f"source{separator}target\n{rows}"):
        assert list(edges_by_name(read(text, directed=True))) == pairs


@pytest.mark.parametrize(
    "text", ["node1,node2\nnode2,node3\n", "user,node\nnode,from\n", "NA,null\n1,2\n", "a b\n"]
)
def test_a_first_edge_is_not_taken_for_a_header(read, text):
    assert read(text, directed=True).num_edges == text.count("\n")


@pytest.mark.parametrize(
    ("text", "count", "note"),
    [
        ("von,nach\n1,2\n2,3\n", 2, "took line 1 for a header"),
        ("My own list\n1,2\n2,3\n", 2, "for a title"),
        ("b,c\n#u,v\nc,d\n", 2, "took line 2 for a comment"),
        ("b,c\n#c,b\nc,d\n", 2, None),
        ("#a,b\nb,#c\nc,d\n", 3, None),
        ('b,c\nc,d\n"#a",b\n', 3, None),
        ("Ann,Bob\nann,Cy\n", 2, "'Ann' and 'ann' are kept apart"),
        ("source,target,year\na,b,1999\n", 1, "'year' is not used"),
        ("0,1\na,b\nb,c\n", 2, "took line 1 for a header"),
        ("1 2 1082040961\n2 3 1082155839\n", 2, "'3' is not used"),
        ("a,b,2024-01-31\nb,c,2024-02-01\n", 2, "'3' is not used"),
    ],
)
def test_a_doubtful_reading_is_named(read, text, count, note):
    data = read(text, directed=True, note=note)
    assert (data.num_edges, data.edge_weight) == (count, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        ("von,nach\n" + "a,b\nb,c\nc,a\n" * 2, "line 1: 'von' and 'nach' may be.*--header"),
        ("#a,b\nb,c\nc,d\n", "line 1: is '#a' a name"),
        ("source,target\nb,c\nc,d\n#a,b\n", "line 4: is '#a' a name"),
        ("a,b\nsource,target\nb,c\n", "line 1: data stands above the header"),
        ("".join(f"({i}, {i + 1})\n" for i in range(6)), "from '.0' to '1.'. Remove the brackets"),
        ("1.23457E+11,5\n5,6\n", "line 1: a spreadsheet has rounded a long id"),
        ("Ann\nBob\n", "needs two columns"),
        ("Ann,,1\nBob,,2\n", "line 1: an edge needs two nodes"),
        (CLEAN + "Total,,1204.75\n", "line 6: an edge needs two nodes"),
        (CLEAN + "Lee, Jo,Ann,1\n", "line 6: 4 cells, but the table has 3"),
        (CLEAN + "Total,4 edges,1204.75\n", "line 6: this looks like a row of totals"),
        ("a,b,2\nb,c\nc,a\n", "line 1: 3 cells, but the table has 2"),
        ("0,1,1\n1,0,0\n1,0,0\n", "adjacency matrix"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nc,1,0,0\n", "adjacency matrix"),
        ("".join(f"n{i} knows n{i + 1}\n" for i in range(6)), "'n0' to 'knows'.*'3' holds nodes"),
        (CLEAN + CLEAN, "line 6: the header stands here again"),
        ('a,b\nb,"c\nc,d\nd,e\n', "line 2: a quote opens here"),
        ("a,b\n" * 200 + 'b,"c\nc,d\n', "line 201: a quote opens here"),
        ('a,b\nb,"c\nc,d"\n', "line 2: a name runs over"),
        (f"# note\n\n{CLEAN}\nA,B,-1\n", "line 9: the weight '-1' is negative.*--no-weights"),
        (CLEAN + "A,B,\n", "line 6: the weight '' is not a number"),
        (CLEAN + "A,B,inf\n", "line 6: the weight 'inf'"),
        (CLEAN + "A,B,1e99\n", "line 6: the weight '1e99' is too large"),
        ("a;b;1,234\nb;c;2\n", "line 1: the weight '1,234' may have a decimal comma"),
        (CLEAN.encode("cp1252"), "not utf-8 text.*--encoding"),
        (CLEAN.encode("utf-16"), "not utf-8 text"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_column_after_the_weights_is_named(read):
    assert read("a,b,1.5,5\nb,c,2,5\n", directed=True, note="'4' is not used").num_edges == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_given_encoding(read, encoding):
    assert edges_by_name(read(CLEAN.encode(encoding), directed=True, encoding=encoding)) == EDGES


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(write, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert edges_by_name(read_graph(write(f"e.csv.{suffix}", packed), directed=True)) == EDGES
    with pytest.raises(ValueError, match="damaged"):
        read_graph(write(f"e.csv.{suffix}", packed[:-12]))


@pytest.mark.parametrize("separator", [",", "\t", None])
def test_the_quick_reader_agrees_with_the_careful_one_or_stands_back(write, separator):
    cells = ["a", "b", "ë", "7"] * 6 + ["", " ", " a", "a ", '"a,b"', '"a""b"', ' "a"', "#a", "% a"]
    draw, quick = random.Random(0), 0
    for _ in range(150):
        lines = [(separator or " ").join(draw.choices(cells, k=2)) for _ in range(3)]
        path = write("table.txt", draw.choice(["\n", "\r\n", "\n\n"]).join(lines))
        body = _Body(TextFile(path, separator=separator), 1, 2)
        if columns := body.read_regular():
            one, other = (Table(path, None, read) for read in (columns, body.read_by_row()))
            assert [one.text(0), one.text(1)] == [other.text(0), other.text(1)], lines
            quick += 1
    assert quick > 30


@pytest.mark.parametrize("text", ["8,9\n1,2,1\n2,3,2\n3,1,3\n", "x,y,new\na,b\nb,c\nc,a\n"])
def test_a_first_edge_of_another_length_is_not_dropped_as_a_title(read, text):
    with pytest.raises(ValueError, match="line 1: is this a title"):
        read(text)
    assert read(f"# {text}", directed=True).num_edges == 3
