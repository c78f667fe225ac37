# Farhang et al. 2011, Fig. 12 and §5.9–5.10: limits on a small r, and their entropy. The paper's curves for
# the real Spider, SCIP and ACT come from other work, and are left out.
format: 1
name: farhang2011-fig12
data: {source: ensemble}
cosmology: {preset: wmap7, r: 0.001}
instrument: &spider
  # Table 1's two channels as one, with the mean of their variances, as if it covered the full sky.
  label: Spider-like
  bands: [{freq_ghz: 123, depth_t: 36.08, depth_p: 50.75, fwhm_arcmin: 50}]
survey:
  nside: 32
  footprint: {kind: cap, f_sky: 1, galactic_cut: {lat_deg: 14.5}}   # the cut keeps 75% of the sky
  hold: time
sky: {foregrounds: []}
cleaning: {method: none, stokes: TQU}
inference:
  method: exact
  ell_min: patch
sweep:
  - {instrument: [*spider], survey.nside: [64], survey.footprint.f_sky: [0.08], inference.foreground_residual: [0, 0.05]}
  - instrument: [{label: Planck-like, bands: [{freq_ghz: 121.5, depth_t: 38.73, depth_p: 65.83, fwhm_arcmin: 10, external: true}]}]
    inference.foreground_residual: [0, 0.05]
  # The presets combine the same two channels optimally, which halves the noise power.
  - {instrument: [{preset: spider_like}], survey.nside: [64], survey.footprint.f_sky: [0.08], inference.foreground_residual: [0, 0.05]}
  - {instrument: [{preset: planck_like}], inference.foreground_residual: [0, 0.05]}
  # On the whole sky, mode counting is exact.
  - instrument: [{preset: cmbpol}]
    cosmology.r: [0.0001, 0.001, 0.12]
    inference.space: [ell]
    survey: &whole [{nside: 128, footprint: {kind: cap, f_sky: 1}, hold: time}]
  - instrument: [{label: no noise, bands: [{freq_ghz: 123, depth_p: 0.001}]}]
    cosmology.r: [0.00001]
    inference.space: [ell]
    survey: *whole
