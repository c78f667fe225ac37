import healpy as hp
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from sigmar_core.physics.harmonics import smooth
from sigmar_core.sky import footprints


def connected(mask):
    reached, border = set(), {int(np.flatnonzero(mask)[0])}
    while border:
        reached |= border
        neighbours = hp.get_all_neighbours(hp.get_nside(mask), list(border), nest=True).ravel()
        border = {int(pixel) for pixel in neighbours if pixel >= 0 and mask[pixel]} - reached
    return len(reached) == mask.sum()


def test_declinations_match_astropy():
    lon, lat = hp.pix2ang(4, np.arange(192), nest=True, lonlat=True)
    theirs = SkyCoord(lon, lat, unit="deg", frame="galactic").icrs.dec.deg
    np.testing.assert_allclose(footprints.declination_deg(4), theirs, atol=0.01)


@given(seed=st.integers(0, 1000), f_sky=st.floats(0.02, 0.6))
def test_the_cleanest_area_is_connected_visible_and_of_the_right_size(seed, f_sky):
    level = smooth(np.random.default_rng(seed).normal(size=(1, 3072)), 1200)[0]
    visible = footprints.declination_deg(16) < 28
    mask = footprints.cleanest(level, visible, f_sky)
    assert mask.sum() == round(f_sky * 3072)
    assert connected(mask)
    assert not (mask & ~visible).any()
    assert level[mask].mean() < level[visible].mean()


def test_a_cap_has_its_area_and_centre():
    mask = footprints.cap(64, 0.07, 30, -50)
    assert mask.mean() == pytest.approx(0.07, rel=0.01)
    assert mask[hp.ang2pix(64, 30, -50, nest=True, lonlat=True)]
