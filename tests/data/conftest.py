import json

import pytest


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="table.csv"):
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / name).write_text("\n".join(texts) + "\n")
        return tmp_path / name

    return write
