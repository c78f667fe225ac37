# Farhang et al. 2011, Fig. 6: what sample variance, lensing, noise and E/B mixing each add to the error.
# These are its curves, from Fisher matrices; `--set inference.grid=[r]` gives σ95 from the likelihood itself.
format: 1
name: farhang2011-fig6
data: {source: ensemble}
cosmology: {preset: wmap7, r: 0.12}
instrument: &spider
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
sweep:
  - instrument: &two
      - *spider
      - {label: a tenth of the noise power, bands: [{freq_ghz: 123, depth_t: 11.41, depth_p: 16.05, fwhm_arcmin: 50}]}
    inference.space: [pixel, ell]
    cosmology.r: &r [0.001, 0.01, 0.12, 0.3]
    survey.nside: [128]
    survey.footprint.f_sky: [0.007]
  - {instrument: *two, inference.space: [pixel, ell], cosmology.r: *r, survey.nside: [64], survey.footprint.f_sky: [0.07]}
  - instrument: &none [{label: no noise, bands: [{freq_ghz: 123, depth_t: 0.03608, depth_p: 0.05075, fwhm_arcmin: 50}]}]
    inference.space: [ell]
    cosmology.r: *r
    survey.nside: [128]
    survey.footprint.f_sky: [0.007]
  - {instrument: *none, inference.space: [ell], cosmology.r: *r, survey.nside: [64], survey.footprint.f_sky: [0.07]}
