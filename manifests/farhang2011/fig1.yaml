# Farhang et al. 2011, Fig. 1: how power at ℓ = 100 leaks to other multipoles, and between E and B.
format: 1
name: farhang2011-fig1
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
  grid: []
  fisher: {leakage_ell: 100}
sweep:
  - {survey.nside: [64], survey.footprint.f_sky: [0.07]}
  - {survey.nside: [128], survey.footprint.f_sky: [0.007]}
