# Stage 4 on PySM's dust and synchrotron, at three index resolutions. Needs `sigmar templates d1 s1`.
format: 1
name: s4-deep
seed: 1
realizations: 1
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 4000}
  splits: 2
sky:
  foregrounds: [d1, s1]
  lensing_residual: 0.25
cleaning: {method: bayesian, nside_beta: 16, priors: fixed}   # the paper's method; the default is `pooled`
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 300}
sweep:
  cleaning.nside_beta: [8, 16, 32]
