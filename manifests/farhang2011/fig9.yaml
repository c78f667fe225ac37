# Farhang et al. 2011, Fig. 9: r and n_t, against the consistency relation of inflation.
format: 1
name: farhang2011-fig9
data: {source: ensemble}
cosmology: {preset: wmap7, r: 0.12, nt: -0.015}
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
  grid: [r, nt]
sweep:
  - {instrument: [*spider], survey.nside: [128], survey.footprint.f_sky: [0.007]}
  - {instrument: [*spider], survey.nside: [64], survey.footprint.f_sky: [0.08]}
  - {instrument: [*spider], survey.nside: [32], survey.footprint.f_sky: [0.25]}
  - instrument: [&planck {label: Planck-like, bands: [{freq_ghz: 121.5, depth_t: 38.73, depth_p: 65.83, fwhm_arcmin: 10, external: true}]}]
  - instrument: [*spider]
    survey.nside: [64]
    survey.footprint.f_sky: [0.08]
    inference.joint:
      - - instrument: *planck
          survey: {nside: 32, footprint: {kind: cap, f_sky: 1, galactic_cut: {lat_deg: 14.5}}}
          ell_min: patch
  - {instrument: [{preset: cmbpol}], inference.space: [ell], survey.nside: [512]}
