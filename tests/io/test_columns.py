"""Which column is which, and what happens where a table leaves that open."""

import logging
import random

import pytest

from pyg_planetoid import read_graph
from tests.files import edges_by_name, labels_by_name, links

pytestmark = pytest.mark.filterwarnings("ignore::pyg_planetoid.io.table.FileWarning")

PAIRS = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)]
EDGES = "".join(f"{a},{b}\n" for a, b in PAIRS)
CLASSES = dict(zip("012345", "aaabbb", strict=True))


def rows(header, style):
    return (
        header
        + "\n"
        + "".join(style.format(a=a, b=b, i=i) + "\n" for i, (a, b) in enumerate(PAIRS))
    )


@pytest.mark.parametrize(
    ("header", "style"),
    [
        ("id,user_id,friend_id", "e{i},{a},{b}"),
        ("year,src_node,dst_node", "2020,{a},{b}"),
        ("source,from,to", "web,{a},{b}"),
        ("kind,node_b,node_a", "x,{b},{a}"),
        ("fromnodeid,x,tonodeid", "{a},y,{b}"),
        ("u,v,age1,age2", "{a},{b},30,40"),
        ("u,v,from,to", "{a},{b},2020-01-31,2021-01-31"),
        ("date,buyer,seller", "2020-01-31,{a},{b}"),
        (":END_ID(P),role,:START_ID(P)", "{b},x,{a}"),
        ("subject,predicate,object", "{a},knows,{b}"),
        ("src,dst,src_type,dst_type", "{a},{b},user,user"),
        (",0,1", "{i},{a},{b}"),
        ("source,target", "{a}.0,{b}"),
        ('"from" "to"', '"{i}" {a} {b}'),
    ],
)
def test_ends_that_leave_no_doubt(write, header, style):
    data = read_graph(write("e.csv", rows(header, style)), directed=True)
    assert edges_by_name(data) == {(str(a), str(b)): 1 for a, b in PAIRS}


@pytest.mark.parametrize(
    ("header", "style", "source", "target"),
    [
        ("", "e{i},{a},{b}", 2, 3),
        ("", "7,{a},{b}", 2, 3),
        ("", "{a},knows,{b}", 1, 3),
        ("zeit,wer,wen", "2020-01-0{i},{a},{b}", "wer", "WEN"),
        ("txn_id,payer_id,payee_id", "{i},{a},{b}", "payer_id", "payee_id"),
    ],
)
def test_doubtful_ends_stop_until_they_are_named(write, header, style, source, target):
    path = write("e.csv", rows(header, style))
    with pytest.raises(ValueError, match="--source-column and --target-column"):
        read_graph(path)
    data = read_graph(path, source_column=source, target_column=target, directed=True)
    assert edges_by_name(data) == {(str(a), str(b)): 1 for a, b in PAIRS}


def test_ordinary_edge_lists_raise_no_doubt(write):
    draw = random.Random(0)
    for nodes, count, top in [(8, 12, 5), (30, 40, 5), (30, 200, 30), (1000, 300, 100)] * 3:
        pairs = {tuple(sorted(draw.sample(range(nodes), 2))) for _ in range(count)}
        expected = {(str(a), str(b)): draw.randint(1, top) for a, b in sorted(pairs)}
        text = "".join(f"{a} {b} {weight}\n" for (a, b), weight in expected.items())
        assert edges_by_name(read_graph(write("e.txt", text), directed=True)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 4\n1 0 2\n2 1 3\n3 2 4\n4 3 0\n", "adjlist"),
        ("x,p,q,r,s\nash,2,0,0,1\nelm,0,3,0,0\n", "adjacency matrix"),
        ("1,.5,.2,.1\n.5,1,.3,.4\n.2,.3,1,.6\n.1,.4,.6,1\n", "adjacency matrix"),
        ("0: 1 2\n1: 0 2\n2: 0 1\n", "each node's neighbours"),
        ("source,target\na,b;c\nb,a;c\nc,a\n", "each node's neighbours"),
        ("4 3 3\n2 1 0.5\n3 2 1.5\n4 3 2\n", "numbers of nodes and edges"),
        ("0 1 2 3 4 15\n1 2 3 4 15 7\n", "transpose it"),
        ("x,a,b,c\na,0,2,1\nb,2,0,0\nc,1,0,0\n", "adjacency matrix"),
        (EDGES + "5,NA\n4,NA\n", "line 8: 'NA' stands for a missing node"),
        ("source,source_type,target,target_type\n1,user,1,device\n", "'1' has the type 'user'"),
        ("9 1 2 3\n1 2\n2 3\n", "line 1: 4 cells"),
        ("6,7\n" + EDGES, "numbers of nodes and edges"),
        ("user_id,device_id\n" + EDGES, "are user '0' and device '0' two nodes"),
    ],
)
def test_other_shapes_are_not_taken_for_edge_lists(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(write("e.txt", text))


@pytest.mark.parametrize("first", ["von,nach", "6,7", "0,1"])
def test_header_settles_the_first_row(write, first):
    path = write(
        "e.csv", f"{first}\n{EDGES}" if first != "von,nach" else f"{first}\n" + "a,b\n" * 7
    )
    counts = [read_graph(path, directed=True, header=said).num_edges for said in (True, False)]
    assert counts == [7, 8]


def test_the_header_of_pandas_above_nodes_from_0(read):
    pairs = [(a, b) for a in range(6) for b in range(6) if abs(a - b) > 1]
    for style, header in ("{},{}\n", "0,1\n"), ("{},{},0.5\n", "0,1,2\n"):
        listed = pairs if header == "0,1\n" else pairs[1:]
        text = header + "".join(style.format(*pair) for pair in listed)
        assert read(text, directed=True, note="a header").num_edges == len(listed)
    text = "".join(f"{a},{b}\n" for a, b in [(0, 1), (1, 0), *pairs])
    assert read(text, directed=True).num_edges == len(pairs) + 2


def test_header_settles_the_first_row_of_labels(read):
    labels = "0,1\n0,0\n1,1\n"
    data = read("source,target\n" + EDGES, labels=labels, header=True)
    assert labels_by_name(data) == {"0": "0", "1": "1"}


@pytest.mark.parametrize("cells", ["351409", "uvwxyz"])
def test_a_first_feature_is_not_taken_for_the_names(read, cells):
    text = "about,score\n" + "".join(f"{cell},0.5\n" for cell in cells)
    with pytest.raises(ValueError, match=r"column 'about' names.*as 0"):
        read(EDGES, features=text)


def test_columns_of_types_that_agree(read):
    text = "from,to,one,other\nu,v,user,device\nw,x,user,device\n"
    assert links(read(text)) == {"u-v": 1, "w-x": 1}
    text = "src_id,src_type,dst_id,dst_type\n1,user,7,device\n7,device,2,user\n"
    assert links(read(text)) == {"1-7": 1, "2-7": 1}


@pytest.mark.parametrize("text", ["item_id,customer_id\n7,1\n", "when,uid,item\n5,1,7\n"])
def test_one_end_that_is_called_after_its_type(write, text):
    data = read_graph({("user", "item"): write("e.csv", text)})
    assert (data["user"].node_names, data["item"].node_names) == (["1"], ["7"])
    with pytest.raises(ValueError, match="which column holds 'user'"):
        read_graph({("user", "item"): write("e.csv", "item,when,who\n7,5,1\n")})


def test_a_column_that_is_called_like_a_node(read):
    data = read("x1,x2\nx2,x3\n", features="id,x0\nx1,4\nx2,5\nx3,6\n")
    assert data.x.tolist() == [[4], [5], [6]]


@pytest.mark.parametrize("name", ["1,001", "1.001", "1 001", "'1001"])
def test_an_id_that_a_spreadsheet_has_formatted(read, name):
    with pytest.raises(ValueError, match=r"'1001' is in no edge.*spell them alike"):
        read(f"from;to\n{name};999\n", labels="id,label\n1001,a\n999,b\n")


def test_a_table_of_nodes_settles_the_first_edge(read):
    assert read("Jo,Al\n" + "a,b\nb,c\nc,a\n" * 2, labels="a,x\nJo,y\n").num_nodes == 5


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n" + "".join(f"{node},{name}\n" for node, name in CLASSES.items()),
        "label\na\na\na\nb\nb\nb\n",
        "node,a,b\n0,1,0\n1,1,0\n2,1,0\n3,0,1\n4,0,1\n5,0,1\n",
        "".join(f"{node}.0,{name}\n" for node, name in CLASSES.items()),
    ],
)
def test_other_shapes_of_labels(write, text):
    assert labels_by_name(read_graph(write("e.csv", EDGES), labels=write("l.csv", text))) == CLASSES


def test_rows_in_the_order_of_the_nodes(read):
    data = read("3,1\n1,2\n", labels="0\n0\n1\n", features="0.5,1\n1.5,2\n2.5,3\n")
    assert labels_by_name(data) == {"1": "0", "2": "0", "3": "1"}
    assert data.x.tolist() == [[2.5, 3], [0.5, 1], [1.5, 2]]
    ages = "age,group\n31,7\n45,8\n52,9\n"
    with pytest.raises(ValueError, match=r"--node-column.*as 0"):
        read("3,1\n1,2\n", features=ages)
    assert read("3,1\n1,2\n", features=ages, node_column=0).x[:, 0].tolist() == [52, 31, 45]
    with pytest.raises(ValueError, match="one row for each of 6"):
        read(EDGES, labels="0\n0\n1\n1\n")


def test_two_columns_that_may_name_the_nodes(read):
    text = "id,node,label\n2,0,a\n0,1,a\n1,2,b\n"
    with pytest.raises(ValueError, match=r"column 'id' or 'node'.*--node-column"):
        read(EDGES, labels=text)
    assert labels_by_name(read(EDGES, labels=text, node_column="id"))["2"] == "a"


def test_numbering_from_0_and_from_1(read):
    with pytest.raises(ValueError, match=r"from 0 in one.*from 1 in the other"):
        read(EDGES, labels="".join(f"{node},{node % 2}\n" for node in range(1, 7)))


@pytest.mark.parametrize("mark", ["?", "n/a", "NA", "Unknown", "nan", "-1", "-999", "-"])
def test_marks_for_an_unknown_label(read, mark):
    text = f"node,label\n0,red\n1,{mark}\n2,blue\n"
    assert read(EDGES, labels=text, note="for an unknown label").y[:3].tolist() == [1, -1, 0]
    assert mark in read(EDGES, labels=text, unknown_labels=[]).class_names


def test_minus_one_as_a_class_and_marks_of_ones_own(read):
    assert read(EDGES, labels="0,-1\n1,1\n").class_names == ["1", "-1"]
    assert read(EDGES, labels="0,0\n1,1\n2,2\n", unknown_labels=0).class_names == ["1", "2"]


def test_spellings_of_a_class(read):
    data = read(EDGES, labels="0,Red\n1,red\n2,red\n3,A\n4,a\n", note="'Red' for the class 'red'")
    assert data.class_names == ["A", "a", "red"]
    assert read(EDGES, labels="0,a;b\n1,a\n", multi_label=False).class_names == ["a", "a;b"]


@pytest.mark.parametrize(
    "text",
    [
        "0,7,8\n1,8\n",
        "node,labels\n0,7,8\n1,8\n",
        '0,"7, 8"\n1,8\n',
        "0,7 8\n1,8\n",
        "0;\"['7', '8']\"\n1;['8']\n2;[]\n",
        "node,7,8\n0,1,1\n1,0,1\n",
    ],
)
def test_ways_to_list_several_classes(read, text):
    data = read(EDGES, labels=text, multi_label=True)
    assert (data.class_names, data.y[:3].tolist()) == (["7", "8"], [[1, 1], [0, 1], [-1, -1]])


def test_all_files_count(write):
    edges = [write("e1.csv", "a,b,2\nb,a,2\n"), write("e2.csv", "to,from\nc,b\nd,c\n")]
    labels = [write("l1.csv", "a,x\n"), write("l2.csv", "node,label\nd,y\na,x\n")]
    features = [
        write("f1.csv", "node,age\na,1\nb,2\n"),
        write("f2.csv", "AGE,id\n3,c\n4,d\n2,b\n"),
        write("f3.csv", "node,town\nd,Oslo\na,Rome\n"),
    ]
    data = read_graph(edges + edges[:1], labels=labels, features=features)
    assert links(data) == {"a-b": 2, "b-c": 1, "c-d": 1}
    assert labels_by_name(data) == {"a": "x", "d": "y"}
    assert data.x.tolist() == [[1, 0, 1], [2, 0, 0], [3, 0, 0], [4, 1, 0]]

    with pytest.raises(ValueError, match=r"l3.csv, line 1: node 'a' has the labels 'x' and 'y'"):
        read_graph(edges, labels=[*labels, write("l3.csv", "a,y\n")])
    with pytest.raises(ValueError, match=r"f4.csv, line 2: node 'a' has another 'age' in .*f1"):
        read_graph(edges, features=[*features, write("f4.csv", "node,age\na,9\n")])
    nameless = [write("g1.csv", "a,1\nb,2\n"), write("g2.csv", "b,4\na,3\n")]
    assert read_graph(edges[0], features=nameless).x.tolist() == [[1, 3], [2, 4]]


def test_only_given_labels_count_in_a_table_of_predictions(write):
    guesses = "node,label,confidence,source,p_a,p_b\n0,a,1,given,1,0\n1,b,0.6,predicted,0.4,0.6\n"
    to_fill = "node,label,guess,probability,group\n2,b,a,0.5,u\n3,,a,0.5,u\n"
    labels = [
        write("p.csv", guesses),
        write("s.csv", to_fill),
        write("t.csv", "node,label,class\n4,,a\n"),
    ]
    assert labels_by_name(read_graph(write("e.csv", EDGES), labels=labels)) == {"0": "a", "2": "b"}


def test_each_file_is_described_in_two_lines(read, caplog):
    with caplog.at_level(logging.INFO, "pyg_planetoid.io"):
        read(
            "# mail\nfrom,to,count,topic\na,b,2,x\n", labels="a,red\n", features="id,age\na,3\nb,4"
        )
    assert [message.partition(".csv: ")[2] for message in caplog.messages] == [
        "1 row; source 'from'; target 'to'; weight 'count'; not used: 'topic'\n"
        "  line 3: 'a' -> 'b', weight 2",
        "1 row, no header; node column '1'; class column '2'\n  line 1: 'a' is 'red'",
        "2 rows; node 'id'; features 'age'\n  line 2: 'a' has age = '3'",
    ]


def test_weights_that_may_have_a_decimal_comma_are_refused(write):
    path = write("edges.csv", "a,b,1,5\nb,c,2,25\n")
    with pytest.raises(ValueError, match="decimal comma"):
        read_graph(path)
    assert read_graph(path, weight_column=4).edge_weight.max() == 25


@pytest.mark.parametrize("mark", ["given", "Predicted"])
def test_only_predicted_rows_are_left_out(write, mark):
    labels = write("l.csv", f"node,label,source\n0,a,manual\n1,a,\n2,a,{mark}\n5,b,survey\n")
    found = labels_by_name(read_graph(write("e.csv", EDGES), labels=labels))
    assert "".join(sorted(found)) == ("0125" if mark == "given" else "015")


def test_messages_quote_a_class_as_it_is(write):
    edges = write("e.csv", EDGES)
    with pytest.raises(ValueError, match="is 'NODE_X;b' one class"):
        read_graph(edges, labels=write("l.csv", "node,label\n0,NODE_X;b\n5,b\n"))
    with pytest.raises(ValueError, match="line 3: node '0' has the labels 'NODE_X' and 'b'"):
        read_graph(edges, labels=write("l.csv", "node,label\n0,NODE_X\n0,b\n"))
