from langmem_plus._core.lru import Lru


def test_the_least_recently_used_entry_makes_room():
    cache = Lru(10)
    cache.put("a", "A", 4)
    cache.put("b", "B", 4)
    cache.get("a")
    cache.put("c", "C", 4)
    assert [cache.get(key) for key in "abc"] == ["A", None, "C"]


def test_an_entry_that_grows_is_counted_once():
    cache = Lru(10)
    cache.put("other", "kept", 3)
    cache.put("a", "small", 4)
    cache.put("a", "large", 7)
    assert cache.bytes == 10


def test_a_value_too_large_to_keep_still_displaces_the_old_one():
    cache = Lru(10)
    cache.put("a", "old", 4)
    cache.put("a", "new", 11)
    assert cache.get("a") is None
