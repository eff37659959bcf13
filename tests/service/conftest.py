from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient

from nearwise.service import state
from nearwise.service.app import make_app
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address
from nearwise.service.database.schema import SECOND, now
from nearwise.service.pages import control, drawing, serving, upkeep, variants
from nearwise.service.pages.storage import amount_store, log_store, page_store


@pytest.fixture(autouse=True)
def fixed_luck():
    for module in control, drawing, variants:
        module._luck.seed(module.__name__)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def address(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def catalog_file(catalog, tmp_path):
    catalog.save(tmp_path / "catalog")
    return tmp_path / "catalog"


@pytest.fixture
def start(catalog_file, tmp_path):
    """Starts a service in this process, and returns its client. Upkeep runs only when asked."""
    with ExitStack() as stack:

        def start(address=f"{tmp_path}/db", catalog=catalog_file, **settings):
            database = stack.enter_context(closing(Database(parse_address(address))))
            service = state.Service(state.ServiceSettings(catalog, **settings), database)
            client = stack.enter_context(TestClient(make_app(service), "http://localhost"))
            client.service, client.upkeep = service, lambda: client.portal.call(service.upkeep)
            return client

        yield start


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the service's clock on by some seconds."""
    offset = [0]
    for module in amount_store, log_store, page_store, serving, upkeep:
        monkeypatch.setattr(module, "now", lambda: now() + sum(offset))
    return lambda seconds: offset.append(int(seconds * SECOND))


@pytest.fixture
def no_rest(monkeypatch):
    monkeypatch.setattr("nearwise.service.pages.live.REST", 0)
