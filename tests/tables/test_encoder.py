import numpy as np

from nearwise.tables.encoder import TableEncoder
from nearwise.tables.labelled import Columns, read_rows
from nearwise.tables.reader import Source, read_table


def test_catalogues_and_labelling_get_the_same_features(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,tags,size,label\n1,a|b,10,x\n2,b,12,y\n3,a | once,15,\n4,,10,\n")
    expected = np.array([[1, 1, 10], [0, 1, 12], [1, 0, 15], [0, 0, 10]])
    labelled = read_rows(Source(str(path)), None, Columns())[0].features
    np.testing.assert_array_equal(labelled.take(np.arange(4)), expected)
    table = read_table(path)
    compact = TableEncoder.fit(table, [1, 2]).compact(table)
    np.testing.assert_array_equal(compact.toarray(), expected - [0, 0, 10])
