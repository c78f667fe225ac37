# Farhang et al. 2011, Fig. 11: one patch against four, and against a change in the noise.
format: 1
name: farhang2011-fig11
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
sweep:
  - instrument: &three
      - *spider
      - {label: half the noise power, bands: [{freq_ghz: 123, depth_t: 25.51, depth_p: 35.89, fwhm_arcmin: 50}]}
      - {label: twice the noise power, bands: [{freq_ghz: 123, depth_t: 51.02, depth_p: 71.77, fwhm_arcmin: 50}]}
    survey.nside: [128]
    survey.footprint.kind: [cap]
    survey.footprint.f_sky: [0.004, 0.007]
  - instrument: [*spider]
    survey.nside: [128]
    survey.footprint.kind: [patches]
    survey.footprint.centres_deg: &four [[[0, -30], [90, -30], [180, -30], [270, -30]]]
    survey.footprint.f_sky: [0.004, 0.007]
  - instrument: *three
    survey.nside: [64]
    survey.footprint.kind: [cap]
    survey.footprint.f_sky: [0.03, 0.07]
  - instrument: [*spider]
    survey.nside: [64]
    survey.footprint.kind: [patches]
    survey.footprint.centres_deg: *four
    survey.footprint.f_sky: [0.03, 0.07]
  # §4.8 compares a rectangle with a cap. It has no symmetry, so Nside 64 would take some minutes.
  - {instrument: [*spider], survey.nside: [32], survey.footprint.kind: [rectangle, cap], survey.footprint.f_sky: [0.08]}
