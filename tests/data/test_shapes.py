import warnings

import numpy as np
import pytest

from nearwise import Catalog, InputError, Source
from nearwise.data.graphs import read_graph
from nearwise.data.interaction_tables import read_interactions
from nearwise.data.io.reader import read_table
from nearwise.data.io.scale import values_apart
from nearwise.experiments.off_policy.log_rows import read_rows
from nearwise.experiments.offline.history import RewardMatrix
from nearwise.pages.click_log import read_clicks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RATINGS = "".join(f"{at // 3},{10 + at % 4},{1 + at % 5}\n" for at in range(12))
COUNTS = "item,slot,clicks,impressions\na,top,4,20\na,side,1,10\nb,top,2,10\nb,side,3,30\n"
GRAPHML = """<graphml><key id="w" for="edge" attr.name="weight"><default>3</default></key>
<graph edgedefault="undirected"><node id="a"/><node id="b">{}</node>
<edge source="a" target="b"><data key="w">2</data></edge></graph>{}</graphml>"""


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "input.txt").write_text(text)
        return tmp_path / "input.txt"

    return write


def likes_of(source):
    return RewardMatrix.of(read_interactions(source, "likes"))


def ratings_of(source):
    return RewardMatrix.of(read_interactions(source, "ratings"))


def clicks_of(source):
    roles = dict.fromkeys(["item", "slot", "click", "impressions"])
    return read_clicks(read_table(source), roles, cap_clicks=False)


@pytest.mark.parametrize(
    "text",
    [
        "user,Up,Jaws,Heat\n1,1,5,3\n2,5,,1\n3,2,1,5\n",
        "3,1.5,99,-2,99,4\n3,99,99,7.5,-8,1\n3,-9,2,99,3,99\n",
        ",A,B,C\nann,1,0,1\nbo,0,1,1\ncy,1,1,0\n",
    ],
)
def test_a_matrix_is_refused(file, text):
    for read in ratings_of, likes_of:
        with pytest.raises(InputError, match="users × items matrix"):
            read(file(text))


@pytest.mark.parametrize("rest", ["881250949", "1,5,3,2"])
def test_further_columns_make_no_matrix(file, rest):
    assert ratings_of(file(RATINGS.replace("\n", f",{rest}\n"))).ids.tolist() == [10, 11, 12, 13]


@pytest.mark.parametrize(
    ("below", "cause"),
    [
        ("Total,,33\n", "totals"),
        ("Grand Total,4,33\n", "totals"),
        ("user,item,rating\n7,10,2\n", "repeats the header"),
        ("movieId,title\n10,Up\n", "second table"),
    ],
)
def test_foreign_rows_in_a_history_are_refused(file, below, cause):
    path = file("user,item,rating\n" + RATINGS + below)
    with pytest.raises(InputError, match=f"row 13.*{cause}"):
        ratings_of(path)
    with pytest.raises(InputError, match=f"row 13.*{cause}"):
        read_interactions(path, "events", time="rating")


def test_a_word_among_numbered_ids_gets_a_warning(file):
    with pytest.warns(UserWarning, match="row 13.*'Country'"):
        likes_of(file(RATINGS + "Country,Visits\nPeru,3\n"))


def test_a_product_may_be_called_total(file):
    likes = likes_of(file("user,item\nann,book\nbo,game\nann,Total\n"))
    assert likes.ids.tolist() == ["Total", "book", "game"]


@pytest.mark.parametrize(
    "below",
    [
        "Total,--,10,70\n",
        ",,10,70\n",
        "Yhteensä,-,10,70\n",
        "a,All,5,30\nb,All,5,40\n",
        "Total,top,6,30\nTotal,side,4,40\n",
    ],
)
def test_totals_among_counts_are_refused(file, below):
    with pytest.raises(InputError, match=r"row 5.*totals"):
        clicks_of(file(COUNTS + below))


def test_a_row_may_equal_the_rest_by_chance(file):
    assert clicks_of(file(COUNTS + "a,foot,10,70\n")).clicks.sum() == 20


def test_average_positions_are_refused(file):
    frame = {"item": [1, 2], "slot": [1.0, 2.4], "click": [0, 1]}
    for source in frame, file("item;slot;click\n1;1,0;0\n2;2,4;1\n"):
        with pytest.raises(InputError, match=r"row 2.*average positions \(1 to 2.4\)"):
            read_rows(read_table(source), None, None, None)


@pytest.mark.parametrize(
    ("counts", "apart"),
    [
        ({0: 70, 4: 40, 5: 40, 9: 4}, [0]),
        ({0: 600, 1: 2, 2: 3, 3: 20, 4: 90, 5: 60}, [0]),
        ({-1: 9, 1: 9, 2: 9, 3: 9, 4: 9, 5: 9, 99: 1}, [-1, 99]),
        ({-1: 9, 0: 9, 1: 9, 2: 9, 3: 9}, [-1]),
        ({0: 50, 1: 50, 99: 5}, [99]),
        ({0: 30, 1: 25, 2: 30, 3: 28, 4: 20, 5: 22}, []),
        ({0: 900, 1: 200, 2: 50, 3: 9}, []),
        ({0: 900, 1: 20}, []),
        ({-1: 90, 0: 20, 1: 40}, []),
    ],
)
def test_values_apart_from_a_scale(counts, apart):
    assert values_apart(np.repeat([*map(float, counts)], [*counts.values()])) == apart


def test_continuous_scales_have_no_value_apart():
    values = np.random.default_rng(0).normal(size=5_000)
    for scale in values, values.clip(0, 1), values.clip(-1, 1), np.exp(3 * values).round():
        assert values_apart(scale) == []


def test_a_code_among_ratings_is_refused_with_the_way_to_leave_it_out(file):
    path = file(RATINGS + "9,10,99\n")
    with pytest.raises(InputError, match=r"--missing 99.*missing=99"):
        ratings_of(path)
    with warnings.catch_warnings(action="ignore"):
        assert ratings_of(Source(path, missing=99)).reward_range == (1, 5)


def test_two_kinds_of_node(file):
    path = file("% bip unweighted\n1 1\n1 2\n2 1\n")
    with pytest.raises(InputError, match="--likes"):
        read_graph(path)
    assert read_graph(path, "1", "2").ids.tolist() == [1, 2]
    with pytest.raises(InputError, match="two kinds"):
        read_graph(file("user_id,movie_id\n1,2\n2,3\n"))


@pytest.mark.parametrize(
    ("text", "name", "total"),
    [
        ("1 2 1200000000\n2 3 1300000000\n", "3", 2.5e9),
        ("from,to,calls\n1,2,4\n2,3,5\n", "calls", 9),
    ],
)
def test_a_possible_weight_is_named(file, text, name, total):
    with pytest.warns(UserWarning, match=f"'{name}'.*--weight-column"):
        assert read_graph(file(text)).weights.sum() == 2
    assert read_graph(file(text), weight=name).weights.sum() == total


def test_graphml_defaults_and_nested_graphs_are_read(file):
    inner = '<graph><node id="c"/><edge source="c" target="b"/></graph>'
    ids, weights = read_graph(file(GRAPHML.format(inner, "")))
    assert ids.tolist() == ["a", "b", "c"]
    assert weights.toarray().tolist() == [[0, 2, 0], [2, 0, 3], [0, 3, 0]]


def test_gml_is_read_whatever_its_name(file):
    edge = "edge [ source 0 target 1 value 2 ]"
    ids, weights = read_graph(file(f"graph\n[ node [ id 0 ] node [ id 1 ] {edge} {edge} ]"))
    assert (ids.tolist(), weights[0, 1]) == ([0, 1], 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GRAPHML.format("", "<graph/>"), "2 graphs"),
        (GRAPHML.format("<graph><hyperedge/></graph>", ""), "hyperedge"),
        ("*Vertices 2\n*Edges\n1 2\n", "Pajek"),
        ("digraph g {\na -> b\n}\n", "DOT"),
        ('<?xml version="1.0"?>\n<gexf/>', "GEXF"),
    ],
)
def test_what_cannot_be_read_is_named(file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(file(text))


@pytest.mark.parametrize("word", ["NA", "NULL", "\\N"])
def test_a_word_for_no_user_is_a_guest_unless_users_are_words(file, word):
    with pytest.warns(UserWarning, match="2 rows left out"):
        likes = likes_of(file(f"user,item\n{word},tea\n7,mug\n{word},jug\nc8,mug\n"))
    assert likes.ids.tolist() == ["mug"]
    path = file(f"user,item\n{word},tea\nann,mug\n{word},jug\nbo,mug\n")
    with pytest.warns(UserWarning, match="counts as an id.*--missing"):
        likes_of(path)
    with pytest.warns(UserWarning, match="2 rows left out"):
        assert likes_of(Source(path, missing=word)).ids.tolist() == ["mug"]


def test_a_spreadsheets_day_counts_are_not_taken_for_seconds(file):
    path = file("user,item,time\n1,2,45370.5\n1,3,45372\n")
    for source in path, {"user": [1, 1], "item": [2, 3], "time": [45370.5, 45372]}:
        for with_users in True, False:
            with pytest.raises(InputError, match=r"45370\.5.* look like a spreadsheet's days"):
                read_interactions(source, "events", with_users=with_users)
    assert read_table(path).times(2, "%s").tolist() == [45370.5, 45372]


def test_totals_below_features_are_refused(file):
    with pytest.raises(InputError, match=r"row 4.*totals"):
        Catalog.from_features(file("item,price\ntea,1\nmug,2\njug,4\nTotal,7\n"))


def test_headings_for_groups_of_columns_are_a_title(file):
    assert clicks_of(file("Where,,How often,\n" + COUNTS)).clicks.sum() == 10


def test_titles_that_fit_no_item_get_a_warning(file):
    likes = {"user": [1, 1, 2, 2], "item": [7, 8, 8, 9]}
    with pytest.warns(UserWarning, match="no item a title.*'p7'.* 7"):
        Catalog.from_likes(likes, titles=file("item,title\np7,Tea\np8,Mug\n"))


def test_guests_are_left_out_and_counted(file):
    path = file("InvoiceNo,StockCode,CustomerID\n1,tea,7\n2,jug,\n2,mug,\n3,mug,8\n")
    with pytest.warns(UserWarning, match="2 rows left out where column 'CustomerID' is blank"):
        likes = likes_of(path)
    assert (likes.ids.tolist(), likes.matrix.shape) == (["mug", "tea"], (2, 2))


def test_a_second_table_is_noticed_among_ids_that_are_words(file):
    with pytest.raises(InputError, match=r"row 3.*second table"):
        likes_of(file("user,item\nann,tea\nbo,book\n\nitem,title\ntea,Green\n"))


def test_a_comment_without_a_blank_is_no_node(file):
    with pytest.raises(InputError, match=r"row 1.*'#Nodes:' looks like a comment"):
        read_graph(file("#FromNodeId\tToNodeId\n#Nodes:\t3\n1\t2\n2\t3\n"))
    assert read_graph(file("from,to\n#tea,#mug\n#mug,#jug\n#jug,#tea\n")).weights.sum() == 3


def test_a_click_log_takes_missing_values(file):
    path = file(COUNTS + "?,top,1,5\nc,top,,5\n")
    with pytest.raises(InputError, match=r"row 6.*--missing ''"):
        clicks_of(path)
    with pytest.warns(UserWarning, match="2 rows left out"):
        assert clicks_of(Source(path, missing="?")).impressions.sum() == 70
