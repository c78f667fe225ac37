# Alonso et al. 2017, Fig. 7: σ(r) against the area and the knee of the 1/f noise.
format: 1
name: alonso2017-fig7
seed: 1
realizations: 1
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 4000}
  full_depth_splits: true                  # as in the paper: twice the observing time
  hold: time
sky:
  foregrounds: builtin                     # real templates: --set 'sky.foregrounds=[d1,s1]'
  small_scales: true
  lensing: remap
  lensing_residual: auto
cleaning:
  nside_beta: 16
  priors: fixed
  index_priors: {temp_d: {sigma: 0.5}}   # the paper's
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 300}
sweep:
  - &s3
    instrument.preset: [alonso_s3]
    cleaning.nside_beta: [4]
    survey.footprint.area_deg2: [2000, 4000, 8000, 16000]
    instrument.ell_knee: [0, 50, 100]
  - <<: *s3
    instrument.preset: [alonso_s4]
    cleaning.nside_beta: [16]
