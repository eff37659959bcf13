from contextlib import closing

import pytest

from nearwise import InputError
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address, transaction
from nearwise.service.database.schema import catalog_pieces, refits
from nearwise.service.refit.catalog_store import fetch, live_id


def test_the_live_catalogue_stands_in_for_its_own_file_and_comes_back_whole(address, tmp_path):
    row = {"started": 0, "until": 0, "outcome": "live", "report": {}, "file_checksum": "a"}
    pieces = [
        {"refit": 1, "start": 0, "content": b"\0ab"},
        {"refit": 1, "start": 3, "content": b"c"},
    ]
    with closing(Database(parse_address(address))) as database:
        with transaction(database.engine) as connection:
            assert live_id(connection, None) is None
            connection.execute(refits.insert(), row | {"id": 1, "standing": "live", "bytes": 4})
            connection.execute(refits.insert(), row | {"id": 2, "standing": "spare", "bytes": 4})
            connection.execute(catalog_pieces.insert(), pieces)
        with database.engine.connect() as connection:
            assert [live_id(connection, file) for file in ("a", None, "b")] == [1, 1, None]
            fetch(connection, 1, tmp_path / "fetched")
            with pytest.raises(InputError, match="no longer in the database"):
                fetch(connection, 2, tmp_path / "pruned")
    assert (tmp_path / "fetched").read_bytes() == b"\0abc"
