import csv
import errno
import io
import json
import os
import shutil
import signal
import threading
from argparse import Namespace
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from reviews import SIZE, reviewing, truth, write_table

from nearwise import InputError
from nearwise.cli import main, review
from nearwise.data.io.source import Source
from nearwise.data.labelled import LabelColumns, read_rows
from nearwise.review.answers import Answer, AnswerFile
from nearwise.review.app import make_app
from nearwise.semi_supervised import AutoClassifier, AutoMultiLabelClassifier
from nearwise.service import listening

FEW = {row: truth(row) for row in range(6)}


class Tab(TestClient):
    def __init__(self, app, **more):
        super().__init__(app, "http://localhost", **more)
        self.refresh()

    def refresh(self):
        self.state = self.get("/api/state").json()
        return self.state

    def change(self, path, **body):
        response = self.post(f"/api/{path}", json={"version": self.state["version"], **body})
        if response.is_success:
            self.state = response.json()
        return response

    def answer(self, label=truth, row=None):
        row = self.state["card"]["row"] if row is None else row
        label = label(row) if callable(label) else label
        self.change("answer", row=row, label=label).raise_for_status()
        return row


@contextmanager
def opened(path, **changed):
    with reviewing(path, **changed) as review:
        tab = Tab(make_app(review))
        tab.review = review
        yield tab


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "rows.csv", FEW)


def labels_in(text):
    return {row["id"]: row["label"] for row in csv.DictReader(io.StringIO(text))}


def test_a_review_from_nothing_labels_every_row_and_its_labels_can_be_reused(tmp_path):
    path = write_table(tmp_path / "rows.csv")
    before, expected = path.read_bytes(), {f"r{row}": truth(row) for row in range(SIZE)}
    with opened(path) as tab:
        assert tab.state["classes"] == tab.state["card"]["chances"] == []
        assert tab.post("/api/export").json()["written"] == []
        answered = [tab.answer()]
        assert tab.post("/api/export").json()["downloads"] == {"given": "out.given.csv"}
        answered += [tab.answer() for _ in range(9)]
        tab.post("/api/export")
        assert labels_in(tab.get("/api/files/out").text) == expected
        assert labels_in(tab.get("/api/files/given").text) == {f"r{r}": truth(r) for r in answered}
        card = tab.refresh()["card"]
        assert max(card["chances"], key=lambda pair: pair[1])[0] == truth(card["row"])
    assert len(set(answered)) == 10
    assert path.read_bytes() == before
    again = ["--labels", f"{tmp_path}/out.given.csv", "--out", f"{tmp_path}/again.csv"]
    assert main(["label", str(path), *again]) == 0
    assert labels_in((tmp_path / "again.csv").read_text()) == expected


def test_answers_skips_and_undo_outlive_a_restart_with_a_torn_line(table):
    with opened(table) as tab:
        first, skipped, stale = tab.answer("new"), tab.answer(None), tab.state["version"]
    with table.with_name("out.answers.jsonl").open("ab") as file:
        file.write(b'{"id": "r9", "lab')
    with opened(table) as tab:
        assert dict(tab.state["classes"]) == {"low": 3, "high": 3, "new": 1}
        assert tab.state["card"]["row"] not in (first, skipped)
        assert tab.change("undo", version=stale).status_code == 409
        assert [tab.change("undo").json()["card"]["row"] for _ in range(2)] == [skipped, first]
        assert tab.change("undo").status_code == 422
    with opened(table) as tab:
        assert dict(tab.state["classes"]) == {"low": 3, "high": 3}


def test_answers_follow_their_rows_and_are_set_aside_if_those_change(table):
    with opened(table) as tab:
        for row in 10, 11, 12:
            tab.answer(f"was {row}", row)
    original = table.read_text()
    heading, *lines = original.splitlines()
    lines[11:13] = ["r11,0.5,0.5,"]
    table.write_text("\n".join([heading, *reversed(lines)]))
    with opened(table) as tab:
        assert tab.state["set_aside"] == 2
        tab.post("/api/export")
        assert labels_in(tab.get("/api/files/given").text) == {
            f"r{row}": label for row, label in (FEW | {10: "was 10"}).items()
        }
    table.write_text(original)
    with opened(table) as tab:
        assert (tab.state["set_aside"], tab.state["answers"]) == (0, 3)


def given_in(tab):
    tab.post("/api/export")
    return labels_in(tab.get("/api/files/given").text)


def add_blank_column(table):
    heading, *lines = table.read_text().splitlines()
    table.write_text("\n".join([f"notes,{heading}", *(f",{line}" for line in lines)]))


@pytest.mark.filterwarnings("ignore:.*notes")
def test_the_later_of_an_answer_and_the_input_counts_and_a_blank_column_does_not(table):
    with opened(table) as tab:
        for row in 0, 1, 10, 11, 12:
            tab.answer("answered", row)
    add_blank_column(write_table(table, FEW | {0: "corrected", 10: "filled", 11: "answered"}))
    with opened(table) as tab:
        given = given_in(tab)
        assert [given[f"r{row}"] for row in (0, 10)] == ["corrected", "filled"]
        assert {given[f"r{row}"] for row in (1, 11, 12)} == {"answered"}
        assert tab.state["set_aside"] == 2
        tab.answer("again", 0)
    with opened(table) as tab:
        assert given_in(tab)["r0"] == "again"


@pytest.mark.filterwarnings("ignore:.*notes")
@pytest.mark.parametrize("change", [Path.touch, add_blank_column])
def test_the_answers_of_release_c8b794c_open_whole(tmp_path, change):
    stored = Path(__file__).parents[1] / "stored" / "review-c8b794c"
    change(table := shutil.copytree(stored, tmp_path / "old") / "rows.csv")
    expected = {f"r{row}": label for row, label in FEW.items()}
    expected |= {"r4": "high", "r10": "low", "r12": "'N/A", "r13": "nö"}
    for _ in range(2):
        with opened(table) as tab:
            assert (tab.state["answers"], tab.state["set_aside"]) == (5, 0)
            assert given_in(tab) == expected
    assert '"version": 2' in table.with_name("out.answers.jsonl").read_text("utf-8")
    with opened(write_table(table, FEW | {4: "corrected"})) as tab:
        assert [tab.change("undo").json()["card"]["row"] for _ in range(4)] == [13, 12, 11, 10]
        assert given_in(tab)["r4"] == "corrected"


def test_folders_have_their_own_answers_and_an_image_is_known_by_its_content(table, tmp_path):
    unset = dict.fromkeys(["suggest", "scheduler", "out", "labels", "save"])
    for name in "2024.05", "2024.06":
        (tmp_path / name).mkdir()
        files = review._files(Namespace(rows=str(tmp_path / name), method="auto", **unset))
        assert files.answers.name == f"{name}.labelled.answers.jsonl"
    (tmp_path / "2024.labelled.answers.jsonl").touch()
    with pytest.warns(UserWarning, match="rename it to 2024.06.labelled.answers.jsonl"):
        review._files(Namespace(rows=str(tmp_path / "2024.06"), method="auto", **unset))
    images = [tmp_path / "1.png"] * SIZE
    for content, answers in (b"May", 0), (b"May", 1), (b"June", 0):
        images[0].write_bytes(content)
        with opened(table, images=images) as tab:
            assert tab.state["answers"] == answers
            tab.answer()


def test_no_download_or_export_keeps_an_undone_answer(tmp_path):
    with opened(write_table(tmp_path / "rows.csv")) as tab:
        for row, label in enumerate(["low", "high", "slip"]):
            tab.answer(label, row)
        tab.post("/api/export")
        tab.change("undo")
        assert "slip" not in tab.get("/api/files/out").text + tab.get("/api/files/given").text
        tab.change("undo")
        assert tab.get("/api/files/out").status_code == 404
        assert labels_in(tab.get("/api/files/given").text) == {"r0": "low"}
        tab.change("undo")
        assert tab.get("/api/files/given").status_code == 404
    assert not [*tmp_path.glob("out*.csv")]


def test_classes_that_look_like_no_label_are_read_back(tmp_path):
    names = ["N/A", "?", "'?", "-1", "null", "'tis"]
    with opened(path := write_table(tmp_path / "rows.csv")) as tab:
        for row, name in enumerate(names):
            tab.answer(name, row)
        tab.post("/api/export")
    _, given = read_rows(Source(path), Source(tmp_path / "out.given.csv"), LabelColumns())
    assert given.classes[given.codes[given.codes >= 0]].tolist() == names


def test_skipped_rows_come_last_and_then_the_review_ends(tmp_path):
    path = write_table(tmp_path / "rows.csv", {row: truth(row) for row in range(SIZE - 3)})
    with opened(path) as tab:
        skipped, last = [tab.answer(None), tab.answer(None)], tab.answer()
        assert [tab.answer(), tab.answer()] == skipped
        assert last not in skipped
        assert tab.state["card"] is None
        assert tab.post("/api/export").is_success


@pytest.mark.parametrize("label", ["high", "low"])
def test_a_wrong_label_is_doubted_until_it_is_kept_or_changed(tmp_path, label):
    labels = {row: truth(row) for row in range(30)} | {4: "high"}
    with opened(write_table(tmp_path / "rows.csv", labels)) as tab:
        (doubt,), card = tab.state["doubts"], tab.state["card"]
        assert (doubt["id"], doubt["label"], doubt["likelier"]) == ("r4", "high", "low")
        tab.answer(label, 4)
        tab.review.trainer.catch_up().result()
        assert tab.refresh()["doubts"] == []
        assert tab.state["card"]["row"] == card["row"]


def test_answers_do_not_wait_for_the_model_and_its_failure_is_shown(table, monkeypatch):
    def stuck(*_):
        released.wait(60)
        raise MemoryError

    with opened(table) as tab:
        released = threading.Event()
        monkeypatch.setattr(AutoClassifier, "relabel", stuck)
        assert len({tab.answer() for _ in range(40)}) == 40
        assert tab.state["learning"]
        released.set()
        assert tab.review.trainer.catch_up().exception()
        assert tab.refresh()["failure"] == "MemoryError"
        assert tab.post("/api/export").status_code == 503
        assert len(labels_in(tab.get("/api/files/given").text)) == 46


def test_a_failed_write_changes_nothing(table, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with opened(table) as tab:
        before, content = tab.state, tab.review.files.answers.read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            response = tab.change("answer", row=before["card"]["row"], label="lost")
        assert response.status_code == 503
        assert "out.answers.jsonl: No space left" in response.json()["detail"]
        assert tab.refresh() == before
        assert tab.review.files.answers.read_bytes() == content
        tab.answer()
        tab.review.files.answers.unlink()
        assert tab.change("undo").status_code == 503


def test_a_tab_that_is_behind_and_a_second_review_are_refused(table):
    with opened(table) as tab:
        other = Tab(tab.app)
        row = tab.answer()
        assert other.change("answer", row=row, label="late").status_code == 409
        assert other.refresh()["answers"] == 1
        with pytest.raises(InputError, match="another review"):
            AnswerFile(tab.review.files.answers)


@pytest.mark.parametrize("damage", [b"junk\n", b"[1]\n", b'{"undo": 9}\n', b'{"id": 1}\n'])
def test_a_damaged_or_foreign_answers_file_is_named_and_left_alone(tmp_path, damage):
    with closing(AnswerFile(path := tmp_path / "answers")) as file:
        file.add(Answer("1", "a\nb", None, None, []))
    for content, message in (path.read_bytes() + damage, "line 3"), (damage, "does not hold"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            AnswerFile(path)
        assert path.read_bytes() == content


def test_bad_and_foreign_requests_are_refused(table):
    with opened(table) as tab:
        for row, label, status in (-1, "a", 404), (SIZE, "a", 404), (0, " ", 422), ("0", "a", 422):
            assert tab.change("answer", row=row, label=label).status_code == status
        assert tab.change("answer", row=0, label="a" * 2**20).status_code == 413
        for headers in {"Host": "shop.example"}, {"Origin": "http://shop.example"}:
            assert tab.post("/api/export", headers=headers).status_code == 403
        for path, status in ("images/0", 404), ("files/out", 404), ("files/answers", 422):
            assert tab.get(f"/api/{path}").status_code == status
        assert "default-src 'self'" in tab.get("/").headers["Content-Security-Policy"]
        assert tab.refresh()["answers"] == 0
        locked = Tab(make_app(tab.review, "secret"))
        statuses = [locked.get(path).status_code for path in ("/", "/api/state", "/api/images/0")]
        assert statuses == [200, 401, 401]


def test_an_image_is_served_by_row_number_in_a_form_that_browsers_show(table, tmp_path):
    images = pytest.importorskip("PIL.Image")
    images.new("CMYK", (2_400, 60)).save(tmp_path / "wide.tiff")
    with opened(table, images=[tmp_path / "wide.tiff", *[table] * (SIZE - 1)]) as tab:
        picture = images.open(io.BytesIO(tab.get("/api/images/0").content))
        assert (picture.format, picture.size) == ("WEBP", (1_200, 30))
        assert [tab.get(f"/api/images/{row}").status_code for row in (1, -1)] == [503, 404]


def test_the_command_exports_and_saves_when_it_is_stopped(table, monkeypatch, capsys):
    def person(app, listener, patience, on_start):
        on_start()
        Tab(app).answer("=new", 7)

    monkeypatch.setattr(listening, "run_until_stopped", person)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    command, model = ["label", str(table), "--review", "--no-browser", "--port=0"], f"{table}.model"
    assert main([*command, "--save", model, "--json"]) == 0
    out = table.with_name("rows.labelled.csv")
    assert json.loads(capsys.readouterr().out)["written"][0] == str(out)
    assert labels_in(out.read_text())["r7"] == "'=new"
    assert sorted(AutoClassifier.load(model).classes_) == ["=new", "high", "low"]
    for flags, message in (
        (["--out", str(table)], "is an input"),
        (["--save", str(out)], "is an input"),
        (["--labels", str(out.with_suffix(".given.csv"))], "resume it"),
        (["--suggest", "3"], "takes no --suggest"),
        (["--method", "spectral"], "takes no --method"),
    ):
        assert main([*command, *flags]) == 1
        assert message in capsys.readouterr().err
    out.write_text("corrected by hand")
    assert main(command) == 1
    assert "has changed since nearwise wrote it" in capsys.readouterr().err
    assert out.read_text() == "corrected by hand"


def test_a_search_among_several_labels_starts_from_nothing(tmp_path):
    path = write_table(tmp_path / "rows.csv")
    with opened(path, estimator=AutoMultiLabelClassifier, find="high") as tab:
        assert tab.state["classes"] == [["high", 0]]
        for row, label in (0, "[]"), (1, '["odd", "high"]'), (2, "[]"):
            tab.answer(label, row)
            assert tab.review.trainer.catch_up().exception() is None
        assert truth(tab.review.trainer.fit.suggested[0]) == "high"
        tab.change("rename", old="odd", new="high").raise_for_status()
        assert tab.state["classes"] == [["high", 1]]
        tab.post("/api/export").raise_for_status()
        assert labels_in(tab.get("/api/files/given").text) == {"r0": "[]", "r1": "high", "r2": "[]"}


def test_a_rename_is_undone_whole_even_after_a_restart_and_hides_no_doubt(tmp_path):
    table = write_table(tmp_path / "rows.csv", {row: truth(row) for row in range(30)} | {4: "high"})
    with reviewing(table) as first:
        first.rename(first.state()["version"], "high", "tall")
    with reviewing(table) as again:
        assert [doubt["id"] for doubt in again.state()["doubts"]] == ["r4"]
        again.undo(again.state()["version"])
        assert dict(again.state()["classes"]) == {"high": 16, "low": 14}
