import traceback
import uuid
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
import servers

from langmem_plus import InputError, LangMemError, Memory
from langmem_plus._db.addresses import Address

FORMS = [
    "host=127.0.0.1 port={port} dbname=postgres user=tester password={password} schema={schema}",
    " password = '{password}' user=tester\nhost=127.0.0.1 port={port} dbname=postgres schema={schema}\n",
    "postgresql+psycopg://tester:{password}@127.0.0.1:{port}/postgres?schema={schema}",
    "POSTGRES://tester@127.0.0.1:{port}/postgres?password={password}&pgbouncer=true&schema={schema}",
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def open_memory(location):
    return Memory(location, embeddings=None, chroma=None)


def assert_refused_without_a_trace(location, error=LangMemError):
    with pytest.raises(error) as raised:
        open_memory(location)
    assert "ter2" not in "".join(traceback.format_exception(raised.value))
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reaches_the_same_memory(postgres, form):
    schema = f"s{uuid.uuid4().hex}"
    with open_memory(form.format(port=postgres.port, password=servers.PASSWORD, schema=schema)) as memory:
        memory.store.put(("notes",), "k", {"n": 1})
        assert servers.PASSWORD not in f"{memory.location} {memory!r}"
    with open_memory(f"{postgres.url}?schema={schema}") as memory:
        assert memory.store.get(("notes",), "k").value == {"n": 1}
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("password", ["hunter2", "hun ter2", "hun ter2=x", "hun'ter2", "'hunter2"])
@pytest.mark.parametrize("form", FORMS)
def test_a_wrong_password_never_shows(postgres, form, password):
    assert_refused_without_a_trace(form.format(port=postgres.port, password=password, schema="s"))


@pytest.mark.parametrize(
    "location",
    [
        "Host=db;Username=app;Password=hunter2",
        "host= password=hunter2",
        "app:hunter2@db:5432/app",
        "jdbc:postgresql://db/app?password=hunter2",
        "postgresql://app@server:hunter2@db/app",
        Path("postgresql://app:hunter2@db/app"),
        Path("host=db password=hunter2"),
    ],
)
def test_an_address_that_we_can_t_read_makes_no_folder(location):
    assert_refused_without_a_trace(location, InputError)


@pytest.mark.parametrize("name", ["user=42", "data/host=a", "user:ada@example.org", "postgres"])
def test_a_folder_may_look_a_little_like_an_address(name):
    open_memory(name).close()
    assert Path(name, "memory.sqlite3").exists()


def test_keywords_are_quoted_as_in_libpq():
    address = Address(r"host=/run/pg dbname='my app' password='a\'b\\ c&d' user=x\ y")
    assert dict(parse_qsl(address.url.partition("?")[2]))["password"] == "a'b\\ c&d"
    assert str(address) == "host=/run/pg dbname=my app user=x y"
