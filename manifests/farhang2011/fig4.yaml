# Farhang et al. 2011, Fig. 4: the error on r against the area, with and without foregrounds and by mode
# counting. The paper marginalizes τ: `--set inference.grid=[r,tau]` does, in six times as long.
# Its dashed line, the masked sky as separate patches, is the Planck-like error times √(f_sky/0.75).
format: 1
name: farhang2011-fig4
data: {source: ensemble}
cosmology: {preset: wmap7, r: 0.12}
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
  - instrument: &both
      - *spider
      - {label: Planck-like, bands: [{freq_ghz: 121.5, depth_t: 38.73, depth_p: 65.83, fwhm_arcmin: 10, external: true}]}
    inference.foreground_residual: &left [0, 0.05]
    survey.nside: [128]
    survey.footprint.f_sky: [0.002, 0.007]
  - {instrument: *both, inference.foreground_residual: *left, survey.nside: [64], survey.footprint.f_sky: [0.03, 0.07]}
  - {instrument: [*spider], inference.foreground_residual: *left, survey.nside: [64], survey.footprint.f_sky: [0.15]}
  - {instrument: *both, inference.foreground_residual: *left, survey.nside: [32], survey.footprint.f_sky: [0.3, 0.5, 1]}
  - {instrument: *both, inference.space: [ell], survey.nside: [128], survey.footprint.f_sky: [0.007]}
  - {instrument: *both, inference.space: [ell], survey.nside: [64], survey.footprint.f_sky: [0.03, 0.07, 0.15]}
  - {instrument: *both, inference.space: [ell], survey.nside: [32], survey.footprint.f_sky: [0.3, 0.5, 1]}
