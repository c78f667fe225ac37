import numpy as np
import pytest
import zarr

from sigmar_core.products import markers, retention
from sigmar_core.products.arrays import Attempt, Product
from sigmar_core.products.layout import map_layout
from sigmar_core.products.store import Store, StoreError

KEY = "maps-" + "0" * 24
MAPS = np.random.default_rng(0).normal(size=(3, 2, 192)).astype(np.float32)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, create=True)


def attempt(store, name="a" * 16, maps=MAPS):
    output = Attempt(store, KEY, name)
    output.declare("maps", map_layout({"band": 3}, 4, "QU", True))
    for band, values in enumerate(maps):
        output.write("maps", values, (band,))
    described = {"key": KEY, "attempt": name, "facts": {}, "lifetime": "transient"}
    return described | output.finish(described, output.checksums)


def test_plain_zarr_reads_what_we_write(store, tmp_path):
    markers.publish(store, attempt(store))
    product = Product(store, KEY)
    theirs = zarr.open_group(tmp_path / product.prefix, mode="r")["maps"]
    np.testing.assert_array_equal(theirs[:], MAPS)
    np.testing.assert_array_equal(product.read("maps", block=5), MAPS[..., 80:96])
    assert theirs.chunks == (1, 2, 16)
    assert (theirs.attrs["units"], theirs.attrs["ordering"]) == ("uK_CMB", "NESTED")


def test_only_the_first_published_attempt_counts(store):
    first, late = attempt(store), attempt(store, "b" * 16, 2 * MAPS)
    assert markers.find(store, KEY) is None
    assert markers.publish(store, first)
    assert not markers.publish(store, late)
    np.testing.assert_array_equal(Product(store, KEY).read("maps"), MAPS)


@pytest.mark.parametrize("damage", [None, lambda data: data[:100], lambda data: bytes(len(data))])
def test_a_lost_or_changed_chunk_is_never_read_as_numbers(store, tmp_path, damage):
    markers.publish(store, attempt(store))
    (chunk,) = tmp_path.rglob("c.1.0.0")
    chunk.write_bytes(damage(chunk.read_bytes())) if damage else chunk.unlink()
    with pytest.raises(markers.DamagedProduct):
        Product(store, KEY).read("maps")


def test_incomplete_or_infinite_arrays_are_refused(store):
    with pytest.raises(RuntimeError, match="not written in full"):
        attempt(store, maps=MAPS[:2])
    with pytest.raises(FloatingPointError):
        attempt(store, maps=MAPS * np.nan)


def test_collection_respects_leases_and_pins(store, monkeypatch):
    markers.publish(store, attempt(store))
    with retention.Lease(store, [KEY]):
        assert retention.collect(store, all_maps=True) == 0
    retention.pin(store, KEY)
    assert retention.collect(store) == 0
    store.put_json("leases/dead.json", {"expires": 0, "keys": [KEY]})
    assert retention.collect(store, all_maps=True) > MAPS.nbytes
    assert markers.find(store, KEY) is None


def test_a_newer_store_is_refused(store, tmp_path):
    store.put_json("sigmar-store.json", {"format": 99})
    with pytest.raises(StoreError, match="newer sigmar"):
        Store(tmp_path)
