# Farhang et al. 2011, §4.2: how many discs have more polarization from tensors than from foregrounds.
# `--set inference.clean_patches.foregrounds=[d1,s1]` searches PySM's sky.
format: 1
name: farhang2011-clean_patches
data: {source: ensemble}
cosmology: {preset: wmap7, r: 0.12}
instrument:
  # Table 1's two channels as one, with the mean of their variances, as if it covered the full sky.
  label: Spider-like
  bands: [{freq_ghz: 123, depth_t: 36.08, depth_p: 50.75, fwhm_arcmin: 50}]
survey:
  nside: 32
  footprint: {kind: cap, f_sky: 1}
  hold: time
sky: {foregrounds: []}
cleaning: {method: none, stokes: TQU}
inference:
  method: exact
  ell_min: patch
  space: ell
  grid: []
  clean_patches: {r: 0.1}
sweep:
  inference.clean_patches.r: [0.01, 0.05, 0.1]
  inference.clean_patches.freq_ghz: [100, 150]
  inference.clean_patches.radius_deg: [10, 20]
