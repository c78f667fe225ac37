# Farhang et al. 2011, Table 3. The Fisher errors are `sigma_r_ell_N` and `sigma_r_pixel_N` for N free
# parameters, and `sigma_r` is from the grid: `sigmar results --csv` lists them.
format: 1
name: farhang2011-table3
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
  grid: [r, tau]
  fisher:
    parameters: [r, tau, ns, ombh2, omch2, H0]
    priors: {tau: 0.015, ns: 0.014, ombh2: 0.00057, omch2: 0.0056, H0: 2.5}   # WMAP7's errors
sweep:
  - {survey.nside: [32], survey.footprint.f_sky: [1]}
  - {survey.nside: [64], survey.footprint.f_sky: [0.07]}
  - {survey.nside: [128], survey.footprint.f_sky: [0.007]}
