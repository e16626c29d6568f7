from langmem_plus._db.codecs.index_fields import INDEX_FIELDS


def test_released_index_fields_are_read():
    assert INDEX_FIELDS.decode('["title", "tags[*]", "\\u5e74"]') == ["title", "tags[*]", "年"]


def test_index_fields_are_stored_as_a_bare_list():
    assert INDEX_FIELDS.encode(("title", "tags[*]")) == '["title","tags[*]"]'
