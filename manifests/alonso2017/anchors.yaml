# Alonso et al. 2017 at 4000 deg² with fixed delensing: simulations beside mode counting.
format: 1
name: alonso2017-anchors
seed: 1
realizations: 4
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 4000}
sky:
  foregrounds: builtin                     # real templates: --set 'sky.foregrounds=[d1,s1]'
  lensing_residual: 0.25
cleaning:
  nside_beta: 16
  priors: fixed
  index_priors: {temp_d: {sigma: 0.5}}
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 300}
sweep:
  - {instrument.preset: [alonso_s3], cleaning.nside_beta: [4], sky.lensing_residual: [0.75], survey.full_depth_splits: [true]}
  - {survey.full_depth_splits: [true, false]}
  - &fixed {instrument.preset: [alonso_s3, alonso_s4], cleaning.fit_indices: [false], survey.splits: [2, 8]}
  - {<<: *fixed, survey.splits: [2], inference: [{method: fisher, ell_min: 30}], realizations: [1]}
