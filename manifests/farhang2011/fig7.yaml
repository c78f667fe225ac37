# Farhang et al. 2011, Fig. 7: r and τ from Spider-like and Planck-like surveys, and from both.
format: 1
name: farhang2011-fig7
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
  grid: [r, tau]
sweep:
  - {instrument: [*spider], survey.nside: [128], survey.footprint.f_sky: [0.007], inference.foreground_residual: [0, 0.05]}
  - {instrument: [*spider], survey.nside: [64], survey.footprint.f_sky: [0.08], inference.foreground_residual: [0, 0.05]}
  - {instrument: [*spider], survey.nside: [32], survey.footprint.f_sky: [1], inference.foreground_residual: [0, 0.05]}
  - instrument: [&planck {label: Planck-like, bands: [{freq_ghz: 121.5, depth_t: 38.73, depth_p: 65.83, fwhm_arcmin: 10, external: true}]}]
    inference.foreground_residual: [0, 0.05]
  - instrument: [*spider]
    survey.nside: [64]
    survey.footprint.f_sky: [0.08]
    inference.foreground_residual: [0, 0.05]
    inference.joint:
      - - instrument: *planck
          survey: {nside: 32, footprint: {kind: cap, f_sky: 1, galactic_cut: {lat_deg: 14.5}}}
          ell_min: patch
