"""NILC of eight B maps in memory, beside cmbroom's.

python benchmarks/nilc.py [NSIDE [FOREGROUNDS ...]]
"""

import sys
from contextlib import redirect_stdout
from types import SimpleNamespace

import numpy as np
from common import CORES, best_time, has_peer, observed_sky, row, table

from sigmar_core.cleaning import nilc
from sigmar_core.physics import harmonics
from sigmar_core.sky.footprints import cleanest, contamination

nside = int(sys.argv[1]) if sys.argv[1:] else 256
lmax, sky = 2 * nside, observed_sky(nside, sys.argv[2:] or ["builtin"])
cmb, *maps = (
    harmonics.synthesis(harmonics.analysis(each, lmax)[1:], nside)[0] for each in (sky.cmb, *sky.maps)
)
maps, windows = np.array(maps), nilc.needlet_windows(1.5, lmax)
level = contamination(sky.maps[-1], nside)
masks = {share: cleanest(level, np.ones(len(level), bool), share) for share in (0.1, 0.4)}


def residual(cleaned):
    """The rms of the error at ℓ ≥ 30, where the fits are made."""
    alm = harmonics.analysis((cleaned - cmb)[None], lmax)
    error = harmonics.synthesis(harmonics.filtered(alm, np.clip(np.arange(lmax + 1) / 15 - 1, 0, 1)), nside)[
        0
    ]
    return ", ".join(f"{error[mask].std():.3f}" for mask in masks.values())


def cmbroom(ilc_bias):
    import broom

    instrument = {"frequency": list(sky.freq_ghz), "fwhm": [0.0] * len(maps), "beams": "gaussian"}
    peaks = [0, *(int(window.argmax()) for window in windows[1:-1]), lmax]
    needlets = [{"needlet_windows": "cosine"}, {"ell_peaks": peaks}]
    method = {"method": "ilc", "domain": "needlet", "needlet_config": needlets, "ilc_bias": ilc_bias}
    config = broom.Configs(
        config={
            **{"nside": nside, "lmax": lmax, "data_type": "maps", "field_in": "B", "field_out": "B"},
            **{
                "fwhm_out": 0.0,
                "bring_to_common_resolution": False,
                "experiment": "s4",
                "instrument": instrument,
            },
            **{"save_compsep_products": False, "return_compsep_products": True, "verbose": False},
            "compsep": [{**method, "adapt_nside": True, "save_needlets": False, "save_weights": False}],
        }
    )
    data = SimpleNamespace(total=harmonics.to_ring(maps).astype(float))
    return harmonics.to_nested(np.squeeze(broom.component_separation(config, data).total))


nilc.clean(maps, 1.5, lmax, CORES)  # compiles
seconds, cleaned = best_time(lambda: nilc.clean(maps, 1.5, lmax, CORES))
title = f"NILC at Nside {nside}, {len(maps)} bands, {len(windows)} needlets"
table(title, "Seconds", "Ratio", "Target", "Residual on 10% and 40% of the sky, µK")
row("sigmar", seconds, "1", "", residual(cleaned))
if has_peer("broom"):
    for ilc_bias in (0.01, 0.001):
        with redirect_stdout(sys.stderr):
            theirs, cleaned = best_time(lambda bias=ilc_bias: cmbroom(bias), 1)
        row(f"cmbroom, `ilc_bias` {ilc_bias}", theirs, theirs / seconds, "At least 10", residual(cleaned))
