import logging
import runpy
from pathlib import Path

import pytest
from numba.core.caching import IndexDataCacheFile

import nearwise
from nearwise.core import kernel_cache


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Loads a module whose kernel returns a constant, which its bytecode does not show."""

    def load(constant):
        (file := tmp_path / "answer.py").write_text(
            "from nearwise.core.compiling import kernel\n"
            f"VALUE = {constant}\n@kernel\ndef answer(): return VALUE"
        )
        kernel_cache.source_digest.cache_clear()
        return runpy.run_path(str(file), {}, "nearwise")["answer"]

    return load


def test_a_failed_write_after_an_upgrade_neither_raises_nor_revives_old_code(install, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    assert install(1)() == 1
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", fail)
        assert install(2)() == 2
    assert install(2)() == 2


def test_code_is_reused_repaired_and_cleared_away_when_old(install, caplog):
    def compiles(constant):
        caplog.clear()
        with caplog.at_level(logging.DEBUG):
            monitor = logging.getLogger(kernel_cache.__name__)
            monitor.addHandler(caplog.handler)
            assert install(constant)() == constant
            monitor.removeHandler(caplog.handler)
        return any(record.name == kernel_cache.__name__ for record in caplog.records)

    assert [compiles(1), compiles(1), compiles(2)] == [True, False, True]
    files = [*Path(install(2).stats.cache_path).glob("answer.*.nb?")]
    assert len(files) == 2
    for file in files:
        file.write_bytes(b"damaged")
    assert [compiles(2), compiles(2)] == [True, False]


@pytest.mark.parametrize("has_home", [False, True])
def test_a_read_only_install_uses_the_code_that_it_holds(install, tmp_path, monkeypatch, has_home):
    def ensure_cache_path(locator):
        if not has_home or locator.get_cache_path() == str(tmp_path / "__pycache__"):
            raise PermissionError

    assert install(1)() == 1
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", ensure_cache_path)
    assert (answer := install(1))() == 1
    assert len(answer.stats.cache_hits) == 1
    assert install(2)() == 2


def test_a_kernel_depends_on_all_that_its_module_imports():
    core = Path(nearwise.__file__).parent / "core"
    assert {core / "checks.py", core / "compiling.py"} <= {
        *kernel_cache._imported_by(core / "streams.py")
    }
